/* Chooses how a job runs. The rest of the runtime carries out these two values.
 *
 * The *partitioning* of rows, and a plan's layout and step counts, fix the order of the arithmetic.
 * They depend on the operands' layout alone, so results do not depend on the number of threads.
 * The rest of a plan, such as buffering and panel counts, never changes a result. */
#pragma once

#include "runtime/job.h"
#include "runtime/pool.h"

/* A call's status has a bit for each strategy that it used, so that tests can check them. */
#define FOR_EACH_STRATEGY(APPLY)                                                             \
    APPLY(CONTIGUOUS_PARTITIONS)  /* a reduction's rows are split into consecutive ranges */ \
    APPLY(INTERLEAVED_PARTITIONS) /* also into every LANES-th step, to fill the lanes */     \
    APPLY(OUTER_AXIS_FIRST)       /* each position on some reduced axes has an aggregate */  \
    APPLY(ORDERED_PARTITIONS)     /* a scan's rows are split, and the aggregates scanned */  \
    APPLY(SLABS)                  /* partitioned rows are taken a cacheful at a time */      \
    APPLY(ROW_PER_LANE)                                                                      \
    APPLY(ROWWISE)                                                                           \
    APPLY(PACKED)                                                                            \
    APPLY(STEP_MAJOR)                                                                        \
    APPLY(CONFLICT_BUFFERS) /* columns are copied to avoid cache set conflicts */            \
    APPLY(SAVED_EXPS)                                                                        \
    APPLY(STREAMING_STORES)                                                                  \
    APPLY(SINGLE_LANE) /* a sequential scan of a few rows uses scalar loads and stores */    \
    APPLY(PACKED_SEGMENTS)                                                                   \
    APPLY(SEGMENTS_IN_PLACE)                                                                 \
    APPLY(THREADS)

#define STRATEGY_INDEX(name) STRATEGY_INDEX_##name,
enum { FOR_EACH_STRATEGY(STRATEGY_INDEX) STRATEGY_COUNT };
#define STRATEGY(name) (1u << (STATUS_BIT_COUNT + STRATEGY_INDEX_##name))

/* The axis is split into range_count consecutive ranges. In each, `interleave` partitions of
 * `length` steps alternate. The remaining steps are one more partition, the tail. */
typedef struct {
    unsigned strategies; /* 0 if the rows are not partitioned */
    int axis;
    ptrdiff_t range_count, length, interleave;
    uint64_t split_dims; /* other reduced dimensions, each of whose positions has an aggregate */
} partition_config;

/* These may rearrange the job's dimensions. `reduce` is the pass that will make the aggregates. */
partition_config choose_reduction_partitions(job *, const pass *reduce, const pass *output,
                                             int field_count);
partition_config choose_scan_partitions(job *, const pass *reduce);
partition_config choose_gradient_partitions(job *);

/* The dimension along which to take a partitioned job in slabs and their size, or -1. */
int choose_slabs(const job *, int axis, ptrdiff_t *slab_size);

/* How a job's dimensions become tiles. A *row block* is one tile's rows, with all their steps. */
typedef struct {
    unsigned strategies;
    tile_layout layout; /* of the passes over steps; PACKED falls back to ROW_PER_LANE */
    dimension lane, step;
    /* The dimensions from one row block to the next, fastest first. The one at lane_index takes
     * `lane` lane_count rows at a time, and the one at panel_index also runs over a tile's panels.
     */
    dimension outer[MAX_DIMS];
    int outer_count, lane_index, panel_index;
    dimension outer_steps[MAX_DIMS]; /* the reduced dimensions other than `step` */
    int outer_step_count;
    int lane_count, panel_count, step_count; /* the most in a tile */
    int output_step_count;                   /* step_count for a pass that writes at each step */
    bool are_panels_inner;                   /* whether panels are closer in memory than steps */
    bool has_whole_rows;                     /* whether one tile has all the steps of its rows */
    ptrdiff_t block_count, blocks_per_task;
    parallel_config parallel;
} plan;

/* What a sequence of passes does at each step. */
typedef struct {
    unsigned step_operands;
    unsigned layouts;             /* that all of them support */
    bool has_reduce, has_outputs; /* the kernel's own passes of those names */
} pass_summary;

/* May rearrange the job's dimensions. */
void choose_plan(plan *, job *, pass_summary);

static inline bool has_strategy(const plan *p, unsigned strategy) {
    return p->strategies & strategy;
}
