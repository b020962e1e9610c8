#include "runtime/strategy.h"

/* ---- Properties of a layout ---- */

static ptrdiff_t get_working_set_bytes(const job *j) {
    ptrdiff_t element_count = min_size(count_rows(j) * count_steps(j), PTRDIFF_MAX / 32);
    return element_count * (ptrdiff_t)j->table->real_size << j->is_complex;
}

static bool is_cached(const job *j) { return get_working_set_bytes(j) <= CACHED_OPERAND_BYTES; }

/* Whether this many rows leave few enough lanes unused. */
static bool can_fill_lanes(ptrdiff_t row_count, int lane_count) {
    return row_count >= 4 * lane_count ||
           4 * row_count >= 3 * ((row_count + lane_count - 1) & -(ptrdiff_t)lane_count);
}

static bool is_multiple(ptrdiff_t stride, ptrdiff_t period) {
    return stride && stride % period == 0;
}

/* Whether a kernel can access all these operands without a buffer, with its lanes along `d`. */
static bool are_in_place(const job *j, const dimension *d, unsigned operands) {
    FOR_EACH_IN_SET(i, operands) {
        if (j->operands[i].data && j->table->lane_count > 1 && !is_contiguous(j, d, i))
            return false;
    }
    return !j->operands[WHERE].data;
}

/* Step-major order costs so little that it also pays on milder conflicts. */
static bool should_be_step_major(const job *j, const dimension *lane, const dimension *step) {
    const kernel *k = j->kernel;
    return k->kind == REDUCTION && k->has_shifted_sum && !j->is_complex &&
           j->table->lane_count > 1 && is_multiple(step->strides[0], CONFLICT_STRIDE / 2) &&
           are_in_place(j, lane, k->reduce.reads);
}

/* Whether the innermost dimension is reduced, and long enough to spread over the lanes. That costs
 * a sum across the lanes for each row, but saves a transposition and leaves no lane unused. */
static bool should_be_rowwise(const job *j, unsigned layouts) {
    if (!(layouts & 1 << ROWWISE) || j->ndim == 0 || !j->dims[0].is_reduced)
        return false;
    ptrdiff_t size = j->dims[0].size, lane_count = j->table->lane_count;
    ptrdiff_t min_vectors = j->kernel->has_shifted_sum ? MIN_ROWWISE_VECTORS : LANE_COMBINE_STEPS;
    if (can_fill_lanes(count_rows(j), (int)lane_count))
        min_vectors = MAX_TRANSPOSED_VECTORS;
    return size >= min_vectors * min_size(count_rows(j), lane_count);
}

/* The longest row that a rowwise tile may have. */
static ptrdiff_t get_max_rowwise_steps(const job *j, unsigned step_operands) {
    bool is_unbuffered = are_in_place(j, j->dims, step_operands);
    return (is_unbuffered ? MAX_SAVED_ROW_BYTES : MAX_BUFFERED_ROW_BYTES) /
               (ptrdiff_t)j->table->real_size >>
           j->is_complex;
}

/* ---- Partitions of reductions ---- */

static bool can_afford_aggregates(const job *j) { return j->table->lane_count > 1 && is_cached(j); }

/* A short innermost axis has to be transposed, but is read as columns if an outer axis is reduced
 * first. That is worth the extra aggregates if there are several inputs to transpose, or if the
 * inner axis would make no better tiles. */
static bool should_reduce_first(const job *j, unsigned reads, ptrdiff_t size,
                                ptrdiff_t min_length) {
    if (size >= min_length && (__builtin_popcount(reads) > 1 || j->operands[WHERE].data))
        return true;
    bool has_unused_lanes = !can_fill_lanes(count_rows(j), j->table->lane_count);
    return can_afford_aggregates(j) && size >= MIN_CACHED_PARTITION_STEPS &&
           (4 * size >= 3 * j->dims[0].size || (has_unused_lanes && j->dims[0].size < min_length));
}

static int choose_partitioned_axis(const job *j, unsigned reads, ptrdiff_t min_length) {
    int axis = find_longest_axis(j);
    if (axis == 0 && j->dims[0].size < j->table->lane_count * min_length)
        for (int d = j->ndim - 1; d > 0; d--)
            if (j->dims[d].is_reduced && j->dims[d].strides[0] % CONFLICT_STRIDE &&
                should_reduce_first(j, reads, j->dims[d].size, min_length))
                return d;
    return axis;
}

