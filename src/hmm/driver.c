/* Runs a batch of sequences on the thread pool. One thread computes the whole of a sequence, from
 * its input alone, so the results depend on neither the thread count nor the other sequences. */
#include "hmm/backward.h"
#include "hmm/forward.h"
#include "hmm/outputs.h"
#include "runtime/pool.h"

typedef struct {
    const hmm_job *job;
    ptrdiff_t sequence_count, sequences_per_task;
    atomic_uint status;
    workspace *workspaces[MAX_THREADS];
} sequence_batch;

INLINE bool try_passes(sequence *s, representation representation, int state_count) {
    if (!try_forward(s, representation, state_count))
        return false;
    bool needs_backward = representation != WIDE_MAX && s->job->operation == HMM_FORWARD_BACKWARD &&
                          s->has_path && !s->special_values;
    return !needs_backward || try_backward(s, representation, state_count);
}

INLINE bool try_unrolled_passes(sequence *s, representation representation) {
    static_assert(HMM_MAX_UNROLLED_STATES == 4, "each unrolled state count needs a case");
    switch (LANES > 1 ? s->job->state_count : 0) {
    case 2:
        return try_passes(s, representation, 2);
    case 3:
        return try_passes(s, representation, 3);
    case 4:
        return try_passes(s, representation, 4);
    default:
        return try_passes(s, representation, s->job->state_count);
    }
}

NOINLINE bool try_scaled_sum(sequence *s) { return try_unrolled_passes(s, SCALED_SUM); }
NOINLINE bool try_wide_sum(sequence *s) { return try_unrolled_passes(s, WIDE_SUM); }
NOINLINE bool try_wide_max(sequence *s) { return try_unrolled_passes(s, WIDE_MAX); }
NOINLINE bool try_plain_max(sequence *s) {
    int state_count = s->job->state_count;
    return state_count >= HMM_MIN_PLAIN_STATES && try_forward(s, PLAIN_MAX, state_count);
}

/* Runs the fast representation, and then the general one if necessary. Returns a status. */
static unsigned run_passes(sequence *s) {
    bool is_viterbi = s->job->operation == HMM_VITERBI;
    if (is_viterbi && !try_allocate_history(s->workspace, s->job))
        return STATUS_NO_MEMORY;
    if (is_viterbi ? try_plain_max(s) : try_scaled_sum(s))
        return 0;
    if (s->job->operation == HMM_FORWARD_BACKWARD && !try_allocate_history(s->workspace, s->job))
        return STATUS_NO_MEMORY;
    /* After an interruption of the first attempt, the second stops at its first poll. */
    bool is_complete = is_viterbi ? try_wide_max(s) : try_wide_sum(s);
    return is_complete ? STATUS_GENERAL_FORMULA : STATUS_INTERRUPTED;
}

static unsigned run_sequence(const hmm_job *job, workspace *w, ptrdiff_t sequence_index) {
    if (poll_interrupt(job->state_count + 1))
        return STATUS_INTERRUPTED;
    sequence s = {.job = job, .workspace = w};
    memcpy(s.views, job->views, sizeof s.views);
    for (int axis = job->batch_ndim - 1; axis >= 0; axis--) {
        ptrdiff_t index = sequence_index % job->batch_shape[axis];
        sequence_index /= job->batch_shape[axis];
        for (int n = 0; n < HMM_OPERAND_COUNT; n++) {
            if (s.views[n].data)
                s.views[n].data += index * job->batch_strides[axis][n];
        }
    }
    /* The lengths have been validated, but another thread may have written to them since. */
    ptrdiff_t length = *(const volatile ptrdiff_t *)s.views[HMM_LENGTH].data;
    s.length = length < 0 ? 0 : length < job->step_count ? length : job->step_count;
    unsigned status = s.length > 0 ? run_passes(&s) : 0;
    return status & STATUS_ABORTED ? status : status | complete_outputs(&s);
}

static void run_task(void *context, ptrdiff_t task_index, int worker_index) {
    sequence_batch *b = context;
    workspace **w = &b->workspaces[worker_index];
    unsigned status = b->status;
    if (!(status & STATUS_ABORTED) && !*w && !(*w = create_workspace(b->job)))
        status |= STATUS_NO_MEMORY;
    ptrdiff_t first = task_index * b->sequences_per_task, end = first + b->sequences_per_task;
    for (ptrdiff_t n = first; n < end && n < b->sequence_count && !(status & STATUS_ABORTED); n++)
        status |= run_sequence(b->job, *w, n);
    if (status & ~b->status)
        b->status |= status;
}

unsigned EXPORTED(run_hmm)(const hmm_job *job) {
    sequence_batch b = {.job = job, .sequence_count = 1};
    for (int axis = 0; axis < job->batch_ndim; axis++)
        b.sequence_count *= job->batch_shape[axis];
    /* Each vector of a step takes one exp, and a mul_add for each state. */
    double step_work =
        count_vectors(job->state_count) * (1 + (double)job->state_count / HMM_MUL_ADDS_PER_EXP);
    double sequence_work = 1 + step_work * (double)job->step_count;
    double work = fmin(sequence_work * (double)b.sequence_count, INT32_MAX);
    b.sequences_per_task = (ptrdiff_t)ceil(GRAIN_SIZE / sequence_work);
    ptrdiff_t task_count = (b.sequence_count + b.sequences_per_task - 1) / b.sequences_per_task;
    parallel_config config = choose_parallel_config(task_count, (ptrdiff_t)work);
    run_in_parallel(run_task, &b, config);
    for (int i = 0; i < config.worker_count; i++)
        destroy_workspace(b.workspaces[i]);
    return b.status;
}
