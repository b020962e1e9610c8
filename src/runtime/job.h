/* A job is a kernel and its operands, as strided arrays over common dimensions. */
#pragma once

#include "drivers/interface.h"

/* NumPy's 64, and those that partitioning an axis adds. */
enum { MAX_DIMS = 68 };

typedef struct {
    ptrdiff_t size;
    bool is_reduced; /* whether it runs along rows, and not from one row to another */
    ptrdiff_t strides[MAX_OPERANDS];
} dimension;

/* `data` is null if the operand is absent. */
typedef struct {
    char *data;
    storage storage;
    int component_count;
    ptrdiff_t component_stride;
} operand;

/* A row that is split over several arrays is computed in stages, through aggregates. */
typedef enum {
    STAGE_WHOLE,            /* inputs -> outputs */
    STAGE_UPSWEEP,          /* inputs -> PREFIX, the aggregate of each row */
    STAGE_SUFFIX_UPSWEEP,   /* PREFIX, inputs -> SUFFIX, for a scan gradient */
    STAGE_COMBINE,          /* AGGREGATES -> PREFIX, their combination along each row */
    STAGE_COMBINE_SUFFIXES, /* the same for suffix aggregates, from the last step to the first */
    STAGE_DOWNSWEEP, /* inputs, PREFIX, SUFFIX -> outputs; a reduction's PREFIX is its total */
} job_stage;

/* The array of aggregates that a stage writes, or -1 if it writes the kernel's outputs. */
static inline int get_aggregate_output(job_stage stage) {
    bool has_outputs = stage == STAGE_WHOLE || stage == STAGE_DOWNSWEEP;
    return has_outputs ? -1 : stage == STAGE_SUFFIX_UPSWEEP ? SUFFIX : PREFIX;
}

typedef struct {
    const dispatch_table *table;
    const kernel *kernel;
    job_stage stage;
    bool is_complex, is_reversed, is_exclusive;
    operand operands[MAX_OPERANDS];
    int ndim;
    dimension dims[MAX_DIMS];
} job;

/* Runs the job, which it may modify, and returns its status. A scan has one reduced dimension, and
 * an elementwise kernel has none. Outputs may overlap inputs only element for element. */
unsigned run_job(job *);

/* Starts a job with no dimensions or operands. Returns false if there is no such kernel. */
bool init_job(job *, const dispatch_table *, kernel_id, bool is_complex);
void copy_job(job *to, const job *from);
void remove_dimension(job *, int index);
void advance_operands(job *, int dimension_index, ptrdiff_t step_count);
void reverse_dimension(job *, int index);

/* Removes dimensions of size 1, sorts the rest from the most compact outwards by the strides of the
 * given operands, and merges those that are contiguous in all operands. */
void coalesce_dimensions(job *, unsigned operands);

/* The product of the sizes of the reduced dimensions, or of the others. */
ptrdiff_t multiply_sizes(const job *, bool is_reduced);
static inline ptrdiff_t count_steps(const job *j) { return multiply_sizes(j, true); }
static inline ptrdiff_t count_rows(const job *j) { return multiply_sizes(j, false); }

/* The index of the longest reduced dimension, or -1. */
int find_longest_axis(const job *);

/* Whether an operand's elements lie along a dimension as the lanes of a vector do. */
static inline bool is_contiguous(const job *j, const dimension *d, int operand) {
    return j->operands[operand].storage == STORAGE_NATIVE &&
           d->strides[operand] == (ptrdiff_t)j->table->real_size;
}

static inline ptrdiff_t get_element_size(const job *j, int operand) {
    storage type = j->operands[operand].storage;
    bool is_half_size = type == STORAGE_NARROW || type == STORAGE_BFLOAT16;
    return (ptrdiff_t)j->table->real_size * j->operands[operand].component_count >> is_half_size;
}

/* The work of one step of one panel, in the vectors of thresholds.h. */
static inline int get_step_cost(const job *j) {
    return (j->table->lane_count == 1 ? 8 : 1) * (j->is_complex ? 3 : 1);
}

static inline ptrdiff_t min_size(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t max_size(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
static inline ptrdiff_t abs_stride(ptrdiff_t stride) { return max_size(stride, -stride); }
static inline ptrdiff_t divide_up(ptrdiff_t a, ptrdiff_t b) { return (a + b - 1) / b; }
static inline int ceil_log2(ptrdiff_t n) { return 31 - __builtin_clz(2 * (unsigned)n - 1); }

static inline int get_first_operand(unsigned set) { return __builtin_ctz(set); }

#define FOR_EACH_IN_SET(index, set)                                                               \
    for (int rest_ = (int)(set), index; rest_ && (index = get_first_operand((unsigned)rest_), 1); \
         rest_ &= rest_ - 1)

/* Advances the pointers to position `index` of the dimensions, of which the first is fastest. */
static inline void advance_to_index(char **pointers, unsigned operands, const dimension *dims,
                                    int ndim, ptrdiff_t index) {
    for (int d = 0; d < ndim && index; d++) {
        ptrdiff_t position = index % dims[d].size;
        index /= dims[d].size;
        FOR_EACH_IN_SET(i, operands) pointers[i] += position * dims[d].strides[i];
    }
}
