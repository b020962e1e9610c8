#include "runtime/tile_access.h"

/* The vectors of a tile, whatever its layout: step_count for each of panel_count panels or rows. In
 * a rowwise tile, the last of them has only `remainder` lanes if that is not 0. */
typedef struct {
    bool is_rowwise;
    int panel_count, step_count, lane_count, remainder;
} vector_grid;

/* An operand's part of the grid in its array. */
typedef struct {
    tile_view view;
    ptrdiff_t lane_stride;
} array_block;

static vector_grid get_grid(const worker_state *w) {
    const tile *t = &w->tile;
    if (t->layout != ROWWISE)
        return (vector_grid){false, t->panel_count, t->step_count, t->lane_count, 0};
    int lane_count = w->iterator->job.table->lane_count;
    return (vector_grid){true, t->panel_count * t->lane_count,
                         (t->step_count + lane_count - 1) >> __builtin_ctz((unsigned)lane_count),
                         lane_count, t->step_count & (lane_count - 1)};
}

static array_block get_array_block(const worker_state *w, vector_grid grid, int index, char *data) {
    const plan *p = &w->iterator->plan;
    ptrdiff_t lane = p->lane.strides[index], step = p->step.strides[index];
    ptrdiff_t component = w->iterator->job.operands[index].component_stride;
    if (grid.is_rowwise)
        return (array_block){{data, lane, step * grid.lane_count, component}, step};
    return (array_block){{data, p->outer[p->panel_index].strides[index], step, component}, lane};
}

/* A buffer has its vectors in the same order as the array. */
static tile_view get_buffer(const worker_state *w, vector_grid grid, int index) {
    ptrdiff_t size = w->iterator->vector_bytes,
              component = grid.panel_count * grid.step_count * size;
    char *data = w->tile.states + w->iterator->buffer_offsets[index];
    return w->iterator->plan.are_panels_inner
               ? (tile_view){data, size, grid.panel_count * size, component}
               : (tile_view){data, grid.step_count * size, size, component};
}

static bool has_vector_layout(const job *j, int index, ptrdiff_t lane_stride) {
    return j->operands[index].storage == STORAGE_NATIVE &&
           (lane_stride == (ptrdiff_t)j->table->real_size || j->table->lane_count == 1);
}

/* Whether a pass can access the array itself. */
static bool is_unbuffered(const worker_state *w, vector_grid grid, int index, array_block array) {
    const tile_iterator *it = w->iterator;
    if (it->job.kernel->is_sequential && grid.lane_count == 1)
        return it->job.operands[index].storage == STORAGE_NATIVE;
    return has_vector_layout(&it->job, index, array.lane_stride) &&
           grid.lane_count == it->job.table->lane_count &&
           !has_strategy(&it->plan, STRATEGY(CONFLICT_BUFFERS));
}

static bool is_also_input(const job *j, int output) {
    FOR_EACH_IN_SET(i, j->kernel->compute_outputs.reads) {
        if (j->operands[i].data == j->operands[output].data)
            return true;
    }
    return false;
}

bool needs_rowwise_buffer(const tile_iterator *it, int index) {
    return it->job.operands[WHERE].data ||
           !has_vector_layout(&it->job, index, it->plan.step.strides[index]);
}

/* A guess at what the next tile will read or write, as a view with as many steps as this tile. */
static tile_view get_prefetch_view(const worker_state *w, vector_grid grid, array_block array) {
    const tile_iterator *it = w->iterator;
    tile_view v = array.view;
    ptrdiff_t step_index = w->tile.step_index;
    ptrdiff_t offset =
        grid.panel_count * v.panel_stride - step_index * v.step_stride; /* the next row block */
    if (!grid.is_rowwise && abs_stride(array.lane_stride) > abs_stride(v.step_stride) &&
        v.step_stride) {
        /* Each lane is a range of memory, and they follow one another: read them end to end. */
        int lane_count = it->job.table->lane_count;
        if (it->plan.are_panels_inner) {
            offset = lane_count * array.lane_stride - step_index * v.step_stride;
            v.panel_stride *= lane_count;
        }
        v.step_stride *= lane_count;
        offset += step_index * v.step_stride;
    } else if (it->plan.are_panels_inner && it->job.kernel->kind == SCAN_GRADIENT) {
        offset = 2 * v.panel_stride; /* a whole tall tile would not stay in the cache */
    } else if (step_index + w->tile.step_count < it->plan.step.size) {
        offset = grid.step_count * v.step_stride;
    }
    v.data = (char *)((uintptr_t)v.data + (uintptr_t)offset);
    /* Every second element, or a complex one, takes two vectors' worth of memory. */
    ptrdiff_t pair = 2 * (ptrdiff_t)it->job.table->real_size;
    v.component_stride =
        array.lane_stride == pair || array.view.step_stride == pair ? it->vector_bytes : 0;
    return v;
}

