"""Fit a stratified Cox proportional-hazards model by Newton's method, with standard errors.

With the subjects sorted by time, those at risk at an event are that subject and the later ones of
its stratum. So the denominators of the partial likelihood are one reverse scan with `groups`, and
the scan's two derivatives give the exact gradient and Hessian. Event times are assumed distinct.
"""

import numpy as np

import npy_logspace as ls

TRUE_COEFFICIENTS = np.array([0.8, -0.5, 0.0, 0.3, 1.2])


def simulate_subjects(subject_count, stratum_count):
    """Return the covariates, strata and event indicators, in order of time."""
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(subject_count, len(TRUE_COEFFICIENTS)))
    strata = rng.integers(stratum_count, size=subject_count)
    log_baseline_hazard = rng.normal(size=stratum_count)[strata]
    event_time = rng.exponential(np.exp(-covariates @ TRUE_COEFFICIENTS - log_baseline_hazard))
    censoring_time = rng.exponential(2.0, subject_count)
    order = np.argsort(np.minimum(event_time, censoring_time))
    return covariates[order], strata[order], (event_time <= censoring_time)[order]


def differentiate_likelihood(coefficients, covariates, strata, is_event):
    """Return the log partial likelihood, its gradient, and the negative of its Hessian."""
    log_hazard, options = covariates @ coefficients, {"reverse": True, "groups": strata}
    log_likelihood = is_event @ (log_hazard - ls.logcumsumexp(log_hazard, **options))
    # Each subject's share of the risk sets that contain it is its expected number of events.
    expected_events = ls.logcumsumexp_grad(log_hazard, is_event, **options)
    gradient = (is_event - expected_events) @ covariates
    # The information is the sum, over the events, of the covariance of the covariates at risk.
    means = ls.logcumsumexp_jvp(log_hazard[:, None], covariates, 0, **options)[is_event]
    information = (covariates.T * expected_events) @ covariates - means.T @ means
    return log_likelihood, gradient, information


def fit_model(covariates, strata, is_event):
    """Return the coefficients, their standard errors and the log partial likelihood."""
    coefficients = np.zeros(covariates.shape[1])
    for _ in range(50):
        log_likelihood, gradient, information = differentiate_likelihood(
            coefficients, covariates, strata, is_event
        )
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < 1e-10:
            return coefficients, np.sqrt(np.diag(np.linalg.inv(information))), log_likelihood
        coefficients += step
    raise RuntimeError("Newton's method did not converge in 50 steps")


if __name__ == "__main__":
    covariates, strata, is_event = simulate_subjects(100_000, 20_000)
    coefficients, standard_errors, log_likelihood = fit_model(covariates, strata, is_event)
    print(f"{len(strata):,} subjects, {is_event.sum():,} events")
    print(f"log partial likelihood {log_likelihood:.2f}")
    print("  true  fitted  standard error")
    for row in zip(TRUE_COEFFICIENTS, coefficients, standard_errors, strict=True):
        print("{:6.2f} {:7.3f} {:15.4f}".format(*row))
    assert (np.abs(coefficients - TRUE_COEFFICIENTS) < 4 * standard_errors).all()
