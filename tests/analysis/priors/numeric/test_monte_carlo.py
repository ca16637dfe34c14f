import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from learnscape.analysis.priors.numeric.monte_carlo import sample_posterior


def test_particles_follow_a_concentrated_beta_posterior():
    posterior = stats.beta([3000, 2, 1], [1000, 8, 1])
    particles = sample_posterior(lambda points: posterior.logpdf(points).sum(axis=1), 3, 4000, np.random.default_rng(1))
    standard_error = (0.25 / 1000) ** 0.5  # for an effective sample of a quarter of the particles
    for probability in (0.025, 0.5, 0.975):
        assert_allclose((particles < posterior.ppf(probability)).mean(axis=0), probability, atol=4 * standard_error)
