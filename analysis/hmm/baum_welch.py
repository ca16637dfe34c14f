"""Unsupervised estimation of a hidden Markov model by Baum–Welch (expectation–maximization), with random restarts."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.progress import report_progress
from learnscape.analysis.hmm.parameters import HmmParameters
from learnscape.analysis.hmm.recursions import WORKSPACE_ROW_COUNT, run_backward_pass, run_forward_pass
from learnscape.analysis.hmm.threads import map_in_threads
from learnscape.analysis.markov.sequences import PackedSequences

__all__ = ["TrainingHistory", "TrainingResult", "fit_with_restarts", "run_baum_welch"]

#: A restart stops at this tolerance or iteration count. Only the best restart is then run to convergence.
RESTART_TOLERANCE = 1e-6
MAX_RESTART_ITERATIONS = 100
#: On long data, the restarts use a subsample of at least this many symbols, and this many for each parameter.
MIN_SUBSAMPLE_LENGTH = 20_000
SUBSAMPLE_SYMBOLS_PER_PARAMETER = 100
#: The subsample consists of evenly spaced segments of this length.
SEGMENT_LENGTH = 250
#: After a restart on a subsample, its random start is mixed in with this weight. That makes the symbols and transitions
#: that the subsample lacks possible again.
RANDOM_START_WEIGHT = 0.001
#: A restart on a subsample ends with this many iterations on all data, which give its score.
SCORING_ITERATIONS = 2
#: The weight of self-transitions in every second restart. It suits data with persistent regimes, and the other
#: restarts suit data with a grammar.
SELF_TRANSITION_WEIGHT = 0.8
#: Multiplies the step size after each iteration that raises the log-likelihood.
OVERRELAXATION_FACTOR = 2
MAX_STEP_SIZE = 1000
#: Overrelaxation changes a probability by less than this factor, beyond the plain update.
MAX_EXTRAPOLATION_RATIO = 2
#: The axis along which each field of `HmmParameters` sums to 1.
_NORMALIZATION_AXES = (0, 1, 0)
_ITERATION_STAGE = "Baum–Welch iterations"


class TrainingHistory(NamedTuple):
    """The progress of Baum–Welch.

    Attributes:
        log_likelihoods: The log-likelihood of the data before each iteration.
        converged: Whether the tolerance was reached before the iteration limit.
    """

    log_likelihoods: list[float]
    converged: bool


class TrainingResult(NamedTuple):
    """The estimated `parameters`, and the `history` of the iterations."""

    parameters: HmmParameters
    history: TrainingHistory


def run_baum_welch(
    parameters: HmmParameters,
    sequences: PackedSequences,
    *,
    max_iterations: int,
    tolerance: float,
    overrelaxation_factor: float = 1,
) -> TrainingResult:
    """Repeatedly replace the parameters by their normalized expected counts.

    Args:
        parameters: The starting point.
        sequences: The symbol codes.
        max_iterations: The iteration limit.
        tolerance: The change in the log-likelihood per symbol below which the iteration has converged.
        overrelaxation_factor: Multiplies the step size after each step that raises the log-likelihood. A step that
            does not is replaced by the plain update. The default gives plain Baum–Welch.

    Raises:
        InputError: `sequences` has probability zero under `parameters`.

    References:
        Salakhutdinov and Roweis (2003), Adaptive overrelaxed bound optimization methods.
    """
    state_count = len(parameters.initial)
    lattice = np.empty((len(sequences.values), state_count))
    workspace = np.empty((WORKSPACE_ROW_COUNT, state_count))
    initial_indices = sequences.find_initial_indices()
    log_likelihoods: list[float] = []
    previous_log_likelihood = -math.inf
    candidate = parameters  # `parameters` is the last plain update, and `candidate` may be extrapolated from it
    step_size = 1.0
    has_converged = False
    while len(log_likelihoods) < max_iterations:
        report_progress(_ITERATION_STAGE, len(log_likelihoods), max_iterations)
        log_likelihood, impossible_index = run_forward_pass(
            *candidate, sequences.values, sequences.starts, lattice, workspace
        )
        has_changed = abs(log_likelihood - previous_log_likelihood) >= tolerance * len(sequences.values)
        has_improved = has_changed and log_likelihood > previous_log_likelihood
        if candidate is not parameters and not has_improved:
            candidate = parameters
            step_size = 1.0
            continue
        if impossible_index >= 0:
            raise InputError(
                f"The symbol at {sequences.format_location(impossible_index)} has probability 0 under the model, so "
                "Baum–Welch cannot start from it.",
                parameter="sequences",
            )
        parameters = _reestimate_parameters(candidate, sequences, initial_indices, lattice, workspace)
        log_likelihoods.append(log_likelihood)
        previous_log_likelihood = log_likelihood
        if not has_changed:
            has_converged = True
            break
        if step_size == 1:
            candidate = parameters
        else:
            extrapolate = partial(_extrapolate_probabilities, step_size=step_size)
            candidate = HmmParameters(*map(extrapolate, candidate, parameters, _NORMALIZATION_AXES))
        step_size = min(step_size * overrelaxation_factor, MAX_STEP_SIZE)
    report_progress(_ITERATION_STAGE, max_iterations, max_iterations)
    return TrainingResult(parameters, TrainingHistory(log_likelihoods, has_converged))


def _reestimate_parameters(
    parameters: HmmParameters,
    sequences: PackedSequences,
    initial_indices: NDArray,
    lattice: NDArray,
    workspace: NDArray,
) -> HmmParameters:
    """Return the normalized expected counts. `lattice` must hold the forward pass for `parameters`."""
    state_count = len(parameters.initial)
    transition_sums = np.zeros((2, state_count, state_count))
    emission_counts = np.zeros_like(parameters.likelihoods)
    transposed_transitions = parameters.transitions.T.copy()
    run_backward_pass(
        transposed_transitions,
        parameters.likelihoods,
        sequences.values,
        sequences.starts,
        lattice,
        workspace,
        transition_sums,
        emission_counts,
    )
    initial_counts = lattice[initial_indices].sum(axis=0)
    transition_counts = (transition_sums[0] * transposed_transitions + transition_sums[1]).T
    counts = (initial_counts, transition_counts, emission_counts)
    return HmmParameters(*map(_normalize_counts, counts, parameters, _NORMALIZATION_AXES))


def _extrapolate_probabilities(previous: NDArray, updated: NDArray, axis: int, *, step_size: float) -> NDArray:
    """Return the distributions that are `step_size` times as far from `previous` as `updated` is, in log space."""
    ratios = np.divide(updated, previous, out=np.ones_like(updated), where=previous > 0)
    ratios = ratios.clip(MAX_EXTRAPOLATION_RATIO ** (-1 / step_size), MAX_EXTRAPOLATION_RATIO ** (1 / step_size))
    return _normalize_counts(updated * ratios ** (step_size - 1), updated, axis)


def _normalize_counts(counts: NDArray, fallback: NDArray, axis: int) -> NDArray:
    """Normalize `counts` along `axis`. A state with no count gets its distribution in `fallback`."""
    totals = counts.sum(axis=axis, keepdims=True)
    return np.divide(counts, totals, out=fallback.copy(), where=totals > 0)


def fit_with_restarts(
    sequences: PackedSequences,
    state_count: int,
    *,
    restart_count: int,
    max_iterations: int,
    tolerance: float,
    rng: np.random.Generator,
) -> TrainingResult:
    """Run Baum–Welch briefly from `restart_count` random starts, and then run the best one to convergence.

    `sequences` holds symbol codes. The states of the result are sorted by the mean code of the symbols they emit.
    """
    symbol_counts = np.bincount(sequences.values)
    parameter_count = state_count * (state_count + len(symbol_counts))
    subsample_length = max(MIN_SUBSAMPLE_LENGTH, SUBSAMPLE_SYMBOLS_PER_PARAMETER * parameter_count)
    subsample = _select_subsample(sequences, subsample_length)

    restart_rngs = rng.spawn(restart_count)

    def run_restart(restart_index: int) -> TrainingResult:
        self_transition_weight = SELF_TRANSITION_WEIGHT if restart_index % 2 == 0 else 0.0
        random_start = _sample_parameters(
            state_count, symbol_counts, self_transition_weight, restart_rngs[restart_index]
        )
        result = run_baum_welch(
            random_start,
            subsample,
            max_iterations=min(max_iterations, MAX_RESTART_ITERATIONS),
            tolerance=max(tolerance, RESTART_TOLERANCE),
            overrelaxation_factor=OVERRELAXATION_FACTOR,
        )
        if subsample is sequences:
            return result
        return run_baum_welch(
            _mix_parameters(result.parameters, random_start, RANDOM_START_WEIGHT),
            sequences,
            max_iterations=min(max_iterations, SCORING_ITERATIONS),
            tolerance=tolerance,
        )

    with map_in_threads(run_restart, restart_count, stage="Random restarts", job_stage=_ITERATION_STAGE) as results:
        best_restart = max(results, key=lambda result: result.history.log_likelihoods[-1])
    restart_log_likelihoods = best_restart.history.log_likelihoods
    parameters, final_history = run_baum_welch(
        best_restart.parameters,
        sequences,
        max_iterations=max_iterations - len(restart_log_likelihoods),
        tolerance=tolerance,
        overrelaxation_factor=OVERRELAXATION_FACTOR,
    )
    history = TrainingHistory(restart_log_likelihoods + final_history.log_likelihoods, final_history.converged)
    return TrainingResult(_sort_states(parameters), history)


def _select_subsample(sequences: PackedSequences, length: int) -> PackedSequences:
    """Return segments with about `length` symbols in total, or `sequences` itself if it is not twice that long."""
    if len(sequences.values) < 2 * length:
        return sequences
    segment_starts = np.linspace(0, len(sequences.values) - SEGMENT_LENGTH, length // SEGMENT_LENGTH).astype(np.int64)
    indices = (segment_starts[:, None] + np.arange(SEGMENT_LENGTH)).ravel()
    is_start = np.isin(indices, sequences.starts) | (np.arange(len(indices)) % SEGMENT_LENGTH == 0)
    return PackedSequences(sequences.values[indices], np.append(np.flatnonzero(is_start), len(indices)))


def _sample_parameters(
    state_count: int, symbol_counts: NDArray, self_transition_weight: float, rng: np.random.Generator
) -> HmmParameters:
    random_transitions = rng.dirichlet(np.ones(state_count), state_count)
    emission_weights = symbol_counts[:, None] * rng.exponential(size=(len(symbol_counts), state_count))
    return HmmParameters(
        initial=np.full(state_count, 1 / state_count),
        transitions=self_transition_weight * np.eye(state_count) + (1 - self_transition_weight) * random_transitions,
        likelihoods=emission_weights / emission_weights.sum(axis=0),
    )


def _mix_parameters(first: HmmParameters, second: HmmParameters, second_weight: float) -> HmmParameters:
    mixtures = (
        (1 - second_weight) * first_array + second_weight * second_array
        for first_array, second_array in zip(first, second, strict=True)
    )
    return HmmParameters(*mixtures)


def _sort_states(parameters: HmmParameters) -> HmmParameters:
    initial, transitions, likelihoods = parameters
    mean_symbol_codes = np.arange(len(likelihoods)) @ likelihoods
    order = np.argsort(mean_symbol_codes, kind="stable")
    return HmmParameters(initial[order], transitions[np.ix_(order, order)], likelihoods[:, order])
