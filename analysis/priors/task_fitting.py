"""Maximum likelihood estimation of a finite task's prior, under each decision rule that the data do not reject."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import chdtri

from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.priors.counts import MIXING_TOLERANCE, build_categorical_estimate
from learnscape.analysis.priors.diagnostics import WARNING_ALPHA, MixingTime
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.intervals import (
    ALPHA,
    MAX_SHARE_INTERVAL_WIDTH,
    IntervalEstimate,
    compute_critical_value,
)
from learnscape.analysis.priors.likelihood import LearnerModel, PriorFit, TransitionLikelihood, compute_masses
from learnscape.analysis.priors.map_fitting import fit_map_prior
from learnscape.analysis.priors.result import PriorEstimate
from learnscape.analysis.priors.transition_counts import encode_hypotheses

__all__ = ["RuleComparison", "TaskAnalysis", "analyze_task", "compare_rules", "fit_sampling_prior"]

#: The difference in log-likelihood that rejects a rule or a prior: a likelihood ratio of about 20.
MIN_LOG_LIKELIHOOD_RATIO = 3

#: At this log-odds, a mass is effectively 0 or 1.
MAX_LOG_ODDS = 30.0
OPTIMIZER_TOLERANCE = 1e-13
FINITE_DIFFERENCE_STEP = 1e-5
#: The lower limit on the Hessian's eigenvalues, which keeps its inverse finite and positive definite.
MIN_CURVATURE = 1e-9
#: The search for an interval's limit starts at this multiple of the Wald half-width, which usually brackets it.
INITIAL_BRACKET_FACTOR = 1.2
ROOT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class TaskAnalysis:
    """The result of fitting a task's prior.

    Attributes:
        estimate: The estimate, without notes.
        learner_model: The model that was fitted.
        log_likelihood_ratio: The maximum log-likelihood for sampling minus that for MAP.
        assumed_rules: The rule that was specified, or else the rules that the comparison does not reject.
        is_model_rejected: Whether the goodness-of-fit test of each assumed rule is significant at `WARNING_ALPHA`.
        mixing_time: The mixing time of the fitted chain, or None if the estimate is undetermined.
    """

    estimate: PriorEstimate
    learner_model: LearnerModel
    log_likelihood_ratio: float
    assumed_rules: list[str]
    is_model_rejected: bool
    mixing_time: MixingTime | None


class RuleComparison(NamedTuple):
    """The fit of each rule, by its name, and a table of its `log_likelihood` and whether it is `rejected`."""

    fits: dict[str, PriorFit]
    table: pd.DataFrame

    @property
    def plausible_rules(self) -> list[str]:
        """The rules that are not rejected. There is at least one."""
        return list(self.table.index[~self.table["rejected"]])

    def combine_intervals(self, rules: list[str]) -> IntervalEstimate:
        """Return intervals that hold under each of `rules`, with the first one's estimates if they are narrow."""
        intervals = reduce(IntervalEstimate.widen_to, [self.fits[rule].masses for rule in rules])
        return intervals.discard_if_wider(MAX_SHARE_INTERVAL_WIDTH)


def analyze_task(history: History, model: LearnerModel, rule: str | None, rng: np.random.Generator) -> TaskAnalysis:
    """Fit the prior of `model` to `history`. If `rule` is None, the intervals hold under each plausible rule."""
    codes = encode_hypotheses(history, model.task)
    counts = history.count_transitions(codes, model.hypothesis_count)
    likelihood = TransitionLikelihood(model, counts, stride=history.stride)
    comparison = compare_rules(likelihood)
    assumed_rules = comparison.plausible_rules if rule is None else [rule]
    matrices = [model.compute_transition_matrix(comparison.fits[name].theta, name) for name in assumed_rules]
    is_model_rejected = all(likelihood.compute_goodness_of_fit(matrix, rng) <= WARNING_ALPHA for matrix in matrices)
    masses = comparison.combine_intervals(assumed_rules)
    if is_model_rejected and rule is None:
        masses = IntervalEstimate.create_undetermined(model.group_count)

    estimate = build_categorical_estimate(history, model.group_indices[codes], model.labels, masses)
    for name, fit in comparison.fits.items():
        estimate.table[f"{name}_low"] = fit.masses.low
        estimate.table[f"{name}_high"] = fit.masses.high
    estimate.rule = assumed_rules[0]
    estimate.rules = comparison.table
    mixing_time = None
    if estimate.determined:
        mixing_time = MixingTime(MarkovChain(matrices[0]).mixing_time(MIXING_TOLERANCE), history.median_chain_length)
        estimate.generations_to_forget = mixing_time.generations
        estimate.forgotten = mixing_time.is_reached
    log_likelihoods = comparison.table["log_likelihood"]
    log_likelihood_ratio = log_likelihoods["sample"] - log_likelihoods["map"]
    return TaskAnalysis(estimate, model, log_likelihood_ratio, assumed_rules, is_model_rejected, mixing_time)