/* Splits off as many reduced dimensions as leave each partition min_length terms. */
static uint64_t choose_split_dims(const job *j, int axis, ptrdiff_t min_length) {
    uint64_t split_dims = 0;
    ptrdiff_t term_count = count_steps(j);
    for (int d = j->ndim - 1; d >= 0; d--) {
        if (j->dims[d].is_reduced && d != axis && term_count / j->dims[d].size >= min_length) {
            term_count /= j->dims[d].size;
            split_dims |= UINT64_C(1) << d;
        }
    }
    return split_dims;
}

/* The rows in the dimensions before `end`, once split_dims have become rows. */
static ptrdiff_t count_inner_rows(const job *j, int end, uint64_t split_dims) {
    ptrdiff_t count = 1;
    for (int d = 0; d < end; d++)
        count *= j->dims[d].is_reduced && !(split_dims >> d & 1) ? 1 : j->dims[d].size;
    return count;
}

/* Enough ranges to occupy the threads, and an even number, to share them evenly. inner_count rows
 * are adjacent in memory, of row_count in all. */
static ptrdiff_t count_ranges(const job *j, partition_config c, ptrdiff_t inner_count,
                              ptrdiff_t row_count, ptrdiff_t min_length) {
    if (row_count / inner_count >= AMPLE_BLOCK_COUNT || inner_count >= PARTITION_TERMS)
        return 1;
    const dimension *axis = &j->dims[c.axis];
    ptrdiff_t min_terms = MIN_PARTITION_VECTORS * j->table->lane_count / get_step_cost(j);
    ptrdiff_t term_count =
        min_size(PARTITION_TERMS, max_size(row_count * axis->size / 8, min_terms));
    ptrdiff_t count =
        axis->size / max_size(term_count / inner_count, 2 * min_length * c.interleave);
    if (c.axis > 0 && should_be_step_major(j, j->dims, axis)) /* one tile each */
        count = min_size(2 * divide_up(axis->size, 2 * MAX_UNCOMPENSATED_TERMS),
                         axis->size / min_length);
    count = min_size(count, MAX_PARTITION_COUNT / (inner_count * c.interleave));
    return max_size(1, count - count % 2);
}

/* A row stays whole if that lets the output pass reuse its exps, unless threads would be idle. */
static ptrdiff_t count_rowwise_ranges(const job *j, partition_config c, const pass *reduce,
                                      const pass *output, ptrdiff_t row_count,
                                      ptrdiff_t min_length) {
    ptrdiff_t size = j->dims[0].size, real_size = (ptrdiff_t)j->table->real_size << j->is_complex;
    ptrdiff_t max_length = MAX_BUFFERED_ROW_BYTES / real_size;
    if (output->run && j->kernel->reuses_exp_terms && !c.split_dims) {
        ptrdiff_t max_whole = get_max_rowwise_steps(j, reduce->reads | output->writes);
        if (size <= (row_count >= MIN_WHOLE_ROW_COUNT ? max_whole : max_length))
            return 1;
    }
    ptrdiff_t count =
        max_size(count_ranges(j, c, 1, row_count, min_length), divide_up(size, max_length));
    return count == 1 ? 1 : min_size(count + count % 2, MAX_PARTITION_COUNT);
}

/* The terms of a reduction commute, so it runs forwards in memory. Where a few columns would leave
 * lanes unused, their partitions interleave, which makes each vector one contiguous load. */
