#include "runtime/tile_iterator.h"

#include <stdlib.h>

#include "runtime/interrupt.h"
#include "runtime/tile_access.h"

static bool is_aborted(const worker_state *w) { return w->tile.status & STATUS_ABORTED; }

static void run_pass_on_steps(worker_state *w, const pass *p) {
    const plan *plan = &w->iterator->plan;
    tile *t = &w->tile;
    unsigned operands = (p->reads | p->writes | OPERAND(WHERE)) & w->iterator->present_operands;
    int max_step_count = p->writes ? plan->output_step_count : plan->step_count;
    ptrdiff_t line_count = 1;
    for (int d = 0; d < plan->outer_step_count; d++)
        line_count *= plan->outer_steps[d].size;
    for (ptrdiff_t line = 0; line < line_count && !is_aborted(w); line++) {
        char *data[MAX_OPERANDS];
        FOR_EACH_IN_SET(i, operands) data[i] = w->block_origins[i];
        advance_to_index(data, operands, plan->outer_steps, plan->outer_step_count, line);
        t->step_index = 0;
        do { /* a row with no steps still gets one tile */
            t->step_count = (int)min_size(max_step_count, plan->step.size - t->step_index);
            t->is_row_end = t->step_index + t->step_count == plan->step.size;
            run_pass_on_tile(w, p, data);
            FOR_EACH_IN_SET(i, operands) data[i] += t->step_count * plan->step.strides[i];
            t->step_index += t->step_count;
            if (poll_interrupt(t->panel_count * (t->step_count + 1)))
                t->status |= STATUS_INTERRUPTED;
        } while (t->step_index < plan->step.size && !t->is_done && !is_aborted(w));
    }
}

static void run_passes(worker_state *w, int panel_count, int lane_count) {
    tile *t = &w->tile;
    t->panel_count = panel_count, t->lane_count = lane_count;
    t->has_state = false;
    t->saved_exps.data = NULL;
    w->loaded_operands = 0;
    const pass *passes = w->iterator->passes;
    for (const pass *p = passes; p < passes + w->iterator->pass_count && !is_aborted(w); p++) {
        if (!p->run)
            continue;
        t->monoid = p->monoid;
        t->aggregate_operand = get_first_operand(p->reads | p->writes | OPERAND(SUFFIX));
        t->is_done = false;
        t->step_count = 1, t->step_index = 0;
        if (p->is_per_row)
            run_pass_on_tile(w, p, w->block_origins);
        else
            run_pass_on_steps(w, p);
    }
}

/* `position` is the row block's index along each outer dimension. */
static void run_row_block(worker_state *w, const ptrdiff_t *position) {
    const tile_iterator *it = w->iterator;
    const plan *p = &it->plan;
    FOR_EACH_IN_SET(i, it->present_operands) {
        w->block_origins[i] = it->job.operands[i].data;
        for (int d = 0; d < p->outer_count; d++)
            w->block_origins[i] += position[d] * p->outer[d].strides[i];
    }
    const dimension *panels = &p->outer[p->panel_index];
    int panel_count = (int)min_size(p->panel_count, panels->size - position[p->panel_index]);
    ptrdiff_t row_count = p->lane.size - position[p->lane_index] * p->lane_count;
    if (p->lane_index == p->panel_index && panel_count > 1 &&
        row_count < (ptrdiff_t)panel_count * p->lane_count) {
        /* All the panels of a tile have the same lane count, so a partial last one runs alone. */
        run_passes(w, panel_count - 1, p->lane_count);
        FOR_EACH_IN_SET(i, it->present_operands)
        w->block_origins[i] += (panel_count - 1) * panels->strides[i];
        row_count -= (panel_count - 1) * p->lane_count;
        panel_count = 1;
    }
    run_passes(w, panel_count, (int)min_size(p->lane_count, row_count));
}

static ptrdiff_t get_block_extent(const plan *p, int d) {
    return d == p->panel_index ? p->panel_count : 1;
}