/* A buffer stride of 0 copies one vector for that whole extent. */
static void copy_vectors(worker_state *w, int index, vector_grid grid, array_block array,
                         tile_view buffer, bool is_store) {
    const job *j = &w->iterator->job;
    tile_view a = array.view;
    struct copy_extent inner = {buffer.step_stride ? grid.step_count : 1, a.step_stride,
                                buffer.step_stride};
    struct copy_extent outer = {buffer.panel_stride ? grid.panel_count : 1, a.panel_stride,
                                buffer.panel_stride};
    if (inner.count == 1 ||
        (outer.count > 1 && abs_stride(outer.array_stride) < abs_stride(inner.array_stride))) {
        struct copy_extent steps = inner;
        inner = outer, outer = steps;
    }
    if (outer.array_stride == inner.count * inner.array_stride &&
        outer.buffer_stride == inner.count * inner.buffer_stride)
        inner.count *= outer.count, outer.count = 1;

    copy_descriptor d = {
        a.data, buffer.data, j->operands[index].storage, grid.lane_count, array.lane_stride,
        inner,  outer};
    int component_count =
        index > WHERE ? w->tile.monoid->field_count : j->operands[index].component_count;
    for (int c = 0; c < component_count;
         c++, d.array += a.component_stride, d.buffer += buffer.component_stride) {
        if (is_store)
            w->tile.status |= j->table->scatter(&d);
        else
            j->table->gather(&d);
    }
}

static void copy_grid(worker_state *w, int index, vector_grid grid, array_block array,
                      tile_view buffer, bool is_store) {
    bool has_remainder = grid.remainder && buffer.step_stride;
    grid.step_count -= has_remainder;
    if (grid.step_count > 0)
        copy_vectors(w, index, grid, array, buffer, is_store);
    if (has_remainder) {
        array.view.data += grid.step_count * array.view.step_stride;
        buffer.data += grid.step_count * buffer.step_stride;
        grid.step_count = 1, grid.lane_count = grid.remainder;
        copy_vectors(w, index, grid, array, buffer, is_store);
    }
}

/* The real part of a masked element gets the operand's identity, and an imaginary part zero. */
static void apply_mask(worker_state *w, int index, vector_grid grid, tile_view to, tile_view from,
                       tile_view otherwise) {
    const job *j = &w->iterator->job;
    for (int c = 0; c < j->operands[index].component_count; c++) {
        j->table->apply_mask(&w->tile, grid.panel_count, grid.step_count, to, from, otherwise,
                             c ? 0 : j->kernel->operands[index].identity);
        if (otherwise.data)
            otherwise.data += otherwise.component_stride;
        to.data += to.component_stride, from.data += from.component_stride;
    }
}

static void load_operand(worker_state *w, int index, vector_grid grid, array_block array,
                         bool is_masked) {
    tile_view source = array.view;
    /* apply_mask reads whole vectors, which would pass the end of a row with a remainder. */
    if (!is_unbuffered(w, grid, index, array) || (is_masked && grid.remainder)) {
        source = get_buffer(w, grid, index);
        if (!is_masked) { /* what is broadcast is copied once */
            source.panel_stride *= array.view.panel_stride != 0;
            source.step_stride *= array.view.step_stride != 0;
        }
        copy_grid(w, index, grid, array, source, false);
    }
    w->tile.operands[index] = is_masked ? get_buffer(w, grid, index) : source;
    if (is_masked)
        apply_mask(w, index, grid, w->tile.operands[index], source, (tile_view){0});
}

/* As in a ufunc, the masked outputs of an elementwise kernel keep their old values. Those are read
 * into the buffer of the first input, which is no longer needed. */
static void store_operand(worker_state *w, int index, vector_grid grid, array_block array,
                          bool is_masked) {
    tile_view result = w->tile.operands[index];
    bool is_in_place = is_unbuffered(w, grid, index, array);
    if (is_masked) {
        tile_view old = is_in_place ? array.view : get_buffer(w, grid, 0);
        if (!is_in_place)
            copy_grid(w, index, grid, array, old, false);
        apply_mask(w, index, grid, is_in_place ? array.view : result, result, old);
    }
    if (!is_in_place)
        copy_grid(w, index, grid, array, result, true);
}

/* The exps are saved where the first output will be written, unless that would overwrite an input.
 */
static void assign_saved_exps(worker_state *w, vector_grid grid) {
    const job *j = &w->iterator->job;
    int output = get_first_operand(j->kernel->compute_outputs.writes);
    array_block array = get_array_block(w, grid, output, w->block_origins[output]);
    bool is_in_place = is_unbuffered(w, grid, output, array);
    if (is_in_place && !is_also_input(j, output))
        w->tile.saved_exps = array.view;
    else if (w->iterator->buffer_offsets[output] >= 0)
        w->tile.saved_exps = get_buffer(w, grid, output);
    w->tile.prefetch_views[output] = get_prefetch_view(w, grid, array);
}