partition_config choose_reduction_partitions(job *j, const pass *reduce, const pass *output,
                                             int field_count) {
    int lane_count = j->table->lane_count;
    ptrdiff_t min_steps = j->is_complex ? MIN_COMPLEX_PARTITIONED_STEPS : MIN_PARTITIONED_STEPS;
    if (count_steps(j) < min_steps)
        return (partition_config){0};
    unsigned reads = reduce->is_per_row ? output->reads : reduce->reads;
    for (int d = 0; d < j->ndim; d++)
        if (j->dims[d].strides[get_first_operand(reads)] < 0)
            reverse_dimension(j, d);
    coalesce_dimensions(j, reads);

    ptrdiff_t min_length = STEPS_PER_FIELD * field_count;
    partition_config c = {.axis = choose_partitioned_axis(j, reads, min_length), .interleave = 1};
    bool is_small = c.axis > 0 && can_afford_aggregates(j);
    c.split_dims = choose_split_dims(j, c.axis, is_small ? MIN_CACHED_PARTITION_STEPS : min_length);
    ptrdiff_t size = j->dims[c.axis].size, inner_count = count_inner_rows(j, c.axis, c.split_dims);
    ptrdiff_t row_count = count_inner_rows(j, j->ndim, c.split_dims);

    if (c.axis == 0 &&
        should_be_rowwise(j, reduce->is_per_row ? output->layouts : reduce->layouts)) {
        c.range_count = count_rowwise_ranges(j, c, reduce, output, row_count, min_length);
    } else {
        bool has_unused_lanes = inner_count % lane_count != 0 && inner_count < 8 * lane_count;
        bool is_long =
            size >= (can_fill_lanes(row_count, lane_count) ? lane_count * min_length : min_steps);
        c.interleave = has_unused_lanes && is_long ? lane_count : 1;
        c.range_count = count_ranges(j, c, inner_count, row_count, min_length);
    }
    c.length = size / (c.range_count * c.interleave);
    if (c.axis == 0 && c.range_count > 1 && c.length > 4 * lane_count * c.range_count)
        c.length -= c.length % lane_count; /* whole vectors, if that leaves a short tail */
    c.strategies = (c.range_count > 1 ? STRATEGY(CONTIGUOUS_PARTITIONS) : 0) |
                   (c.interleave > 1 ? STRATEGY(INTERLEAVED_PARTITIONS) : 0) |
                   (c.split_dims ? STRATEGY(OUTER_AXIS_FIRST) : 0);
    return c;
}

/* Slabs bound the memory of the aggregates, and let the output pass find its input in the cache. */
int choose_slabs(const job *j, int axis, ptrdiff_t *slab_size) {
    for (int d = j->ndim - 1; d > axis && !is_cached(j); d--) {
        if (!j->dims[d].is_reduced && j->dims[d].size > 1) {
            *slab_size = divide_up(j->dims[d].size,
                                   divide_up(get_working_set_bytes(j), CACHED_OPERAND_BYTES));
            return d;
        }
    }
    return -1;
}

/* ---- Partitions of scans ---- */

/* The length is an odd multiple of 16: it transposes in whole squares, and its lanes map to
 * different cache sets. The tail is never empty. */
static partition_config partition_in_order(job *j, unsigned reads, ptrdiff_t max_length) {
    coalesce_dimensions(j, reads);
    ptrdiff_t size = count_steps(j);
    ptrdiff_t balanced = min_size((ptrdiff_t)sqrt((double)(size * count_rows(j))), size / 2);
    ptrdiff_t length = (min_size(max_length, balanced) / 16 | 1) * 16;
    return (partition_config){
        STRATEGY(ORDERED_PARTITIONS), find_longest_axis(j), (size - 1) / length, length, 1, 0};
}

/* Partitioning a scan costs a second pass, which pays only for unused lanes or idle threads. */
static bool has_too_few_rows(const job *j) {
    ptrdiff_t size = count_steps(j), row_count = count_rows(j), lane_count = j->table->lane_count;
    return size >= MIN_PARTITIONED_STEPS &&
           (2 * row_count < lane_count ||
            (row_count < 8 * lane_count && size * row_count >= 2 * PARTITION_TERMS));
}

partition_config choose_scan_partitions(job *j, const pass *reduce) {
    return has_too_few_rows(j) ? partition_in_order(j, reduce->reads, SCAN_PARTITION_STEPS)
                               : (partition_config){0};
}

/* A gradient's tile has all the steps, so long rows are always partitioned. That takes two more
 * passes, unless the suffix is independent; such a kernel does better with records in L1. */
partition_config choose_gradient_partitions(job *j) {
    ptrdiff_t max_steps = j->kernel->reduce.run ? MAX_SWEEP_STEPS : SWEEP_BATCH_STEPS;
    if (count_steps(j) <= max_steps && !has_too_few_rows(j))
        return (partition_config){0};
    return partition_in_order(j, j->kernel->compute_outputs.reads, GRADIENT_PARTITION_STEPS);
}

/* ---- The dimensions of tiles ---- */

static const dimension UNIT_DIMENSION = {.size = 1};

/* The most compact dimension that fills the lanes, or else the longest. */
static int choose_lane_dimension(const job *j, int lane_count) {
    int longest = -1;
    for (int d = 0; d < j->ndim; d++) {
        if (j->dims[d].is_reduced)
            continue;
        if (can_fill_lanes(j->dims[d].size, lane_count))
            return d;
        if (longest < 0 || j->dims[d].size > j->dims[longest].size)
            longest = d;
    }
    return longest;
}