static void run_task(void *context, ptrdiff_t task_index, int worker_index) {
    tile_iterator *it = context;
    const plan *p = &it->plan;
    _Alignas(CACHE_LINE_BYTES) char stack_scratch[STACK_SCRATCH_BYTES];
    worker_state w;
    w.iterator = it;
    tile *t = &w.tile;
    t->states = it->scratch ? it->scratch + worker_index * it->scratch_bytes : stack_scratch;
    t->records = t->states + it->records_offset;
    t->state_size = it->job.kernel->state_size;
    t->status = atomic_load_explicit(&it->status, memory_order_relaxed);
    t->is_exclusive = it->job.is_exclusive;
    t->is_step_major = has_strategy(p, STRATEGY(STEP_MAJOR));
    for (int i = 0; i < MAX_OPERANDS; i++)
        t->operands[i].data = NULL;
    for (int i = 0; i < it->job.kernel->operand_count; i++) /* a pass may prefetch any of them */
        t->prefetch_views[i] = (tile_view){.data = t->states};

    ptrdiff_t first = task_index * p->blocks_per_task, index = first, position[MAX_DIMS];
    for (int d = 0; d < p->outer_count; d++) {
        ptrdiff_t extent = get_block_extent(p, d),
                  count = index ? divide_up(p->outer[d].size, extent) : 1;
        position[d] = index ? index % count * extent : 0;
        index = index ? index / count : 0;
    }
    unsigned initial_status = t->status;
    for (ptrdiff_t count = min_size(p->blocks_per_task, p->block_count - first);
         count > 0 && !is_aborted(&w); count--) {
        run_row_block(&w, position);
        position[0] += get_block_extent(p, 0);
        for (int d = 0; d + 1 < p->outer_count && position[d] >= p->outer[d].size; d++)
            position[d] = 0, position[d + 1] += get_block_extent(p, d + 1);
    }
    if (t->status != initial_status)
        it->status |= t->status;
}

static void assign_scratch_offsets(tile_iterator *it, unsigned step_operands) {
    const plan *p = &it->plan;
    int lane_count = it->job.table->lane_count;
    it->vector_bytes = lane_count * (ptrdiff_t)it->job.table->real_size;
    ptrdiff_t panel_vectors =
        p->layout == ROWWISE ? p->lane_count * divide_up(p->step_count, lane_count) : p->step_count;
    ptrdiff_t size = p->panel_count * (ptrdiff_t)it->job.kernel->state_size;
    it->records_offset = size;
    if (it->job.kernel->record_size)
        size += (min_size(p->panel_count, get_sweep_batch(p->step_count)) * p->step_count + 1) *
                (ptrdiff_t)it->job.kernel->record_size;
    FOR_EACH_IN_SET(i, it->present_operands) {
        bool has_steps = step_operands & OPERAND(i);
        bool has_buffer = !has_steps || p->layout != ROWWISE || needs_rowwise_buffer(it, i);
        it->buffer_offsets[i] = has_buffer ? size : -1;
        if (has_buffer)
            size += it->job.operands[i].component_count * p->panel_count * it->vector_bytes *
                    (has_steps ? panel_vectors : 1);
    }
    /* Without a gap, one core's prefetcher would keep taking the start of the next one's scratch.
     */
    it->scratch_bytes = divide_up(size, CACHE_LINE_BYTES) * CACHE_LINE_BYTES +
                        (size > STACK_SCRATCH_BYTES) * PREFETCHER_REACH_BYTES;
}

unsigned for_each_tile(const job *j, const pass *passes, int pass_count) {
    tile_iterator it;
    copy_job(&it.job, j);
    it.passes = passes, it.pass_count = pass_count;
    pass_summary summary = {.layouts = ~0u};
    unsigned used_operands = 0;
    for (const pass *p = passes; p < passes + pass_count; p++) {
        used_operands |= p->reads | p->writes;
        if (!p->run || p->is_per_row)
            continue;
        summary.step_operands |= p->reads | p->writes | OPERAND(WHERE);
        summary.layouts &= p->layouts;
        summary.has_reduce |= p->run == j->kernel->reduce.run;
        summary.has_outputs |= p->run == j->kernel->compute_outputs.run;
    }
    it.present_operands = 0;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (!((used_operands | summary.step_operands) & OPERAND(i)))
            it.job.operands[i].data = NULL;
        it.present_operands |= it.job.operands[i].data ? OPERAND(i) : 0;
    }
    summary.step_operands &= it.present_operands;
    summary.layouts *= summary.step_operands != 0;
    choose_plan(&it.plan, &it.job, summary);
    assign_scratch_offsets(&it, summary.step_operands);

    char *memory = NULL;
    if (it.scratch_bytes > STACK_SCRATCH_BYTES &&
        !(memory = malloc(
              (size_t)(it.plan.parallel.worker_count * it.scratch_bytes + CACHE_LINE_BYTES))))
        return STATUS_NO_MEMORY;
    it.scratch = memory ? memory + -(uintptr_t)memory % CACHE_LINE_BYTES : NULL;
    atomic_init(&it.status, it.plan.strategies);
    run_in_parallel(run_task, &it, it.plan.parallel);
    free(memory);
    return it.status;
}
