"""Exact chains of learners whose hypotheses are continuous."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import solve_discrete_lyapunov
from scipy.special import gammaln

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents._base.notebook import format_html
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.data_sets import enumerate_data_sets
from learnscape.agents.tasks.gaussian import GaussianTask
from learnscape.agents.tasks.proportions import ProportionTask
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.theory.transitions import compute_multinomial_pmf

__all__ = ["CountChain", "LinearChain"]

MAX_STATE_COUNT = 2000
#: The equations of a linear chain amplify rounding errors by about this factor, at most.
MAX_ERROR_AMPLIFICATION = 1e7


class LinearChain:
    """The chain of a Gaussian `task` under a `bottleneck` and a `rule`: w′ = offset + matrix · w + Gaussian noise."""

    def __init__(self, task: GaussianTask, bottleneck: int, rule: Rule) -> None:
        offset, gain, cholesky_factor = task.compute_update_coefficients(bottleneck, rule)
        self.matrix = gain @ task.design
        #: The factors by which one generation shrinks the influence of the start, in descending order.
        self.eigenvalues = np.sort(np.abs(np.linalg.eigvals(self.matrix)))[::-1]
        #: The second eigenvalue of the Markov chain, whose first is 1.
        self.second_eigenvalue = float(self.eigenvalues[0])
        singular_values = np.linalg.svd(np.eye(len(offset)) - self.matrix, compute_uv=False)
        if max(singular_values[0], 1) > MAX_ERROR_AMPLIFICATION * singular_values[-1]:
            raise NoExactSolutionError("This chain converges too slowly for its moments to be computed accurately.")
        noise_covariance = gain @ gain.T * task.noise**2 / bottleneck + cholesky_factor @ cholesky_factor.T
        self.covariance = solve_discrete_lyapunov(self.matrix, noise_covariance)
        mean = np.linalg.solve(np.eye(len(offset)) - self.matrix, offset)
        #: The long-run mean and standard deviation of each feature.
        self.moments = self.stationary = _build_moments_table(task.features, mean, self.covariance.diagonal())

    def _repr_html_(self) -> str:
        return format_html(self.moments)


class CountChain(MarkovChain):
    """The chain of a `ProportionTask`, whose states are the counts among `bottleneck` utterances.

    With two variants a state is the count of the first. Each learner has one of `tasks`, sampled by `weights`, and
    follows `rule`.
    """

    def __init__(self, tasks: Sequence[ProportionTask], weights: NDArray, bottleneck: int, rule: Rule) -> None:
        variant_count = len(tasks[0].alpha)
        self._features = tasks[0].features
        self._weights = weights
        if math.comb(bottleneck + variant_count - 1, variant_count - 1) > MAX_STATE_COUNT:
            raise NoExactSolutionError(
                f"The utterances have more than {MAX_STATE_COUNT:,} possible count vectors.", remedy="Simulate instead."
            )
        data_sets = next(enumerate_data_sets(variant_count, bottleneck, MAX_STATE_COUNT))
        counts = data_sets.toarray()
        matrix = np.zeros((len(counts), len(counts)))
        self._posterior_moments = []
        for task, weight in zip(tasks, weights, strict=True):
            task.check_rule(rule)
            if math.isfinite(rule.exponent):
                alpha = rule.exponent * (task.alpha + counts - 1) + 1
                total = alpha.sum(axis=1, keepdims=True)
                mean = alpha / total
                variance = alpha * (total - alpha) / total**2 / (total + 1)
                matrix += weight * _compute_dirichlet_multinomial_pmf(alpha, counts)
            else:
                point_estimate = task.alpha + counts if rule.mean else np.maximum(task.alpha + counts - 1, 0)
                mean = point_estimate / point_estimate.sum(axis=1, keepdims=True)
                variance = np.zeros_like(point_estimate)
                matrix += weight * compute_multinomial_pmf(data_sets, mean).T
            self._posterior_moments.append((mean, variance + mean**2))
        count_vectors = counts.astype(int).tolist()
        super().__init__(matrix, [row[0] if variant_count == 2 else tuple(row) for row in count_vectors])

    @property
    def moments(self) -> pd.DataFrame:
        """The long-run `mean` and `spread` (standard deviation) of each proportion."""
        return self._compute_mixture_moments(self._weights)

    @property
    def moments_by_task(self) -> list[pd.DataFrame]:
        """The long-run moments among the learners of each task."""
        return [self._compute_mixture_moments(weights) for weights in np.eye(len(self._weights))]

    def _compute_mixture_moments(self, weights: NDArray) -> pd.DataFrame:
        mean, second_moment = np.einsum(
            "k,kmsv,s->mv", weights, np.array(self._posterior_moments), self.stationary.to_numpy()
        )
        return _build_moments_table(self._features, mean, second_moment - mean**2)


def _compute_dirichlet_multinomial_pmf(alpha: NDArray, counts: NDArray) -> NDArray:
    """Compute P(each row of `counts` | each row of `alpha`)."""
    log_weights = np.zeros((len(alpha), len(counts)))
    for variant_alpha, count in zip(alpha.T, counts.T, strict=True):
        log_weights += gammaln(np.add.outer(variant_alpha, count)) - gammaln(count + 1)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _build_moments_table(features: Sequence[str], mean: NDArray, variance: NDArray) -> pd.DataFrame:
    columns = {"mean": mean[: len(features)], "spread": np.sqrt(np.maximum(variance[: len(features)], 0))}
    return pd.DataFrame(columns, pd.Index(features, name="feature"))