/* A short innermost dimension would make tiles that are small, or that have unused lanes and so
 * only one panel. The panels then run along the next dimension. */
static bool should_skip_innermost(const plan *p) {
    ptrdiff_t size = p->outer[0].size;
    bool has_remainder = p->lane_index == 0 && p->lane.size % p->lane_count != 0;
    return p->outer_count > 1 && p->outer[1].size > size &&
           (size * p->step.size < MIN_TILE_VECTORS || (has_remainder && size <= 4));
}

static void assign_dimensions(plan *p, const job *j, int step) {
    int lane = choose_lane_dimension(j, j->table->lane_count), first_sources[2] = {0};
    p->lane = lane < 0 ? UNIT_DIMENSION : j->dims[lane];
    p->step = step < 0 ? UNIT_DIMENSION : j->dims[step];
    dimension panels = p->lane;
    panels.size = panels.size <= p->lane_count ? 1 : divide_up(panels.size, p->lane_count);
    for (int i = 0; i < MAX_OPERANDS; i++)
        panels.strides[i] *= p->lane_count;

    p->outer_count = p->outer_step_count = 0;
    for (int d = 0; d < j->ndim; d++) {
        if (j->dims[d].is_reduced) {
            if (d != step)
                p->outer_steps[p->outer_step_count++] = j->dims[d];
        } else if (d != lane || panels.size > 1) {
            if (p->outer_count < 2)
                first_sources[p->outer_count] = d;
            if (d == lane)
                p->lane_index = p->outer_count;
            p->outer[p->outer_count++] = d == lane ? panels : j->dims[d];
        }
    }
    bool has_several_panels = p->outer_count > 0;
    if (panels.size == 1)
        p->outer[p->lane_index = p->outer_count++] = panels;
    p->panel_index = p->layout == ROWWISE ? p->lane_index : should_skip_innermost(p);
    p->are_panels_inner =
        p->layout != ROWWISE && has_several_panels && first_sources[p->panel_index] < step;
}

/* ---- The size of tiles ---- */

/* The most steps in a tile, and its panels if they are adjacent in memory. */
typedef struct {
    ptrdiff_t step_count, panel_count;
} tile_shape;

static bool is_transposed(const plan *p) {
    return abs_stride(p->step.strides[0]) < abs_stride(p->lane.strides[0]);
}

/* Whether the tile has enough columns and steps for cache set conflicts to matter. */
static bool is_large_column_tile(const plan *p) {
    return p->are_panels_inner && p->outer[p->panel_index].size > 4 &&
           p->step.size > 2 * CACHE_WAYS;
}

static bool has_cache_set_conflict(const plan *p) {
    return is_large_column_tile(p) && is_multiple(p->step.strides[0], CONFLICT_STRIDE);
}

/* In the cache, copying conflicting columns costs less than combining the sums of low tiles. */
static tile_shape avoid_cache_set_conflict(plan *p, const job *j, pass_summary passes) {
    bool is_reduction = j->kernel->kind == REDUCTION;
    if (is_reduction && passes.has_outputs && !passes.has_reduce)
        return (tile_shape){CONFLICT_OUTPUT_STEPS, WIDEST_TILE_PANELS};
    if (has_strategy(p, STRATEGY(STEP_MAJOR)))
        return (tile_shape){MAX_UNCOMPENSATED_TERMS, WIDEST_TILE_PANELS};
    if (is_reduction && is_cached(j)) {
        p->strategies |= STRATEGY(CONFLICT_BUFFERS);
        return (tile_shape){BUFFERED_COLUMN_STEPS, WIDE_TILE_PANELS};
    }
    return (tile_shape){CACHE_WAYS, is_reduction ? WIDEST_TILE_PANELS : WIDE_TILE_PANELS};
}

/* Setting up a tile and combining its sum take as long as dozens of steps, so a reduction's tiles
 * are larger where each panel is a long range of memory. */
static ptrdiff_t get_tile_vectors(const plan *p, const job *j) {
    bool is_tall = j->kernel->kind == REDUCTION && !p->are_panels_inner &&
                   p->step.size > BUFFERED_COLUMN_STEPS;
    return is_tall ? TALL_TILE_STEPS : TILE_VECTORS;
}

