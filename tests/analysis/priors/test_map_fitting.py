import numpy as np
import pytest

from learnscape.analysis import exact
from learnscape.analysis.priors.likelihood import LearnerModel, TransitionLikelihood
from learnscape.analysis.priors.map_fitting import fit_map_prior


@pytest.mark.parametrize("seed", range(3))
def test_ranges_match_a_dense_search(three_state_task, seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(30, exact(three_state_task, 2, "map").matrix)
    likelihood = TransitionLikelihood(LearnerModel(three_state_task, 2), counts)
    fit = fit_map_prior(likelihood, np.zeros(3), max_deficit=3)

    masses = rng.dirichlet(np.full(3, 0.5), 50_000)
    scores = likelihood.compute_map_log_likelihoods(np.log(masses))
    best_score = likelihood.compute_map_log_likelihood(fit.theta)
    plausible_masses = masses[scores > best_score - 3]
    assert best_score >= scores.max() - 1e-9
    assert (fit.masses.low <= plausible_masses).all()
    assert (plausible_masses <= fit.masses.high).all()
    assert np.ptp(plausible_masses, axis=0) == pytest.approx(fit.masses.high - fit.masses.low, abs=0.03)
