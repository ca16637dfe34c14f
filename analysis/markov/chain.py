"""Finite Markov chains.

A chain moves from state i to state j with probability P[i, j]. After t steps from the distribution μ, its distribution
is μPᵗ. A stationary distribution π = πP gives the long-run share of time in each state. There is one for each closed
class, and unless the class is periodic, μPᵗ converges to it at the rate of the second eigenvalue.
"""

import math
import warnings
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError, NoExactSolutionError
from learnscape.agents._base.notebook import format_html
from learnscape.agents._base.validation import Seed, check_integer, check_number, format_list
from learnscape.analysis.markov import defaults
from learnscape.analysis.markov.communicating_classes import ClassStructure, compute_period, find_communicating_classes
from learnscape.analysis.markov.convergence import compute_mixing_time, propagate_distribution
from learnscape.analysis.markov.gth import compute_stationary_distribution
from learnscape.analysis.markov.labels import (
    build_label_index,
    count_pairs,
    encode_labels,
    format_labels,
    look_up_codes,
    look_up_labels,
)
from learnscape.analysis.markov.sequences import pack_sequences
from learnscape.analysis.markov.simulation import build_simulation_tables, simulate_path
from learnscape.analysis.markov.spectrum import compute_second_eigenvalue
from learnscape.analysis.markov.validation import Start, build_start_distribution, check_transition_matrix
from learnscape.analysis.seeding import create_rng

__all__ = ["MAX_STATE_COUNT", "FittedChain", "MarkovChain", "NonUniqueStationaryError"]

#: The limit for a fitted chain, whose matrix is dense.
MAX_STATE_COUNT = 10_000
MAX_SIMULATION_LENGTH = 10**9
#: A smaller total variation distance is not distinguishable from rounding error.
MIN_MIXING_TOLERANCE = 1e-10


class NonUniqueStationaryError(NoExactSolutionError):
    """A chain has several closed classes, whose state labels are in `closed_classes`."""

    closed_classes: list[list]

    @classmethod
    def from_classes(cls, closed_classes: list[list]) -> "NonUniqueStationaryError":
        """Create an error that lists `closed_classes`."""
        class_list = format_list((f"{{{format_labels(states)}}}" for states in closed_classes), max_items=6)
        error = cls(
            f"The stationary distribution is not unique, because the chain has several closed classes: {class_list}.",
            remedy="`stationary_distributions` gives one for each.",
        )
        error.closed_classes = closed_classes
        return error


