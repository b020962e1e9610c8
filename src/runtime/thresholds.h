/* Every tuning constant of the CPU code, each with its origin. "Measured" means the best of a few
 * candidates on the benchmark grid, on AMD Zen 3 or Zen 5. Work is counted in *vectors*: one unit
 * takes as long as a real exp of one vector. */
#pragma once

/* Hardware. */
enum {
    CACHE_LINE_BYTES = 64,
    CACHE_WAYS = 8,                 /* the least associativity of a current L1 or L2 cache */
    CONFLICT_STRIDE = 2048,         /* its multiples map to at most two sets of a 32 KB L1 cache */
    PREFETCHER_REACH_BYTES = 16384, /* measured: closer scratch areas slow each other's cores */
    /* Measured: a second pass over an operand of this size still finds it in a 32 MB L3 cache,
     * and three larger ones overflow that cache. */
    CACHED_OPERAND_BYTES = 11 << 20,
};

/* Accuracy. An uncompensated sum of this many terms errs by less than the bounds allow. */
enum { MAX_UNCOMPENSATED_TERMS = 128 };

/* The compensation of a gradient's sweep errs by under n^2 eps^2 / 8 over n steps, which for this n
 * is a third of float32's eps. */
enum { MAX_SWEEP_STEPS = 4608 };

/* Tiles. */
enum {
    MAX_TILE_PANELS = 64,  /* hides the set-up of an elementwise tile */
    TILE_VECTORS = 128,    /* keeps a tile's buffers in L1 */
    TALL_TILE_STEPS = 256, /* measured: for reductions, whose tiles also end in a `combine` */
    MIN_TILE_VECTORS = 16, /* take as long as setting up their tile */
    WIDE_TILE_PANELS = 8,  /* measured: for columns, enough adjacent lines for the prefetcher */
    WIDEST_TILE_PANELS = MAX_TILE_PANELS / 2, /* a tile may be widened to twice this */
    BUFFERED_COLUMN_STEPS = 32,               /* keeps the buffers of a wide tile in L1 */
    COLUMN_STEPS = 64,         /* measured: the lines that a reduction reads side by side */
    CONFLICT_OUTPUT_STEPS = 3, /* an input, an output and their prefetches fit in CACHE_WAYS */
    STEP_MAJOR_STEPS = 4,      /* one unrolled batch, which fits in CACHE_WAYS */
    SCAN_BLOCK_STEPS = 64,     /* keeps a scan's saved prefixes in L1 */
    SWEEP_BATCH_STEPS = 256,   /* keeps a gradient's records in L1 */
    LONG_SWEEP_PANELS = 2,     /* a whole cache line of columns */
    MAX_SWEEP_PANELS = 16,     /* estimated: enough short panels to hide one range check */
    MAX_PACKED_STEPS = 4,      /* the most columns that compilers deinterleave well */
    PACKED_TILE_PANELS = 256,  /* measured: packed products are too fast to hide a smaller tile */
    PACKED_PREFETCH_BYTES = 4096, /* measured */
    STACK_SCRATCH_BYTES = 32768,  /* spares small calls a malloc */
};

/* Rowwise tiles. */
enum {
    /* Measured: shorter rows are cheaper to transpose than to sum across the lanes. */
    MAX_TRANSPOSED_VECTORS = 24,
    MIN_ROWWISE_VECTORS =
        6, /* estimated: the same for each row, if they would not fill the lanes */
    LANE_COMBINE_STEPS = 16,        /* estimated: the same for a kernel with no shifted sum */
    ROWWISE_TILE_BYTES = 16384,     /* of one operand: the second pass finds the rows in L1 */
    MAX_BUFFERED_ROW_BYTES = 65536, /* keeps the buffers of one row in L2 */
    MAX_SAVED_ROW_BYTES = 2 << 20,  /* estimated: saving exps in the output pays up to this size */
    MIN_WHOLE_ROW_COUNT = 4,        /* fewer long rows are partitioned, to occupy the threads */
};

