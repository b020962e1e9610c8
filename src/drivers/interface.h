/* What the runtime sees of a compiled kernel. Nothing here depends on the target or the dtype.
 *
 * A *panel* is one vector's worth of rows, with one row in each lane. A *tile* is some steps of
 * some panels. The runtime calls a *pass* on one tile after another. */
#pragma once

#include "hmm/job.h"
#include "kernel_list.h"
#include "kernels/common/roles.h"
#include "runtime/thresholds.h"
#include "simd/compiler.h"

/* A kernel numbers its operands from 0. The runtime adds a mask and three arrays of aggregates:
 * AGGREGATES has one for each step, and PREFIX and SUFFIX have one for each row. */
enum { WHERE = MAX_KERNEL_OPERANDS, AGGREGATES, PREFIX, SUFFIX, MAX_OPERANDS };

/* A set of operands is a bit mask. */
#define OPERAND(index) (1u << (index))
enum { KERNEL_OPERANDS = OPERAND(WHERE) - 1 };

/* A call's status is a bit mask of these, and of the strategies that it used. */
enum {
    STATUS_INVALID = 1,
    STATUS_OVERFLOW = 2,
    STATUS_NO_MEMORY = 4,
    STATUS_INTERRUPTED = 8,
    STATUS_ABORTED = STATUS_NO_MEMORY | STATUS_INTERRUPTED,
    STATUS_GENERAL_FORMULA = 16, /* a kernel's fast formula failed somewhere */
    STATUS_BIT_COUNT = 5,
};

/* The vectors of one operand in a tile, with strides in bytes. The components are the real and
 * imaginary parts, or the fields of an aggregate. `data` is null if the operand is absent. */
typedef struct {
    char *data;
    ptrdiff_t panel_stride, step_stride, component_stride;
} tile_view;

/* How a tile's elements are arranged in its vectors. */
typedef enum {
    ROW_PER_LANE, /* a vector is one step of a panel */
    ROWWISE,      /* a vector is consecutive steps of a row; panel_stride leads to the next row */
    PACKED,       /* the steps of all the rows are consecutive, with no gap between rows */
} tile_layout;

/* A struct of vectors in a panel's state, and its associative operation. */
typedef struct {
    size_t offset;
    int field_count;
    void (*set_identity)(void *aggregate);
    void (*combine)(void *aggregate, const void *next);
} monoid;

typedef struct {
    tile_layout layout;
    int panel_count, step_count;
    int lane_count;       /* the rows in each panel; only a tile of one panel has unused lanes */
    ptrdiff_t step_index; /* of the tile's first step */
    tile_view operands[MAX_OPERANDS];
    tile_view prefetch_views[WHERE + 1]; /* memory that the next tile will probably need */
    tile_view saved_exps; /* if present, the reduce pass writes it and the output pass reads it */
    char *states;         /* state_size bytes a panel, kept between tiles and passes */
    size_t state_size;
    void *records;      /* of a scan gradient: for a batch of panels, and one more step */
    bool has_state;     /* false until a pass has written the states */
    bool is_row_end;    /* whether the tile has the last step */
    bool is_exclusive;  /* for a scan or its gradient */
    bool is_step_major; /* whether to read a few steps of all the panels at a time */
    bool is_streaming;  /* whether the output should bypass the cache */
    bool is_done;       /* a pass sets this to skip its remaining tiles */
    unsigned status;
    /* For the passes over aggregates: their monoid, and the operand that holds them. */
    const monoid *monoid;
    int aggregate_operand;
} tile;

typedef struct {
    void (*run)(tile *);
    unsigned reads, writes;
    bool is_per_row;  /* its operands have a value for each row, not for each step */
    unsigned layouts; /* a bit for each tile_layout that it supports besides ROW_PER_LANE */
    const monoid *monoid;
} pass;

typedef struct {
    const char *name;
    int role;
    double identity;
} operand_declaration;

