"""Train a hidden Markov model with Gaussian emissions by Baum-Welch, and decode its states.

The data are simulated sequences of different lengths, padded to one array. Each iteration is one
call of `hmm_forward_backward`, whose posteriors are 0 in the padding.
"""

import numpy as np

import npy_logspace as ls

SEQUENCE_COUNT, MAX_LENGTH = 200, 400
TRUE_INITIAL = np.array([0.6, 0.3, 0.1])
TRUE_TRANSITION = np.array([[0.95, 0.04, 0.01], [0.05, 0.90, 0.05], [0.02, 0.08, 0.90]])
TRUE_MEANS, TRUE_DEVIATIONS = np.array([-2.0, 0.0, 3.0]), np.array([1.0, 0.7, 1.5])

rng = np.random.default_rng(0)
lengths = rng.integers(50, MAX_LENGTH + 1, SEQUENCE_COUNT)
true_states = np.empty((SEQUENCE_COUNT, MAX_LENGTH), int)
for t in range(MAX_LENGTH):
    probabilities = TRUE_TRANSITION[true_states[:, t - 1]] if t else TRUE_INITIAL
    true_states[:, t] = rng.multinomial(1, probabilities, SEQUENCE_COUNT).argmax(1)
x = rng.normal(TRUE_MEANS[true_states], TRUE_DEVIATIONS[true_states])[..., None]


def compute_log_emission(means, deviations):
    return -0.5 * ((x - means) / deviations) ** 2 - np.log(deviations * np.sqrt(2 * np.pi))


log_initial, log_transition = np.log(np.full(3, 1 / 3)), np.log(np.full((3, 3), 1 / 3))
means, deviations = np.array([-1.0, 0.5, 1.0]), np.full(3, 2.0)
history = []
while len(history) < 2 or history[-1] - history[-2] > 1e-2:
    log_likelihood, posteriors, counts = ls.hmm_forward_backward(
        compute_log_emission(means, deviations), log_transition, log_initial, lengths=lengths
    )
    history.append(log_likelihood.sum())
    log_initial = np.log(posteriors[:, 0].mean(0))
    log_transition = ls.log_softmax(np.log(counts.sum(0)), axis=1)
    weights = posteriors / posteriors.sum((0, 1))
    means = (weights * x).sum((0, 1))
    deviations = np.sqrt((weights * (x - means) ** 2).sum((0, 1)))

_, states = ls.hmm_viterbi(
    compute_log_emission(means, deviations), log_transition, log_initial, lengths=lengths
)
accuracy = (states == true_states).sum() / lengths.sum()  # the padding's states are -1

np.set_printoptions(precision=3, suppress=True)
print(f"{lengths.sum():,} steps, {len(history)} iterations, log likelihood {history[-1]:,.1f}")
print("means", means, "and deviations", deviations)
print("transition probabilities", np.exp(log_transition), sep="\n")
print(f"Viterbi recovers {accuracy:.1%} of the states")

assert (np.diff(history) > 0).all()  # as expectation-maximization guarantees
np.testing.assert_allclose(np.exp(log_transition), TRUE_TRANSITION, atol=0.015)
np.testing.assert_allclose([means, deviations], [TRUE_MEANS, TRUE_DEVIATIONS], atol=0.06)
assert accuracy > 0.95