static tile_shape choose_tile_shape(plan *p, const job *j, pass_summary passes) {
    const kernel *k = j->kernel;
    ptrdiff_t size = p->step.size;
    bool can_save_exps = k->reuses_exp_terms && passes.has_reduce && passes.has_outputs;
    if (has_strategy(p, STRATEGY(SINGLE_LANE)))
        return (tile_shape){TALL_TILE_STEPS, 1};
    if (k->kind == SCAN_GRADIENT) {
        p->strategies |= has_cache_set_conflict(p) ? STRATEGY(CONFLICT_BUFFERS) : 0;
        bool is_long = size > SWEEP_BATCH_STEPS;
        return (tile_shape){MAX_SWEEP_STEPS, is_long ? LONG_SWEEP_PANELS : WIDE_TILE_PANELS};
    }
    /* Low tiles do better in a buffer if their exps can then be saved. */
    if (is_large_column_tile(p) && j->operands[0].data &&
        should_be_step_major(j, &p->lane, &p->step) &&
        (size > BUFFERED_COLUMN_STEPS || !can_save_exps))
        p->strategies |= STRATEGY(STEP_MAJOR);
    if (has_cache_set_conflict(p) || has_strategy(p, STRATEGY(STEP_MAJOR)))
        return avoid_cache_set_conflict(p, j, passes);

    bool should_be_tall =
        k->kind == REDUCTION && (p->are_panels_inner ? can_save_exps : is_transposed(p));
    if (size <= (should_be_tall ? TALL_TILE_STEPS : TILE_VECTORS))
        return (tile_shape){size, size <= CACHE_WAYS && p->outer_step_count ? WIDEST_TILE_PANELS
                                                                            : WIDE_TILE_PANELS};
    if (p->are_panels_inner &&
        (j->operands[0].storage != STORAGE_NATIVE || j->operands[WHERE].data))
        return (tile_shape){BUFFERED_COLUMN_STEPS, WIDE_TILE_PANELS};
    if (p->are_panels_inner && k->kind == REDUCTION)
        return (tile_shape){COLUMN_STEPS, 2 * WIDE_TILE_PANELS};
    return (tile_shape){is_transposed(p) ? TILE_VECTORS : get_tile_vectors(p, j), WIDE_TILE_PANELS};
}

/* Whether every operand's rows are short and follow one another with no gaps. */
static bool has_packed_rows(const plan *p, const job *j, pass_summary passes) {
    if (!(passes.layouts & 1 << PACKED) || p->step.size < 2 || p->step.size > MAX_PACKED_STEPS ||
        j->operands[PREFIX].data || j->operands[SUFFIX].data)
        return false;
    FOR_EACH_IN_SET(i, passes.step_operands) {
        ptrdiff_t size = get_element_size(j, i);
        if (abs_stride(p->step.strides[i]) != size || p->lane.strides[i] != p->step.size * size)
            return false;
    }
    return true;
}

/* Sets the plan's step counts, and returns the most panels that a tile should have. */
static ptrdiff_t choose_panel_tiles(plan *p, const job *j, pass_summary passes) {
    tile_shape shape = choose_tile_shape(p, j, passes);
    p->step_count = (int)max_size(1, min_size(shape.step_count, p->step.size));
    p->output_step_count =
        has_strategy(p, STRATEGY(STEP_MAJOR)) ? CONFLICT_OUTPUT_STEPS : p->step_count;
    ptrdiff_t width = p->outer[p->panel_index].size;
    if (has_packed_rows(p, j, passes)) {
        p->layout = PACKED;
        p->strategies |=
            j->kernel->is_memory_bound && !is_cached(j) ? STRATEGY(STREAMING_STORES) : 0;
        if (j->kernel->is_memory_bound && width >= 8 * PACKED_TILE_PANELS)
            return PACKED_TILE_PANELS;
    }
    if (j->kernel->reuses_exp_terms && p->step_count == p->step.size &&
        p->step_count > BUFFERED_COLUMN_STEPS)
        shape.panel_count /= 2; /* the saved exps take half of the cache */
    ptrdiff_t adjacent_count = width < 2 * shape.panel_count ? width : shape.panel_count;
    return max_size(p->are_panels_inner ? adjacent_count : 1,
                    min_size(MAX_TILE_PANELS, get_tile_vectors(p, j) / p->step_count));
}

/* ---- Threads ---- */

