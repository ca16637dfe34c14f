"""Hidden Markov models with finitely many symbols.

The hidden states x₁, x₂, … follow a Markov chain, and each emits one observed symbol y:

    P(x, y) = initial[x₁] · ∏ₜ transitions[xₜ, xₜ₊₁] · ∏ₜ emissions[xₜ, yₜ].
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import format_html
from learnscape.agents._base.probabilities import build_alias_tables, check_probabilities
from learnscape.agents._base.validation import Seed, check_integer, check_number, format_list
from learnscape.analysis.hmm import defaults
from learnscape.analysis.hmm.baum_welch import TrainingHistory, fit_with_restarts, run_baum_welch
from learnscape.analysis.hmm.parameters import MAX_STATE_COUNT, HmmParameters, build_likelihoods, check_array_size
from learnscape.analysis.hmm.recursions import WORKSPACE_ROW_COUNT, run_backward_pass, run_forward_pass, run_viterbi
from learnscape.analysis.hmm.supervised import estimate_from_counts
from learnscape.analysis.hmm.unknown_words import OpenVocabulary
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.markov.labels import (
    build_label_index,
    encode_labels,
    factorize_labels,
    look_up_codes,
    look_up_labels,
)
from learnscape.analysis.markov.sequences import PackedSequences, pack_sequences
from learnscape.analysis.seeding import create_rng

__all__ = ["HiddenMarkovModel"]

MAX_RESTART_COUNT = 10_000


class HiddenMarkovModel:
    """A hidden Markov model with labeled states and symbols.

    Args:
        initial: P(first state). A Series that is indexed by the states is matched by label.
        transitions: A square matrix in which each row is P(next state | state), as for `MarkovChain`.
        emissions: A matrix in which each row is P(symbol | state). A DataFrame's rows are matched like `initial`.
        states: The state labels. By default they are the index of `transitions`, or 0, 1, 2, …
        symbols: The symbol labels. By default they are the columns of `emissions`, or 0, 1, 2, …
        unseen: For each word form, the probability that each state emits a word of that form that is not in `symbols`.
            `emissions` divides the remaining probability. `from_labelled` estimates it. Without it, an unknown symbol
            is an error.

    Attributes:
        initial, transitions, emissions: The probabilities, as read-only arrays.
        states, symbols: The labels, as lists.
        unseen: An array for each word form. It is empty if the model accepts no unknown symbol.
        chain: The `MarkovChain` of the hidden states.
        training: The `log_likelihoods` of the iterations and whether they `converged`, for a model that `fit` or
            `refine` returned. Otherwise None.

    Raises:
        InputError: A row is not a probability distribution, or the shapes and the labels do not agree.

    Examples:
        >>> hmm = HiddenMarkovModel([1, 0], [[0.5, 0.5], [0, 1]], [[0.9, 0.1], [0.1, 0.9]], states="AB", symbols="ab")
        >>> hmm.viterbi("aabb").tolist()
        ['A', 'A', 'B', 'B']

    References:
        Rabiner (1989), A tutorial on hidden Markov models and selected applications in speech recognition.
    """

    training: TrainingHistory | None = None

    def __init__(
        self,
        initial: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike,
        states: Iterable | None = None,
        symbols: Iterable | None = None,
        *,
        unseen: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.chain = MarkovChain(transitions, states, matrix_name="transitions")
        self.transitions = self.chain.matrix
        self.states = self.chain.states
        state_count = len(self.states)
        self._state_index = build_label_index("state", self.states, state_count)

        if isinstance(emissions, pd.DataFrame) and symbols is None:
            symbols = emissions.columns
        self.initial = check_probabilities("initial", self._align_rows(initial), description="It is P(first state).")
        self.emissions = check_probabilities(
            "emissions", self._align_rows(emissions), self.states, "Each row is P(symbol | state)."
        )
        if self.initial.shape != (state_count,) or self.emissions.shape[:-1] != (state_count,):
            raise InputError(
                f"There are {state_count} states, so initial must have {state_count} entries and emissions "
                f"{state_count} rows. Their shapes are {self.initial.shape} and {self.emissions.shape}."
            )
        self._symbol_index = build_label_index("symbol", symbols, self.emissions.shape[1])
        self.symbols = self._symbol_index.tolist()

        try:
            self.unseen = {form: np.array(row, dtype=float) for form, row in (unseen or {}).items()}
        except ValueError:
            raise InputError("unseen must map each form to a list of numbers.", parameter="unseen") from None
        likelihoods = build_likelihoods(self.emissions, self.unseen)
        self._parameters = HmmParameters(self.initial.copy(), self.transitions.copy(), likelihoods)
        # The kernels use the copies in `_parameters`, so a change to these arrays would have no effect.
        self.initial.flags.writeable = False
        self.emissions.flags.writeable = False

    @classmethod
    def from_labelled(cls, symbols: Iterable, states: Iterable, *, smoothing: float = defaults.SMOOTHING) -> Self:
        """Estimate a model by counting, from sequences in which the state of each symbol is known.

        Args:
            symbols: One sequence of symbols, or a list of sequences.
            states: The state of each symbol, in the same shape.
            smoothing: A pseudocount for each initial state, transition and symbol. A symbol's pseudocount is divided
                among the states according to its shape and suffix, which also determine the probabilities of an
                unknown symbol. With 0 the estimates are relative frequencies, and an unknown symbol is an error.

        Returns:
            A new model, with its states and symbols in natural sort order.

        Raises:
            InputError: The shapes differ, a label is missing, `smoothing` is negative, or the model is too large.

        Examples:
            >>> HiddenMarkovModel.from_labelled(symbols="abbb", states="XXYY", smoothing=0).emissions.tolist()
            [[0.5, 0.5], [0.0, 1.0]]

        References:
            Brants (2000), TnT: a statistical part-of-speech tagger.
        """
        estimate = estimate_from_counts(pack_sequences(symbols), pack_sequences(states), smoothing)
        return cls(**estimate._asdict())

    @classmethod
    def fit(
        cls,
        sequences: Iterable,
        states: int = defaults.STATE_COUNT,
        *,
        restarts: int = defaults.RESTART_COUNT,
        iterations: int = defaults.MAX_ITERATIONS,
        tolerance: float = defaults.TOLERANCE,
        seed: Seed = None,
    ) -> Self:
        """Return a new model fitted to symbols alone; this is a class method, and changes no existing model.

        It runs Baum–Welch from random starts and keeps the most likely result, which may be a local optimum. To start
        from an existing model, use `refine`.

        Args:
            sequences: One sequence of symbols, or a list of sequences.
            states: The number of hidden states.
            restarts: The number of random starts.
            iterations: The iteration limit.
            tolerance: The change in the log-likelihood per symbol below which the iteration has converged.
            seed: An integer, or a generator to draw from.

        Returns:
            A model with `training` set. Its states are numbered in the order of the symbols that they emit, so two
            fits that find the same optimum number them identically.

        Raises:
            InputError: An argument is out of range, a symbol is missing, or states × symbols exceeds the limit.

        Examples:
            >>> HiddenMarkovModel.fit("ab" * 20, states=2, seed=1).viterbi("abab").tolist()
            [0, 1, 0, 1]
        """
        packed = pack_sequences(sequences)
        state_count = check_integer("states", states, 1, MAX_STATE_COUNT)
        codes, symbol_index = encode_labels("symbol", packed.values)
        check_array_size(state_count, len(codes))
        parameters, history = fit_with_restarts(
            packed.replace_values(codes),
            state_count,
            restart_count=check_integer("restarts", restarts, 1, MAX_RESTART_COUNT),
            max_iterations=check_integer("iterations", iterations),
            tolerance=check_number("tolerance", tolerance, minimum=0),
            rng=create_rng(seed),
        )
        model = cls(parameters.initial, parameters.transitions, parameters.likelihoods.T, symbols=symbol_index)
        model.training = history
        return model

    def refine(
        self, sequences: Iterable, *, iterations: int = defaults.MAX_ITERATIONS, tolerance: float = defaults.TOLERANCE
    ) -> Self:
        """Return a new model fitted by plain Baum–Welch, starting from this one. A probability of zero stays zero.

        Args:
            sequences: One sequence of symbols, or a list of sequences.
            iterations: The iteration limit.
            tolerance: The change in the log-likelihood per symbol below which the iteration has converged.

        Returns:
            A model with the same labels, and with `training` set.

        Raises:
            InputError: An argument is out of range, or a symbol is unknown or has probability zero.
        """
        iterations = check_integer("iterations", iterations)
        tolerance = check_number("tolerance", tolerance, minimum=0)
        encoded = self._encode_symbols(pack_sequences(sequences))
        parameters, history = run_baum_welch(self._parameters, encoded, max_iterations=iterations, tolerance=tolerance)
        symbol_rows, form_rows = np.split(parameters.likelihoods, [len(self.symbols)])
        # A state that emitted only unknown symbols keeps its distribution over the known ones.
        symbol_rows = np.where(symbol_rows.any(axis=0), symbol_rows, self.emissions.T)
        emissions = (symbol_rows / symbol_rows.sum(axis=0)).T
        unseen = dict(zip(self.unseen, form_rows, strict=True))
        model = type(self)(
            parameters.initial, parameters.transitions, emissions, self.states, self.symbols, unseen=unseen
        )
        model.training = history
        return model

    def __repr__(self) -> str:
        state_list = format_list(self.states, max_items=8)
        return f"<HiddenMarkovModel of {len(self.symbols)} symbols on the states {state_list}>"

    def _repr_html_(self) -> str:
        return format_html(
            "P(first state)",
            pd.DataFrame([self.initial], index=["initial"], columns=self.states),
            "P(next state | state)",
            pd.DataFrame(self.transitions, index=self.states, columns=self.states),
            "P(symbol | state)",
            pd.DataFrame(self.emissions, index=self.states, columns=self.symbols),
        )

    def sample(self, length: int, seed: Seed = None) -> tuple[NDArray, NDArray]:
        """Sample a sequence from the model.

        Args:
            length: The number of symbols.
            seed: An integer, or a generator to draw from.

        Returns:
            An array of symbols, all from `symbols`, and an array of the states that emitted them.

        Raises:
            InputError: `length` is not a positive integer, or `seed` is invalid.
        """
        rng = create_rng(seed)
        states = self.chain.simulate(length, dict(zip(self.states, self.initial, strict=True)), rng)
        state_codes = look_up_codes(states, self._state_index)
        thresholds, aliases = build_alias_tables(self.emissions)
        columns = rng.integers(len(self.symbols), size=len(state_codes))
        is_below_threshold = rng.random(len(state_codes)) < thresholds[state_codes, columns]
        symbol_codes = np.where(is_below_threshold, columns, aliases[state_codes, columns])
        return look_up_labels(symbol_codes, self._symbol_index), states

    def log_likelihood(self, sequence: Iterable) -> float:
        """Compute the natural logarithm of the probability of the symbols.

        Args:
            sequence: One sequence of symbols, or a list of independent sequences.

        Returns:
            The total log-likelihood, which is −inf if the model cannot emit the symbols.

        Raises:
            InputError: A symbol is unknown, or states × symbols exceeds the limit.
        """
        _, log_likelihood, _ = self._compute_forward_lattice(self._encode_symbols(pack_sequences(sequence)))
        return log_likelihood

    def viterbi(self, sequence: Iterable) -> NDArray | list[NDArray]:
        """Find the most probable path of states.

        Args:
            sequence: One sequence of symbols, or a list of sequences.

        Returns:
            An array of state labels, or a list with an array for each sequence. Of equally probable paths, it is the
            one with the earlier state at the last position where they differ.

        Raises:
            InputError: A symbol is unknown or has probability zero, or states × symbols exceeds the limit.
        """
        packed = pack_sequences(sequence)
        encoded = self._encode_symbols(packed)
        path = np.empty(len(packed.values), np.int64)
        lattice = np.empty((len(path), len(self.states)))
        impossible_index = run_viterbi(*self._log_parameters, encoded.values, encoded.starts, lattice, path)
        if impossible_index >= 0:
            raise _build_impossible_symbol_error(packed, impossible_index)
        return packed.unpack_results(look_up_labels(path, self._state_index))

    def posteriors(self, sequence: Iterable) -> NDArray | list[NDArray]:
        """Compute P(state | the whole sequence) at each position, by the forward–backward algorithm.

        Choosing the most probable state of each row minimizes the expected number of errors, but those states may form
        an impossible path. `viterbi` always returns a possible one.

        Args:
            sequence: One sequence of symbols, or a list of sequences.

        Returns:
            An array with a row for each symbol and a column for each state, or a list with an array for each sequence.

        Raises:
            InputError: A symbol is unknown or has probability zero, or states × symbols exceeds the limit.
        """
        packed = pack_sequences(sequence)
        encoded = self._encode_symbols(packed)
        lattice, _, impossible_index = self._compute_forward_lattice(encoded)
        if impossible_index >= 0:
            raise _build_impossible_symbol_error(packed, impossible_index)
        state_count = len(self.states)
        workspace = np.empty((WORKSPACE_ROW_COUNT, state_count))
        unused_transition_sums = np.zeros((2, state_count, state_count))
        empty_emission_counts = np.empty((0, state_count))
        run_backward_pass(
            self.transitions.T.copy(),
            self._parameters.likelihoods,
            encoded.values,
            encoded.starts,
            lattice,
            workspace,
            unused_transition_sums,
            empty_emission_counts,
        )
        return packed.unpack_results(lattice)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, without `training`.

        Args:
            path: The file to create or replace.

        Raises:
            InputError: A label is not a string or a number.
            OSError: The file cannot be written.
        """
        from learnscape.analysis.hmm.serialization import HmmDocument

        document = HmmDocument.from_arguments(
            states=self.states,
            symbols=self.symbols,
            initial=self.initial.tolist(),
            transitions=self.transitions.tolist(),
            emissions=self.emissions.tolist(),
            unseen={form: row.tolist() for form, row in self.unseen.items()} or None,
        )
        document.write_json(Path(path))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved model.

        Args:
            path: A file that `save` wrote.

        Returns:
            The model in the file.

        Raises:
            InputError: The file is not a valid model, or has a newer format.
            OSError: The file cannot be read.
        """
        from learnscape.analysis.hmm.serialization import open_hmm_document

        with open_hmm_document(Path(path)) as document:
            return cls(**document.get_arguments())

    def _align_rows(self, table: ArrayLike) -> ArrayLike:
        """Return `table` with its rows in the order of `states`, if it is indexed by them."""
        if isinstance(table, pd.Series | pd.DataFrame) and set(table.index) == set(self.states):
            return table.loc[self.states]
        return table

    @cached_property
    def _log_parameters(self) -> HmmParameters:
        with np.errstate(divide="ignore"):
            return HmmParameters(*map(np.log, self._parameters))

    @cached_property
    def _open_vocabulary(self) -> OpenVocabulary:
        return OpenVocabulary(self.symbols, self.unseen)

    def _encode_symbols(self, sequences: PackedSequences) -> PackedSequences:
        """Replace each symbol by the index of its row in the likelihoods."""
        check_array_size(len(self.states), len(sequences.values))
        if not self.unseen or not len(sequences.values):
            return sequences.replace_values(look_up_codes(sequences.values, self._symbol_index))
        inverse_indices, distinct_symbols = factorize_labels("symbol", sequences.values)
        distinct_codes = np.array(list(map(self._open_vocabulary.look_up_code, distinct_symbols)))
        return sequences.replace_values(distinct_codes[inverse_indices])

    def _compute_forward_lattice(self, encoded: PackedSequences) -> tuple[NDArray, float, int]:
        """Return the lattice, the log-likelihood, and the index of the first impossible symbol or −1."""
        lattice = np.empty((len(encoded.values), len(self.states)))
        workspace = np.empty((WORKSPACE_ROW_COUNT, len(self.states)))
        log_likelihood, impossible_index = run_forward_pass(
            *self._parameters, encoded.values, encoded.starts, lattice, workspace
        )
        return lattice, log_likelihood, impossible_index


def _build_impossible_symbol_error(sequences: PackedSequences, index: int) -> InputError:
    return InputError(
        f'No path of states can emit "{sequences.values[index]}" at {sequences.format_location(index)}.',
        parameter="sequence",
    )