/* The element types of arrays, for a kernel of a given precision. The narrow type is float16 for
 * float32 kernels, and float32 (input only) for float64 kernels, which also read int64. */
typedef enum {
    STORAGE_NATIVE,
    STORAGE_NARROW,
    STORAGE_BFLOAT16,
    STORAGE_BOOL,
    STORAGE_INT64
} storage;

typedef struct {
    int kind, operand_count;
    operand_declaration operands[MAX_KERNEL_OPERANDS];
    size_t state_size, record_size;
    /* The parts of the state. `row_state` is the result of `finalize`, and has no operation. */
    monoid aggregate, suffix, row_state, last_output;
    /* The passes. Those that a kind does not have are null. */
    pass reduce;        /* inputs -> aggregate */
    pass reduce_suffix; /* prefix, inputs -> suffix; also -> aggregate if there is no `reduce` */
    pass finalize;      /* aggregate, row inputs -> row_state, row outputs */
    pass compute_outputs;
    pass apply_lower_bound; /* outputs = max(outputs, last_output), for a nondecreasing scan */
    /* An elementwise kernel on a few strided elements, with none of the runtime's set-up. */
    unsigned (*run_short)(storage, int count, char *const *data, const ptrdiff_t *strides);
    int gpu_buffer_count; /* the values per element that a GPU keeps in shared memory */
    bool has_shifted_sum, reuses_exp_terms, is_memory_bound, is_sequential;
} kernel;

/* The panels of a scan gradient that are swept together. */
INLINE int get_sweep_batch(int step_count) {
    int count = SWEEP_BATCH_STEPS / (step_count + !step_count);
    return count < 1 ? 1 : count > MAX_SWEEP_PANELS ? MAX_SWEEP_PANELS : count;
}

/* A 3-D block of an array, and the vectors of a buffer that it is copied to or from. `inner` is the
 * direction, other than the lanes, in which the array is the more compact. */
typedef struct {
    char *array, *buffer;
    storage storage;
    int lane_count;
    ptrdiff_t lane_stride;
    struct copy_extent {
        int count;
        ptrdiff_t array_stride, buffer_stride;
    } inner, outer;
} copy_descriptor;

/* Real terms, each with the label of the bin that it is summed into. */
typedef struct {
    char *terms;
    const ptrdiff_t *labels;
    ptrdiff_t term_stride;
    storage storage;
    ptrdiff_t term_count, bin_count;
    int partition_count;
    void *bins;           /* of BIN_FIELD_COUNT reals each */
    ptrdiff_t bin_stride; /* the bins from one partition's to the next */
} scatter_reduction;

enum { BIN_FIELD_COUNT = 3 };

#define KERNEL_ID(name) KERNEL_##name,
typedef enum { FOR_EACH_KERNEL(KERNEL_ID, KERNEL_ID) KERNEL_COUNT } kernel_id;

/* Everything that is compiled for one target and precision. */
typedef struct {
    int lane_count;
    size_t real_size;
    void (*gather)(const copy_descriptor *);
    unsigned (*scatter)(const copy_descriptor *); /* returns STATUS_OVERFLOW or 0 */
    /* to = where ? from : otherwise, with `fill` in place of an absent `otherwise`. */
    void (*apply_mask)(const tile *, int panel_count, int step_count, tile_view to, tile_view from,
                       tile_view otherwise, double fill);
    /* The passes over aggregates, for any monoid. */
    void (*store_aggregates)(tile *), (*load_aggregates)(tile *), (*combine_aggregates)(tile *),
        (*scan_aggregates)(tile *);
    void (*scatter_reduce)(const scatter_reduction *, int partition_index);
    unsigned (*run_hmm)(const hmm_job *); /* returns a status */
    const kernel *real_kernels[KERNEL_COUNT], *complex_kernels[KERNEL_COUNT];
} dispatch_table;
