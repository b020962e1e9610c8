/* The passes that each kind of kernel makes over a job, on whole rows or on partitions. */
#include <stdlib.h>

#include "runtime/float_env.h"
#include "runtime/partitions.h"
#include "runtime/tile_iterator.h"

/* A pass with no `run` function is skipped. */
#define PASSES(...) (const pass[]){__VA_ARGS__}, sizeof((const pass[]){__VA_ARGS__}) / sizeof(pass)
static const pass NO_PASS;

static bool is_running(unsigned status) { return !(status & STATUS_ABORTED); }

static pass make_store_pass(const job *j, int operand, const monoid *m) {
    return (pass){j->table->store_aggregates, .writes = OPERAND(operand), .is_per_row = true,
                  .monoid = m};
}

static pass make_load_pass(const job *j, int operand, const monoid *m) {
    return (pass){j->table->load_aggregates, .reads = OPERAND(operand), .is_per_row = true,
                  .monoid = m};
}

static pass make_combine_pass(const job *j, const monoid *m) {
    return (pass){j->table->combine_aggregates, .reads = OPERAND(AGGREGATES), .monoid = m};
}

/* ---- Reductions ---- */

/* `reduce` is a pass over the steps, or a per-row pass that loads a finished aggregate. */
typedef struct {
    pass reduce, finalize, output;
} reduction_passes;

static unsigned run_reduction(job *, const reduction_passes *);

/* The partitions' aggregates are themselves reduced and finalised. If there is an output pass, that
 * replaces each aggregate with the row's state, from which the partition's outputs are computed. */
static unsigned run_partitioned_reduction(job *j, const reduction_passes *p,
                                          partition_config config) {
    const kernel *k = j->kernel;
    int field_count =
        (int)max_size(k->aggregate.field_count, p->output.run ? k->row_state.field_count : 0);
    partitions parts;
    if (!create_partitions(&parts, j, config, field_count, 0))
        return STATUS_NO_MEMORY;
    unsigned status = config.strategies;
    reduction_passes combination = {p->reduce, p->finalize, NO_PASS};
    if (!p->reduce.is_per_row) {
        status |=
            run_on_partitions(&parts, PASSES(p->reduce, make_store_pass(j, PREFIX, &k->aggregate)));
        combination.reduce = make_combine_pass(j, &k->aggregate);
    }
    if (p->output.run)
        combination.output = (pass){j->table->store_aggregates, .writes = OPERAND(AGGREGATES),
                                    .monoid = &k->row_state};
    job aggregates;
    get_aggregate_job(&aggregates, &parts, PREFIX);
    if (is_running(status))
        status |= run_reduction(&aggregates, &combination);
    if (is_running(status) && p->output.run)
        status |=
            run_on_partitions(&parts, PASSES(make_load_pass(j, PREFIX, &k->row_state), p->output));
    free(parts.scratch);
    return status;
}

static unsigned run_in_slabs(job *j, const reduction_passes *p, partition_config config) {
    ptrdiff_t slab_size;
    int d = choose_slabs(j, config.axis, &slab_size);
    if (d < 0)
        return run_partitioned_reduction(j, p, config);
    ptrdiff_t size = j->dims[d].size, start = 0;
    unsigned status = STRATEGY(SLABS);
    for (; start < size && is_running(status); start += j->dims[d].size) {
        j->dims[d].size = min_size(slab_size, size - start);
        status |=
            slab_size == 1 ? run_in_slabs(j, p, config) : run_partitioned_reduction(j, p, config);
        advance_operands(j, d, j->dims[d].size);
    }
    advance_operands(j, d, -start);
    j->dims[d].size = size;
    return status;
}

static unsigned run_reduction(job *j, const reduction_passes *p) {
    partition_config config = {0};
    if (!p->reduce.is_per_row || p->output.reads)
        config = choose_reduction_partitions(j, &p->reduce, &p->output,
                                             j->kernel->aggregate.field_count);
    return config.strategies ? run_in_slabs(j, p, config)
                             : for_each_tile(j, PASSES(p->reduce, p->finalize, p->output));
}

/* ---- Scans ---- */

/* With an `output` pass, scans each row from its PREFIX, if any. Without one, reduces each row in
 * order, to PREFIX. */
static unsigned run_scan(job *, const monoid *, pass reduce, pass output);

/* Combines the partitions' aggregates in `operand`: in place, as an exclusive scan, or else to the
 * whole job's `operand`. Suffix aggregates are combined from the last partition to the first. */
static unsigned combine_partitions(const partitions *parts, int operand, const monoid *m,
                                   bool is_scan) {
    job j;
    get_aggregate_job(&j, parts, operand);
    if (operand == SUFFIX && m == &j.kernel->suffix)
        reverse_dimension(&j, parts->axis);
    pass scan = {j.table->scan_aggregates, OPERAND(AGGREGATES), OPERAND(AGGREGATES), .monoid = m};
    return run_scan(&j, m, make_combine_pass(&j, m), is_scan ? scan : NO_PASS);
}

