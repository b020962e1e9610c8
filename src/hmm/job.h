/* What the bindings see of the hidden Markov model driver. Nothing here depends on the target or
 * the dtype. */
#pragma once

#include <stddef.h>

typedef enum { HMM_LOG_LIKELIHOOD, HMM_FORWARD, HMM_FORWARD_BACKWARD, HMM_VITERBI } hmm_operation;

/* The operands, each with its shape for one sequence of T steps and K states. */
enum {
    HMM_EMISSION,   /* (T, K) */
    HMM_TRANSITION, /* (T - 1, K, K) */
    HMM_INITIAL,    /* (K) */
    HMM_FINAL,      /* (K) */
    HMM_LENGTH,     /* (), a ptrdiff_t */
    HMM_TOTAL,      /* (), the first output: the log likelihood, or that of the best path */
    HMM_MARGINALS,  /* (T, K): log_alpha or the posteriors */
    HMM_COUNTS,     /* (count_matrix_count, K, K) */
    HMM_PATH,       /* (T), of ptrdiff_t */
    HMM_OPERAND_COUNT
};

enum { HMM_MAX_BATCH_DIMENSIONS = 64 };

/* One sequence's part of an operand, with strides in bytes. A row has one element for each state,
 * and only a matrix has several rows in a step. An absent or broadcast axis has stride 0. */
typedef struct {
    char *data;
    ptrdiff_t step_stride, row_stride, state_stride;
} hmm_view;

typedef struct {
    hmm_operation operation;
    int state_count, batch_ndim;
    ptrdiff_t step_count;
    ptrdiff_t count_matrix_count; /* 1 to sum the counts over the steps, otherwise T - 1 */
    ptrdiff_t batch_shape[HMM_MAX_BATCH_DIMENSIONS];
    hmm_view views[HMM_OPERAND_COUNT]; /* of the first sequence */
    ptrdiff_t batch_strides[HMM_MAX_BATCH_DIMENSIONS][HMM_OPERAND_COUNT];
} hmm_job;
