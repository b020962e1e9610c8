/* A thread's memory, which serves all its sequences of one job. Sizes are computed as doubles, so
 * that they cannot overflow. */
#pragma once

#include <stdlib.h>

#include "hmm/counts.h"
#include "hmm/recursion.h"

enum { RECURSION_ROW_COUNT = 9 }; /* three weight_rows */

typedef struct {
    transition_matrix forward_matrix, backward_matrix; /* they stay loaded between sequences */
    transition_counts counts;
    row_block block;
    vec *rows;
    vec *terms;    /* the rescaled matrix of WIDE_SUM */
    void *history; /* what the forward pass saves at each step */
    void *allocation;
} workspace;

/* Consecutive parts of a block of memory. If `start` is null, they are only measured. */
typedef struct {
    vec *start;
    double vector_count;
} arena;

static void *reserve_vectors(arena *a, double count) {
    vec *part = a->start ? a->start + (size_t)a->vector_count : NULL;
    a->vector_count += ceil(count);
    return part;
}

static void lay_out_workspace(workspace *w, const hmm_job *job, arena *a) {
    bool has_sums = job->operation != HMM_VITERBI;
    bool has_backward = job->operation == HMM_FORWARD_BACKWARD;
    double row_size = count_vectors(job->state_count);
    double matrix_size = job->step_count > 1 ? row_size * job->state_count : 0;
    reserve_vectors(a, (double)sizeof *w / sizeof(vec));
    w->rows = reserve_vectors(a, RECURSION_ROW_COUNT * row_size);
    w->block.logs = reserve_vectors(a, HMM_BLOCK_STEPS * row_size);
    w->block.exps = reserve_vectors(a, HMM_BLOCK_STEPS * row_size);
    for (int n = 0; n < 1 + has_backward; n++) {
        transition_matrix *m = n == 0 ? &w->forward_matrix : &w->backward_matrix;
        m->bands = reserve_vectors(a, row_size * sizeof(row_range) / sizeof(vec));
        m->logs = reserve_vectors(a, matrix_size);
        m->exps = reserve_vectors(a, has_sums * matrix_size);
    }
    w->counts.recent = reserve_vectors(a, has_backward * matrix_size);
    w->counts.totals = reserve_vectors(a, has_backward * 2 * matrix_size);
    w->terms = reserve_vectors(a, has_sums * matrix_size);
}

static size_t saturate_size(double size) { return (size_t)fmin(size, 0x1p62); }

/* Returns null if there is no memory. */
static workspace *create_workspace(const hmm_job *job) {
    arena measured = {0};
    lay_out_workspace(&(workspace){0}, job, &measured);
    double size = CACHE_LINE_BYTES + measured.vector_count * sizeof(vec) + PREFETCHER_REACH_BYTES;
    char *allocation = calloc(saturate_size(size), 1);
    if (!allocation)
        return NULL;
    workspace *w = (workspace *)(allocation + -(uintptr_t)allocation % CACHE_LINE_BYTES);
    lay_out_workspace(w, job, &(arena){(vec *)w, 0});
    w->allocation = allocation;
    return w;
}

/* A step saves K scores or backpointers for Viterbi, and three weight rows for WIDE_SUM. */
static bool try_allocate_history(workspace *w, const hmm_job *job) {
    double row_count = (double)job->step_count * (job->operation == HMM_VITERBI ? 1 : 3);
    if (!w->history)
        w->history = malloc(saturate_size((row_count * job->state_count + LANES) * sizeof(real)));
    return w->history;
}

static void destroy_workspace(workspace *w) {
    if (w)
        free(w->history), free(w->allocation);
}