static unsigned run_scan(job *j, const monoid *m, pass reduce, pass output) {
    const kernel *k = j->kernel;
    pass load = make_load_pass(j, PREFIX, m), store = make_store_pass(j, PREFIX, m);
    partition_config config = choose_scan_partitions(j, &reduce);
    if (!config.strategies)
        return output.run
                   ? for_each_tile(j, PASSES(j->operands[PREFIX].data ? load : NO_PASS, output))
                   : for_each_tile(j, PASSES(reduce, store));

    /* A nondecreasing scan keeps each partition's last output in SUFFIX. */
    bool is_monotonic = output.run == k->compute_outputs.run && k->apply_lower_bound.run;
    partitions parts;
    if (!create_partitions(&parts, j, config, m->field_count, is_monotonic))
        return STATUS_NO_MEMORY;
    unsigned status = config.strategies | run_on_partitions(&parts, PASSES(reduce, store));
    if (is_running(status))
        status |= combine_partitions(&parts, PREFIX, m, output.run);
    if (is_running(status) && output.run) {
        pass store_last_output =
            is_monotonic ? make_store_pass(j, SUFFIX, &k->last_output) : NO_PASS;
        status |= run_on_partitions(&parts, PASSES(load, output, store_last_output));
    }
    if (is_running(status) && is_monotonic)
        status |= combine_partitions(&parts, SUFFIX, &k->last_output, true);
    if (is_running(status) && is_monotonic)
        status |= run_on_partitions(
            &parts, PASSES(make_load_pass(j, SUFFIX, &k->last_output), k->apply_lower_bound));
    free(parts.scratch);
    return status;
}

/* ---- Scan gradients ---- */

/* Each partition gets the prefix of those before it, and then the suffix of those after it. */
static unsigned run_scan_gradient(job *j) {
    const kernel *k = j->kernel;
    pass load_prefix = make_load_pass(j, PREFIX, &k->aggregate),
         load_suffix = make_load_pass(j, SUFFIX, &k->suffix);
    pass store_prefix = make_store_pass(j, PREFIX, &k->aggregate),
         store_suffix = make_store_pass(j, SUFFIX, &k->suffix);
    bool is_suffix_independent = !k->reduce.run;
    pass reduce = is_suffix_independent ? k->reduce_suffix : k->reduce;

    partition_config config = choose_gradient_partitions(j);
    if (!config.strategies) {
        if (j->stage == STAGE_WHOLE)
            return for_each_tile(j, PASSES(k->compute_outputs));
        if (j->stage == STAGE_UPSWEEP)
            return for_each_tile(j, PASSES(reduce, store_prefix));
        if (j->stage == STAGE_SUFFIX_UPSWEEP)
            return for_each_tile(j, PASSES(is_suffix_independent ? NO_PASS : load_prefix,
                                           k->reduce_suffix, store_suffix));
        return for_each_tile(j, PASSES(load_prefix, load_suffix, k->compute_outputs));
    }

    partitions parts;
    if (!create_partitions(&parts, j, config, k->aggregate.field_count, k->suffix.field_count))
        return STATUS_NO_MEMORY;
    bool needs_suffix = j->stage != STAGE_UPSWEEP,
         needs_outputs = needs_suffix && j->stage != STAGE_SUFFIX_UPSWEEP;
    unsigned status = config.strategies;
    status |= run_on_partitions(
        &parts, PASSES(reduce, store_prefix, is_suffix_independent ? store_suffix : NO_PASS));
    if (is_running(status))
        status |= combine_partitions(&parts, PREFIX, &k->aggregate, needs_suffix);
    if (is_running(status) && needs_suffix && !is_suffix_independent)
        status |= run_on_partitions(&parts, PASSES(load_prefix, k->reduce_suffix, store_suffix));
    if (is_running(status) && needs_suffix)
        status |= combine_partitions(&parts, SUFFIX, &k->suffix, needs_outputs);
    if (is_running(status) && needs_outputs)
        status |= run_on_partitions(&parts, PASSES(load_prefix, load_suffix, k->compute_outputs));
    free(parts.scratch);
    return status;
}

/* ---- Jobs ---- */

static unsigned run_stage(job *j) {
    const kernel *k = j->kernel;
    bool is_combination = j->stage == STAGE_COMBINE || j->stage == STAGE_COMBINE_SUFFIXES;
    bool has_outputs = get_aggregate_output(j->stage) < 0;
    const monoid *m = j->stage == STAGE_COMBINE_SUFFIXES ? &k->suffix : &k->aggregate;
    if (k->kind == ELEMENTWISE || k->is_sequential)
        return for_each_tile(j, &k->compute_outputs, 1);
    if (k->kind == SCAN_GRADIENT && !is_combination)
        return run_scan_gradient(j);
    pass reduce = is_combination ? make_combine_pass(j, m) : k->reduce;
    if (k->kind != REDUCTION)
        return run_scan(j, m, reduce, has_outputs ? k->compute_outputs : NO_PASS);
    if (!has_outputs)
        return run_reduction(j,
                             &(reduction_passes){reduce, make_store_pass(j, PREFIX, m), NO_PASS});
    if (j->stage == STAGE_DOWNSWEEP)
        reduce = make_load_pass(j, PREFIX, m);
    return run_reduction(j, &(reduction_passes){reduce, k->finalize, k->compute_outputs});
}

/* Rows with no steps may have several reduced dimensions, and need only one. */
static void merge_empty_axes(job *j) {
    for (int d = j->ndim - 1; d >= 0; d--)
        if (j->dims[d].is_reduced)
            remove_dimension(j, d);
    j->dims[j->ndim++] = (dimension){.size = 0, .is_reduced = true};
}

unsigned run_job(job *j) {
    if (count_rows(j) == 0)
        return 0;
    if (count_steps(j) == 0) {
        if (get_aggregate_output(j->stage) < 0 && !j->kernel->finalize.writes)
            return 0;
        merge_empty_axes(j);
    }
    if (j->is_reversed != (j->stage == STAGE_COMBINE_SUFFIXES))
        reverse_dimension(j, find_longest_axis(j));

    float_env caller = enter_default_float_env();
    unsigned status = run_stage(j);
    restore_float_env(&caller);
    return status;
}
