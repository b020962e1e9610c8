/* The optional features that a kernel may define as 1. A driver includes this after the kernel. */
#pragma once

/* Terms can be summed relative to their maximum, which the driver finds first. That is faster than
 * `accumulate`, since no step depends on the one before it. */
#ifndef HAS_SHIFTED_SUM
#define HAS_SHIFTED_SUM 0
#endif

/* The search for that maximum can carry other values of the largest term along. NaN is ignored. */
#ifndef HAS_CANDIDATE_FIELDS
typedef vec shift_candidate;
INLINE vec choose_candidate(vec candidate, vec max) { return maximum(candidate, max); }
#endif

/* Such a sum may omit the terms for which is_negligible holds. */
#ifndef SKIPS_NEGLIGIBLE_TERMS
#define SKIPS_NEGLIGIBLE_TERMS 0
#endif

/* A reduction has try_compute_outputs, a cheaper formula that may fail in some lanes. */
#ifndef HAS_FAST_OUTPUTS
#define HAS_FAST_OUTPUTS 0
#endif

/* That formula uses the exp_term of the shifted sum, so the driver may save it between passes. */
#ifndef REUSES_EXP_TERMS
#define REUSES_EXP_TERMS 0
#endif

/* A scan's first output is its first input, and its exact outputs never decrease. The CPU driver
 * makes the rounded ones do likewise. */
#ifndef IS_NONDECREASING
#define IS_NONDECREASING 0
#endif

/* A scan has advance_prefix, a cheaper `accumulate` that updates only what its outputs need. */
#ifndef HAS_ADVANCE_PREFIX
#define advance_prefix accumulate
#endif

/* The suffix aggregate of a scan gradient does not depend on the prefix, so one pass finds both. */
#ifndef HAS_INDEPENDENT_SUFFIX
#define HAS_INDEPENDENT_SUFFIX 0
#endif

/* The fast formula of a scan gradient is valid only if nothing in it overflows or underflows. */
#ifndef NEEDS_RANGE_CHECK
#define NEEDS_RANGE_CHECK 0
#endif

/* For a GPU, whose records are in shared memory: how many of a step_record's leading fields the
 * fast formula uses, and whether its step_backward reads the inputs, so that they cannot be
 * overwritten. */
#ifndef GPU_RECORD_FIELD_COUNT
#define GPU_RECORD_FIELD_COUNT FIELD_COUNT(step_record)
#endif
#ifndef BACKWARD_READS_INPUTS
#define BACKWARD_READS_INPUTS 1
#endif

#define FIELD_COUNT(type) ((int)(sizeof(type) / sizeof(vec)))

#define ADD_IF_INPUT(name, role, identity) +((role & STEP_INPUTS) != 0)
#define ADD_IF_OUTPUT(name, role, identity) +(role == STEP_OUTPUT)
enum { STEP_INPUT_COUNT = 0 OPERANDS(ADD_IF_INPUT), STEP_OUTPUT_COUNT = 0 OPERANDS(ADD_IF_OUTPUT) };

/* On a GPU the outputs replace the inputs in shared memory. A gradient also keeps its records. */
#if KERNEL_KIND == SCAN_GRADIENT
#define USED_BUFFER_COUNT                       \
    (BACKWARD_READS_INPUTS * STEP_INPUT_COUNT + \
     (GPU_RECORD_FIELD_COUNT + COMPLEX) / COMPONENT_COUNT)
#else
#define USED_BUFFER_COUNT STEP_OUTPUT_COUNT
#endif
#define GPU_BUFFER_COUNT \
    (USED_BUFFER_COUNT > STEP_INPUT_COUNT ? USED_BUFFER_COUNT : STEP_INPUT_COUNT)