class MarkovChain:
    """A finite Markov chain with labeled states.

    Args:
        matrix: A square array, sparse matrix or DataFrame, in which each row is P(next state | state). The rows and
            columns of a DataFrame are matched by label. A row that sums to 1 up to rounding is rescaled.
        states: The state labels. By default they are the DataFrame's index, or 0, 1, 2, …
        matrix_name: The name of `matrix` in error messages, such as the file that it was read from.

    Attributes:
        matrix: The transition matrix, as a read-only array.

    Raises:
        InputError: `matrix` is not square and row-stochastic, or `states` is not one distinct label for each row.

    Examples:
        >>> chain = MarkovChain([[0.75, 0.25], [0.75, 0.25]], states=["red", "blue"])
        >>> chain.stationary.round(6).to_dict()
        {'red': 0.75, 'blue': 0.25}

    References:
        Grassmann, Taksar and Heyman (1985), Regenerative analysis and steady state distributions for Markov chains.
    """

    def __init__(
        self, matrix: ArrayLike | pd.DataFrame, states: Iterable | None = None, *, matrix_name: str = "matrix"
    ) -> None:
        self.matrix, self._state_index = check_transition_matrix(matrix_name, matrix, states)
        self.matrix.flags.writeable = False  # results are cached

    @staticmethod
    def fit(
        sequences: Iterable, *, states: Iterable | None = None, smoothing: float = defaults.SMOOTHING
    ) -> "FittedChain":
        """Estimate a new chain from the transition counts in observed sequences.

        Args:
            sequences: One sequence of state labels, or a list of sequences.
            states: All state labels, in order. By default they are the observed labels, in natural sort order.
            smoothing: A pseudocount for every transition. With 0, the estimate is the maximum-likelihood one, and a
                state that occurs only at the end of a sequence has an unknown row, which causes a warning.

        Returns:
            The estimated chain, with its `counts` and its `unknown` states.

        Raises:
            InputError: There is no transition, a label is missing or not in `states`, there are too many states, or
                `smoothing` is negative.

        Examples:
            >>> MarkovChain.fit(["a", "a", "b", "a"]).matrix.tolist()
            [[0.5, 0.5], [1.0, 0.0]]
        """
        packed = pack_sequences(sequences)
        if states is None:
            codes, state_index = encode_labels("state", packed.values)
        else:
            labels = list(states)
            state_index = build_label_index("state", labels, len(labels))
            codes = look_up_codes(packed.values, state_index)
        state_count = len(state_index)
        if state_count > MAX_STATE_COUNT:
            raise InputError(
                f"The sequences contain {state_count:,} distinct states, and the limit is {MAX_STATE_COUNT:,}.",
                parameter="sequences",
            )
        source_indices = packed.find_transition_indices()
        if not len(source_indices):
            raise InputError(
                "No sequence has more than one state, so there is no transition to count.", parameter="sequences"
            )
        counts = count_pairs(codes[source_indices], codes[source_indices + 1], (state_count, state_count))
        chain = FittedChain(counts, state_index, smoothing)
        if chain.unknown:
            warnings.warn(chain.unknown_rows_message, stacklevel=2)
        return chain

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {len(self.matrix)} states: {format_list(self.states, max_items=8)}>"

    def _repr_html_(self) -> str:
        return format_html("P(next state | state)", self.to_frame())

    @property
    def states(self) -> list:
        """The state labels, in the order of the matrix."""
        return self._state_index.tolist()

    def to_frame(self) -> pd.DataFrame:
        """Label the transition matrix.

        Returns:
            The matrix, with the current state in the index "from" and the next state in the columns "to".
        """
        return pd.DataFrame(self.matrix, self._state_index.rename("from"), self._state_index.rename("to"))

    @property
    def classes(self) -> list[list]:
        """The communicating classes: the maximal sets of states that can all reach each other."""
        return [self._state_index[indices].tolist() for indices in self._structure.classes]

    @property
    def closed_classes(self) -> list[list]:
        """The classes that no transition leaves. Every other state is transient."""
        return [self._state_index[indices].tolist() for indices in self._structure.closed_classes]

    @cached_property
    def period(self) -> int:
        """The least common multiple of the periods of the closed classes. It is 1 for an aperiodic chain."""
        periods = [compute_period(self._get_submatrix(indices) > 0) for indices in self._structure.closed_classes]
        return math.lcm(*periods)

    @property
    def stationary(self) -> pd.Series:
        """The stationary distribution: the long-run share of time in each state.

        Raises:
            NonUniqueStationaryError: The chain has several closed classes, so the shares depend on the start.
        """
        if len(self._structure.closed_classes) > 1:
            raise NonUniqueStationaryError.from_classes(self.closed_classes)
        return pd.Series(self._stationary_rows[0], self._state_index, name="share", copy=True)

    @property
    def stationary_distributions(self) -> pd.DataFrame:
        """The stationary distribution of each closed class, as rows. Any other is a mixture of these."""
        return pd.DataFrame(self._stationary_rows, columns=self._state_index, copy=True).rename_axis("class")

    @cached_property
    def second_eigenvalue(self) -> float:
        """The second largest modulus of an eigenvalue, to within 1e-6.

        It is the factor by which a step eventually reduces the start's influence. That can take many steps, which
        `mixing_time` counts.

        Raises:
            NoExactSolutionError: The eigenvalue is too ill-conditioned to compute to that accuracy.
        """
        return compute_second_eigenvalue(self.matrix) if self._has_unique_limit else 1.0

    def mixing_time(self, tolerance: float = defaults.MIXING_TOLERANCE) -> float:
        """Compute the number of steps after which the distribution is close to stationary, from every start.

        Args:
            tolerance: The largest accepted total variation distance from the stationary distribution.

        Returns:
            The least such number of steps. Above a million, six digits are correct. It is infinite if the chain is
            periodic or has several closed classes.

        Raises:
            InputError: `tolerance` is not between 1e-10 and 1.
        """
        tolerance = check_number("tolerance", tolerance, MIN_MIXING_TOLERANCE, 1)
        if not self._has_unique_limit:
            return math.inf
        return compute_mixing_time(self.matrix, self._stationary_rows[0], tolerance)

    def distribution(self, steps: int, start: Start) -> pd.Series:
        """Compute the distribution of the state after a number of steps.

        Args:
            steps: The number of steps, from 0.
            start: A state label, or a mapping from labels to probabilities.

        Returns:
            The probability of each state, indexed by label.

        Raises:
            InputError: `steps` is not a non-negative integer, or `start` is not a state or a distribution over states.
        """
        steps = check_integer("steps", steps, minimum=0)
        probabilities = propagate_distribution(self._resolve_start(start), self._get_complete_matrix(), steps)
        return pd.Series(probabilities, self._state_index, name="probability")

    def simulate(self, length: int, start: Start = None, seed: Seed = None) -> NDArray:
        """Sample a sequence of states.

        Args:
            length: The number of states, including the first.
            start: The first state's label, or a mapping from labels to probabilities. By default the first state is
                sampled from `stationary`.
            seed: An integer, or a generator to draw from.

        Returns:
            An array of `length` state labels.

        Raises:
            InputError: An argument is invalid, or `start` is omitted and the chain has several closed classes.

        Examples:
            >>> MarkovChain([[0, 1], [1, 0]], states=["red", "blue"]).simulate(3, start="blue").tolist()
            ['blue', 'red', 'blue']
        """
        length = check_integer("length", length, 1, MAX_SIMULATION_LENGTH)
        rng = create_rng(seed)
        path = np.empty(length, np.int64)
        cumulative_probabilities = self._resolve_start(start).cumsum()
        path[0] = cumulative_probabilities.searchsorted(rng.random() * cumulative_probabilities[-1], side="right")
        simulate_path(*self._simulation_tables, rng, path)
        return look_up_labels(path, self._state_index)

    def _resolve_start(self, start: Start) -> NDArray:
        if start is not None:
            return build_start_distribution(start, self._state_index)
        if len(self._structure.closed_classes) > 1:
            raise InputError(
                "The chain has several closed classes, so the result depends on the first state.",
                parameter="start",
                remedy="Set {start}.",
            )
        return self._stationary_rows[0]

    def _get_complete_matrix(self) -> NDArray:
        """Return the matrix for a computation that needs every row. `FittedChain` raises if a row is unknown."""
        return self.matrix

    def _get_submatrix(self, state_indices: NDArray) -> NDArray:
        if len(state_indices) == len(self.matrix):
            return self.matrix
        return self.matrix[np.ix_(state_indices, state_indices)]

    @cached_property
    def _structure(self) -> ClassStructure:
        return find_communicating_classes(self._get_complete_matrix() > 0)

    @property
    def _has_unique_limit(self) -> bool:
        return len(self._structure.closed_classes) == 1 and self.period == 1

    @cached_property
    def _stationary_rows(self) -> NDArray:
        closed_classes = self._structure.closed_classes
        rows = np.zeros((len(closed_classes), len(self.matrix)))
        for row, state_indices in zip(rows, closed_classes, strict=True):
            row[state_indices] = compute_stationary_distribution(self._get_submatrix(state_indices))
        return rows

    @cached_property
    def _simulation_tables(self) -> tuple[NDArray, NDArray]:
        return build_simulation_tables(self._get_complete_matrix())


