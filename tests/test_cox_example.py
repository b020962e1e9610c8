"""The example's Cox model agrees with a direct computation over explicit risk sets."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

optimize = pytest.importorskip("scipy.optimize")

SCRIPT = Path(__file__).parents[1] / "docs" / "examples" / "cox_model.py"


def test_coefficients_and_standard_errors_match_explicit_risk_sets():
    example = runpy.run_path(str(SCRIPT))
    covariates, strata, is_event = example["simulate_subjects"](400, 30)
    is_at_risk = np.triu(strata[:, None] == strata)[is_event]

    def compute_loss(coefficients):
        hazards = np.exp(covariates @ coefficients)
        return -np.log(hazards[is_event] / (is_at_risk @ hazards)).sum()

    def compute_gradient(coefficients):  # by the complex-step method
        return np.array([compute_loss(coefficients + 1e-20j * v).imag * 1e20 for v in np.eye(5)])

    expected = optimize.root(compute_gradient, np.zeros(5), tol=1e-12).x
    differences = [
        compute_gradient(expected + step) - compute_gradient(expected - step)
        for step in 1e-5 * np.eye(5)
    ]
    covariance = np.linalg.inv(np.array(differences) / 2e-5)

    coefficients, standard_errors, log_likelihood = example["fit_model"](
        covariates, strata, is_event
    )
    assert_allclose(coefficients, expected, atol=1e-9)
    assert_allclose(standard_errors, np.sqrt(np.diag(covariance)), rtol=1e-7)
    assert_allclose(log_likelihood, -compute_loss(expected), rtol=1e-12)