def compare_rules(likelihood: TransitionLikelihood) -> RuleComparison:
    """Fit the prior under each rule, and reject a rule whose maximum of `likelihood` is decisively the lower."""
    # The better fit can gain up to χ²/2 by chance, with a degree of freedom for each free mass.
    chance_gain = chdtri(likelihood.model.group_count - 1, ALPHA) / 2
    max_deficit = max(MIN_LOG_LIKELIHOOD_RATIO, chance_gain)
    sampling_fit = fit_sampling_prior(likelihood)
    map_fit = fit_map_prior(likelihood, sampling_fit.theta, max_deficit)
    log_likelihoods = np.array(
        [
            likelihood.compute_sampling_log_likelihood(sampling_fit.theta),
            likelihood.compute_map_log_likelihood(map_fit.theta),
        ]
    )
    fits = {"sample": sampling_fit, "map": map_fit}
    columns = {"log_likelihood": log_likelihoods, "rejected": log_likelihoods < log_likelihoods.max() - max_deficit}
    return RuleComparison(fits, pd.DataFrame(columns, index=pd.Index(list(fits), name="rule")))


def fit_sampling_prior(likelihood: TransitionLikelihood) -> PriorFit:
    """Maximize the penalized `likelihood` for learners who sample, and compute likelihood-ratio intervals."""
    group_count = likelihood.model.group_count
    initial_theta = np.log(likelihood.model.sum_by_group(likelihood.learner_counts) + 1)
    optimum = minimize(
        likelihood.compute_objective_and_gradient,
        initial_theta - initial_theta.mean(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_LOG_ODDS, MAX_LOG_ODDS)] * group_count,
        tol=OPTIMIZER_TOLERANCE,
    )
    theta = optimum.x
    masses = compute_masses(theta)
    covariance = _estimate_covariance(likelihood, theta, optimum.jac)
    critical_value = compute_critical_value(group_count)

    def find_limit(direction: NDArray, standard_error: float) -> NDArray:
        """Return the masses at which the likelihood ratio along `direction` reaches the critical value."""

        def compute_excess_z_score(distance: float) -> float:
            increase = likelihood.compute_objective(theta + distance * direction) - optimum.fun
            return math.sqrt(2 * max(increase, 0)) - critical_value

        return compute_masses(theta + _find_root(compute_excess_z_score, critical_value * standard_error) * direction)

    limits = np.empty((2, group_count))
    for index, unit_vector in enumerate(np.eye(group_count)):
        other_masses = masses * (1 - unit_vector)
        log_odds_gradient = unit_vector - other_masses / other_masses.sum()
        variance = log_odds_gradient @ covariance @ log_odds_gradient
        # This direction raises the log-odds of one mass by 1, with the least loss in the quadratic approximation.
        direction = covariance @ log_odds_gradient / variance
        limits[0, index] = find_limit(-direction, math.sqrt(variance))[index]
        limits[1, index] = find_limit(direction, math.sqrt(variance))[index]

    low = np.minimum(limits.min(axis=0), masses)
    high = np.maximum(limits.max(axis=0), masses)
    return PriorFit(theta, IntervalEstimate(masses, low, high))


def _estimate_covariance(likelihood: TransitionLikelihood, theta: NDArray, gradient: NDArray) -> NDArray:
    """Invert the finite-difference Hessian of the objective at `theta`, where its gradient is `gradient`."""
    shifted_gradients = [
        likelihood.compute_objective_and_gradient(theta + FINITE_DIFFERENCE_STEP * unit_vector)[1]
        for unit_vector in np.eye(len(theta))
    ]
    hessian = (np.array(shifted_gradients) - gradient) / FINITE_DIFFERENCE_STEP
    # The objective is invariant to adding a constant to θ. Adding 1 to every entry gives that direction a curvature.
    eigenvalues, eigenvectors = np.linalg.eigh((hessian + hessian.T) / 2 + 1)
    return eigenvectors / np.maximum(eigenvalues, MIN_CURVATURE) @ eigenvectors.T


def _find_root(increasing_function: Callable[[float], float], initial_guess: float) -> float:
    """Return the positive root of `increasing_function`, or `MAX_LOG_ODDS` if there is none below that."""
    lower = 0.0
    upper = min(INITIAL_BRACKET_FACTOR * initial_guess, MAX_LOG_ODDS)
    while increasing_function(upper) < 0:
        if upper == MAX_LOG_ODDS:
            return upper
        lower = upper
        upper = min(2 * upper, MAX_LOG_ODDS)
    return brentq(increasing_function, lower, upper, rtol=ROOT_TOLERANCE)
