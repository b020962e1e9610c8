/* The aggregate of logsumexp, softmax and logcumsumexp.
 *
 * A sum of exponentials is held as e^shift (1 + nonleading_sum). Keeping the leading 1 out of the
 * sum is what gives logsumexp([0, -45]) = log1p(e^-45) its full relative accuracy.
 *
 *   logsum_identity(), logsum_from_term(x), logsum_add(s, x), logsum_combine(a, b)
 *   logsum_get_value(s)             the logarithm of the sum
 *   logsum_get_relative(s)          the sum over e^shift
 *   logsum_get_log_relative(s)      its logarithm
 *   logsum_has_undefined_phase(s)   whether the value has a NaN phase that no NaN term explains
 *
 * Special values need no branch. Equal infinities are equal terms, so nonleading_sum counts them; a
 * term infinitely far below the shift adds zero; and a NaN stays in nonleading_sum.
 */
#pragma once

#include "math/compensated_sum.h"
#include "math/infinity_phase.h"
#include "math/shift.h"

#if COMPLEX
#include "math/logsum_complex.h"
#else
#include "math/logsum_real.h"
#endif

INLINE mask logsum_has_nan(logsum s) { return is_nan(s.shift) | has_nan(logsum_get_relative(s)); }
