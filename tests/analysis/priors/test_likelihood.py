import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from learnscape.analysis import exact
from learnscape.analysis.priors.likelihood import LearnerModel, TransitionLikelihood

COUNTS = np.array([[50, 9, 0], [20, 30, 0], [0, 0, 0]])


@pytest.mark.parametrize("stride", [1, 3])
def test_log_likelihood_matches_the_exact_chain(three_state_task, stride):
    scale = 10**6  # makes the allowance for one recording error negligible
    likelihood = TransitionLikelihood(LearnerModel(three_state_task, 2), COUNTS * scale, stride=stride)
    theta = np.log(three_state_task.prior)
    log_likelihoods = {
        "sample": likelihood.compute_sampling_log_likelihood(theta),
        "map": likelihood.compute_map_log_likelihood(theta),
    }
    for rule, log_likelihood in log_likelihoods.items():
        matrix = np.linalg.matrix_power(exact(three_state_task, 2, rule).matrix, stride)
        assert log_likelihood / scale == pytest.approx((COUNTS * np.log(matrix + 1e-300)).sum())


@pytest.mark.parametrize("stride", [1, 3])
def test_gradient_matches_finite_differences(three_state_task, stride):
    likelihood = TransitionLikelihood(LearnerModel(three_state_task, 2), COUNTS, stride=stride)
    theta = np.log(three_state_task.prior)
    objective, gradient = likelihood.compute_objective_and_gradient(theta)
    assert objective == likelihood.compute_objective(theta)
    assert_allclose(gradient, approx_fprime(theta, likelihood.compute_objective), atol=1e-4)