class FittedChain(MarkovChain):
    """A chain estimated from transition counts, as returned by `MarkovChain.fit`.

    Args:
        counts: The number of transitions from each state (row) to each state (column).
        states: The state labels.
        smoothing: A pseudocount for every transition.

    Attributes:
        counts: The counts without smoothing, as a labeled DataFrame.
        unknown: The states with no outgoing count. Their rows of `matrix` are NaN, and if there are any, every
            computation that needs the whole matrix raises `InputError`.
    """

    def __init__(self, counts: NDArray, states: Iterable, smoothing: float = defaults.SMOOTHING) -> None:
        weights = counts + check_number("smoothing", smoothing, minimum=0)
        row_totals = weights.sum(axis=1, keepdims=True)
        self._state_index = build_label_index("state", states, len(counts))
        self.matrix = weights / np.where(row_totals > 0, row_totals, np.nan)
        self.matrix.flags.writeable = False
        self.counts = pd.DataFrame(counts, self._state_index.rename("from"), self._state_index.rename("to"))
        self.unknown = self._state_index[row_totals[:, 0] == 0].tolist()

    @property
    def unknown_rows_message(self) -> str:
        """A message that names the `unknown` states and the remedy."""
        return (
            f"No transition from {format_labels(self.unknown)} is in the data, so the transition matrix is incomplete "
            "and the stationary distribution is unknown. Add data, or set smoothing to a positive pseudocount."
        )

    def _get_complete_matrix(self) -> NDArray:
        if self.unknown:
            raise InputError(self.unknown_rows_message)
        return self.matrix