/* Runs a pass on packed rows, which narrow types reach through a buffer in the same order. Returns
 * false if the tile has to be run with one row per lane instead. That needs its inputs intact. */
static bool try_packed_pass(worker_state *w, const pass *p, char *const *data) {
    const tile_iterator *it = w->iterator;
    tile *t = &w->tile;
    vector_grid grid = get_grid(w);
    FOR_EACH_IN_SET(i, p->writes) {
        if (t->lane_count < it->job.table->lane_count || is_also_input(&it->job, i))
            return false;
    }
    uintptr_t address_bits = 0;
    array_block arrays[MAX_KERNEL_OPERANDS];
    FOR_EACH_IN_SET(i, p->reads | p->writes) {
        array_block *array = &arrays[i];
        *array = get_array_block(w, grid, i, data[i]);
        ptrdiff_t step_stride = array->view.step_stride;
        array->view.data += min_size(0, (t->step_count - 1) * step_stride);
        t->operands[i] = array->view;
        if (it->job.operands[i].storage != STORAGE_NATIVE) {
            array->lane_stride = abs_stride(step_stride),
            array->view.step_stride = t->lane_count * array->lane_stride;
            t->operands[i] = (tile_view){t->states + it->buffer_offsets[i],
                                         t->step_count * it->vector_bytes, it->vector_bytes, 0};
            if (p->reads & OPERAND(i))
                copy_vectors(w, i, grid, *array, t->operands[i], false);
            t->operands[i].step_stride = step_stride;
        }
        if (p->writes & OPERAND(i))
            address_bits |= (uintptr_t)t->operands[i].data | (uintptr_t)t->operands[i].panel_stride;
    }
    bool is_native = it->job.operands[get_first_operand(p->writes)].storage == STORAGE_NATIVE;
    t->is_streaming = has_strategy(&it->plan, STRATEGY(STREAMING_STORES)) && is_native &&
                      address_bits % STREAM_ALIGNMENT == 0;
    t->layout = PACKED;
    p->run(t);
    t->layout = ROW_PER_LANE;
    FOR_EACH_IN_SET(i, t->is_done && !is_native ? p->writes : 0) {
        t->operands[i].step_stride = it->vector_bytes;
        copy_vectors(w, i, grid, arrays[i], t->operands[i], true);
    }
    return t->is_done;
}

void run_pass_on_tile(worker_state *w, const pass *p, char *const *data) {
    const tile_iterator *it = w->iterator;
    const kernel *k = it->job.kernel;
    tile *t = &w->tile;
    t->layout = !p->is_per_row && it->plan.layout == ROWWISE ? ROWWISE : ROW_PER_LANE;
    if (it->plan.layout == PACKED && try_packed_pass(w, p, data))
        return;
    vector_grid grid = get_grid(w);
    unsigned reads = p->reads & it->present_operands, writes = p->writes & it->present_operands;
    unsigned step_operands = p->is_per_row ? 0 : (reads | writes) & KERNEL_OPERANDS;
    bool has_mask = it->present_operands & OPERAND(WHERE) && step_operands;
    /* A reduction's driver masks its own outputs, so that masked elements raise no exception. */
    bool is_output_masked = has_mask && k->kind == ELEMENTWISE;
    if (has_mask && !(w->loaded_operands & OPERAND(WHERE))) {
        array_block array = get_array_block(w, grid, WHERE, data[WHERE]);
        load_operand(w, WHERE, grid, array, false);
        t->prefetch_views[WHERE] = get_prefetch_view(w, grid, array);
    }
    array_block arrays[MAX_OPERANDS];
    FOR_EACH_IN_SET(i, reads | writes) {
        arrays[i] = get_array_block(w, grid, i, data[i]);
        if (reads & ~w->loaded_operands & OPERAND(i))
            load_operand(w, i, grid, arrays[i], has_mask);
        else if (!(reads & OPERAND(i)))
            t->operands[i] = is_unbuffered(w, grid, i, arrays[i]) && !is_output_masked
                                 ? arrays[i].view
                                 : get_buffer(w, grid, i);
        if (step_operands & OPERAND(i))
            t->prefetch_views[i] = get_prefetch_view(w, grid, arrays[i]);
    }
    if (step_operands && it->plan.has_whole_rows)
        w->loaded_operands |= reads | OPERAND(WHERE);
    if (p->run == k->reduce.run && has_strategy(&it->plan, STRATEGY(SAVED_EXPS)))
        assign_saved_exps(w, grid);
    p->run(t);
    t->has_state = true;
    FOR_EACH_IN_SET(i, writes) store_operand(w, i, grid, arrays[i], is_output_masked);
}