static void choose_tasks(plan *p, const job *j, pass_summary passes, ptrdiff_t max_panel_count) {
    ptrdiff_t width = p->outer[p->panel_index].size, repeat_count = 1;
    for (int d = 0; d < p->outer_count; d++)
        repeat_count *= d == p->panel_index ? 1 : p->outer[d].size;
    ptrdiff_t panel_work = max_size(1, count_steps(j)) * get_step_cost(j);
    if (p->layout == ROWWISE)
        panel_work =
            divide_up(panel_work * min_size(p->lane_count, p->lane.size), j->table->lane_count);
    ptrdiff_t work = width * repeat_count * panel_work;
    ptrdiff_t grain_size = j->kernel->kind != REDUCTION ? GRAIN_SIZE
                           : passes.has_outputs && (p->layout == ROWWISE || is_transposed(p))
                               ? REDUCTION_GRAIN_SIZE / 2
                               : REDUCTION_GRAIN_SIZE;
    if (work < grain_size) {
        p->panel_count = (int)min_size(max_panel_count, width);
        p->block_count = p->blocks_per_task =
            (width <= max_panel_count ? 1 : divide_up(width, max_panel_count)) * repeat_count;
        p->parallel = (parallel_config){.task_count = 1, .worker_count = 1};
        return;
    }
    /* Tiles are narrowed if that is needed to give each thread two row blocks. */
    int thread_count = choose_parallel_config(work, work).worker_count;
    ptrdiff_t blocks_across = divide_up(width, max_panel_count);
    if (thread_count > 1)
        blocks_across =
            min_size(width, max_size(blocks_across, divide_up(2 * thread_count, repeat_count)));
    p->panel_count = (int)divide_up(width, blocks_across);
    p->block_count = divide_up(width, p->panel_count) * repeat_count;
    p->blocks_per_task = max_size(divide_up(MIN_TASK_VECTORS, p->panel_count * panel_work),
                                  p->block_count / (TASKS_PER_THREAD * thread_count));
    p->parallel = choose_parallel_config(divide_up(p->block_count, p->blocks_per_task), work);
    p->strategies |= p->parallel.worker_count > 1 ? STRATEGY(THREADS) : 0;
}

/* Order is free in an elementwise or rowwise pass, and an operand that runs forwards needs no
 * buffer. So a dimension is reversed if most operands run backwards along it. */
static void prefer_forward_strides(job *j, int index, unsigned operands) {
    int balance = 0;
    FOR_EACH_IN_SET(i, operands)
    balance += (j->dims[index].strides[i] > 0) - (j->dims[index].strides[i] < 0);
    if (balance < 0)
        reverse_dimension(j, index);
}

void choose_plan(plan *p, job *j, pass_summary passes) {
    for (int d = 0; j->kernel->kind == ELEMENTWISE && d < j->ndim; d++)
        prefer_forward_strides(j, d, passes.step_operands);
    coalesce_dimensions(j, passes.step_operands);
    p->strategies = 0;
    p->layout = ROW_PER_LANE;
    p->lane_count = j->table->lane_count;
    ptrdiff_t max_panel_count;
    if (should_be_rowwise(j, passes.layouts) &&
        j->dims[0].size <= get_max_rowwise_steps(j, passes.step_operands)) {
        prefer_forward_strides(j, 0, passes.step_operands);
        ptrdiff_t row_bytes = j->dims[0].size * (ptrdiff_t)j->table->real_size << j->is_complex;
        ptrdiff_t row_count = count_rows(j) == 1 ? 1 : max_size(1, ROWWISE_TILE_BYTES / row_bytes);
        p->layout = ROWWISE;
        p->lane_count = (int)min_size(row_count, p->lane_count);
        assign_dimensions(p, j, 0);
        p->step_count = p->output_step_count = (int)p->step.size;
        max_panel_count = max_size(1, min_size(MAX_TILE_PANELS, row_count / j->table->lane_count));
    } else {
        if (j->kernel->is_sequential && MAX_SINGLE_LANE_RATIO * count_rows(j) <= p->lane_count)
            p->lane_count = 1, p->strategies |= STRATEGY(SINGLE_LANE);
        assign_dimensions(p, j, find_longest_axis(j));
        max_panel_count = choose_panel_tiles(p, j, passes);
    }
    p->has_whole_rows = p->outer_step_count == 0 && p->output_step_count >= p->step.size;
    if (j->kernel->reuses_exp_terms && p->has_whole_rows && passes.has_reduce && passes.has_outputs)
        p->strategies |= STRATEGY(SAVED_EXPS);
    p->strategies |= p->layout == ROWWISE  ? STRATEGY(ROWWISE)
                     : p->layout == PACKED ? STRATEGY(PACKED)
                                           : STRATEGY(ROW_PER_LANE);
    choose_tasks(p, j, passes, max_panel_count);
}