/* Partitions. */
enum {
    MIN_PARTITIONED_STEPS = 128,        /* measured: shorter rows do not repay the extra passes */
    MIN_COMPLEX_PARTITIONED_STEPS = 64, /* the same for the costlier complex reductions */
    PARTITION_TERMS = 32768,            /* about 20 microseconds: a task that is worth a thread */
    MIN_PARTITION_VECTORS = 1536,       /* measured: the least work that a second thread shortens */
    AMPLE_BLOCK_COUNT = 64,             /* row blocks, enough to balance any number of threads */
    STEPS_PER_FIELD = 16,               /* keeps the aggregates to a sixteenth of the input */
    MIN_CACHED_PARTITION_STEPS = 12,    /* measured: for small jobs, whose memory is no concern */
    MAX_PARTITION_COUNT = 1 << 18,  /* bounds the aggregates; more would occupy no more threads */
    SCAN_PARTITION_STEPS = 1024,    /* measured */
    GRADIENT_PARTITION_STEPS = 112, /* measured; an odd multiple of 16, as all such lengths are */
};

/* Threads. */
enum {
    GRAIN_SIZE = 1024,              /* vectors; fewer take hardly longer than handing them over */
    REDUCTION_GRAIN_SIZE = 3072,    /* one pass of a reduction takes a third as long per vector */
    MIN_TASK_VECTORS = 128,         /* hides the cost of taking a task */
    TASKS_PER_THREAD = 16,          /* measured: long tasks stream best, and these still balance */
    VECTORS_PER_WORKER = 4096,      /* some microseconds */
    MIN_VECTORS_TO_WAKE = 16384,    /* some tens of microseconds, which is what waking costs */
    SPIN_NANOSECONDS = 100000,      /* spans the gaps between the calls of a tight loop */
    MIN_TERMS_WITHOUT_GIL = 16384,  /* a smaller job ends before another thread could use the GIL */
    INTERRUPT_POLL_VECTORS = 32768, /* hides the cost of reading the clock */
    INTERRUPT_POLL_NANOSECONDS = 200000000, /* taking a contended GIL for 5 ms then costs 2.5% */
};

/* Short calls. */
enum { MAX_SHORT_CALL_ELEMENTS = 24 }; /* estimated: more repay the runtime's set-up */

/* Sequential scans: rows are scanned one by one if a vector has this many lanes for each. */
enum { MAX_SINGLE_LANE_RATIO = 2 };

/* Segments. */
enum {
    MIN_UNPACKED_TERMS = 512,       /* take as long to pack as a job takes to set up */
    PACKED_BLOCK_TERMS = 4096,      /* keeps a block of float32 in L1 */
    MIN_SEGMENT_TASK_TERMS = 32768, /* measured: fewer leave too few segments of each length */
    MAX_SEGMENT_TASK_STEPS = 65536, /* stay in L2, with enough segments of each common length */
    SEGMENT_COST_FACTOR = 3,        /* the work with packing, over that without */
    INITIAL_HASH_KEYS = 1024,       /* keeps the first hash table in L1 */
};

/* Unsorted labels. */
enum {
    SCATTER_BATCH_TERMS = 128,     /* far enough ahead for a prefetch of each bin */
    RARE_SHIFT_TERMS_PER_BIN = 64, /* with more terms, few of them change their bin's shift */
};

/* Hidden Markov models. */
enum {
    HMM_MAX_UNROLLED_STATES = 4, /* measured: 1.4 to 2.7 times as fast; each count adds code */
    HMM_MIN_PLAIN_STATES = 8,  /* measured: with fewer, the general Viterbi recursion is as fast */
    HMM_STRIP_GROUP_WIDTH = 4, /* independent sums, as many as a mul_add's latency in cycles */
    HMM_BLOCK_STEPS = 16,      /* estimated: hides a call, and keeps 64 states' exps in L1 */
    HMM_NORMALIZATION_STEPS = 8,  /* the low word then errs by less than the bound's 4 m eps */
    HMM_MAX_PATH_RATIO = 1 << 16, /* the log of a ratio is then rounded by about 4 eps */
    HMM_UNCOMPENSATED_STEPS = 32, /* a sum of this many counts errs by at most 16 eps */
    HMM_MUL_ADDS_PER_EXP = 8,     /* estimated: an exp takes about 8 cycles, and a mul_add 1 */
    HMM_POLL_STEPS = 64,          /* estimated: hides a call of poll_interrupt; a power of two */
};
