"""The report of `learnscape markov`."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import asdict, replace

import pandas as pd

from learnscape.agents._base.errors import InputError, NoExactSolutionError
from learnscape.agents._base.validation import format_list, match_choice, resolve_seed
from learnscape.analysis.markov.chain import FittedChain, MarkovChain
from learnscape.analysis.markov.defaults import MIXING_TOLERANCE
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.options.markov import MarkovOptions
from learnscape.runs.readers.cell_parsing import match_labels
from learnscape.runs.readers.file_format import FILE_FORMAT_NAMES
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.sequences.files import read_sequences
from learnscape.runs.readers.sequences.sequence_table import ColumnNames
from learnscape.runs.readers.sequences.transitions import Transitions, find_transitions
from learnscape.runs.reports.figures import defer_plot
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report

__all__ = ["add_transitions", "build_markov_report"]

#: A matrix of more states is saved, and not printed.
MAX_PRINTED_STATES = 10
MAX_PRINTED_CLASSES = 8
MAX_PRINTED_PATH_LENGTH = 30
#: The second eigenvalue is accurate to this many decimals.
EIGENVALUE_DECIMALS = 6
_MISSING_STATE_REMEDY = (
    "For a wide table, give a range: {state} jan:may. For a file with one sequence on each line, set {lines}. A matrix "
    "must have the same row and column labels."
)


def build_markov_report(options: MarkovOptions) -> Report:
    """Report a chain's long-run behavior, and the distribution or the simulation that `options` requests."""
    with show_progress("Analyzing the chain"):
        return _analyze_chain(*_read_chain(options), options)


def _analyze_chain(chain: MarkovChain, source_description: str, options: MarkovOptions) -> Report:
    if options.simulate:
        options = replace(options, seed=resolve_seed(options.seed))
    parameters = {name: value for name, value in asdict(options).items() if name not in FILE_FORMAT_NAMES}
    report = Report("markov", parameters, f"A Markov chain of {len(chain.states):,} states, from {source_description}")
    add_transitions(report, chain, should_print=isinstance(chain, FittedChain))

    if options.steps is not None and options.start is None:
        raise InputError("--steps needs an initial state.", parameter="start", remedy="Set {start}.")
    start = None if options.start is None else _match_state(options.start, chain)
    if options.simulate is not None:
        _add_simulation(report, chain, options.simulate, start, options.seed)
    if isinstance(chain, FittedChain):
        report.saved_tables["counts"] = chain.counts
        report.metadata["unknown"] = chain.unknown
        if chain.unknown and options.steps is None:
            report.notes.append(chain.unknown_rows_message)
            return report
        if options.smoothing and (chain.counts.to_numpy() == 0).any():
            report.notes.append("Some transitions never occur in the data, so the results depend on the smoothing.")

    report.tables["states"] = _build_state_table(chain, start, options.steps)
    _add_long_run_properties(report, chain)
    plotted_start = chain.states[0] if start is None else start
    report.figures["convergence"] = defer_plot("plot_convergence", chain, plotted_start, options.steps)
    return report


def add_transitions(report: Report, chain: MarkovChain, *, should_print: bool) -> None:
    """Add the matrix of `chain` to `report` as a figure and a table. With `should_print`, a small table is printed."""
    if should_print and len(chain.states) <= MAX_PRINTED_STATES:
        report.tables["transitions"] = chain.to_frame()
    else:
        report.saved_tables["transitions"] = chain.to_frame()
    report.figures["transitions"] = defer_plot("plot_transitions", chain)


def _read_chain(options: MarkovOptions) -> tuple[MarkovChain, str]:
    """Return the chain that the file contains or that fits its sequences, and a description of the source."""
    table = read_raw_table(options.table, allow_space_separator=True, **options.file_format)
    column_names: ColumnNames = {"state": options.state, "sequence": options.sequence, "step": options.step}
    if not (options.lines or options.split_at_gaps or any(column_names.values())):
        transitions = find_transitions(table, options.count)
        if transitions is not None:
            return _build_chain(transitions, table.name, options.smoothing)
    if options.count:
        raise InputError(
            "count applies to a table of transitions, and not to sequences.",
            parameter="count",
            remedy="Omit {count}, or the options of sequences.",
        )
    sequence_table = read_sequences(
        table,
        column_names,
        ["state"],
        lines=options.lines,
        split_at_gaps=options.split_at_gaps,
        missing_state_remedy=_MISSING_STATE_REMEDY,
    )
    with warnings.catch_warnings(action="ignore"):  # the report has a note on unknown rows
        chain = MarkovChain.fit(sequence_table.get_sequences("state"), smoothing=options.smoothing)
    return chain, sequence_table.summary


def _build_chain(transitions: Transitions, file_name: str, smoothing: float) -> tuple[MarkovChain, str]:
    matrix = transitions.matrix
    if transitions.are_counts:
        counts = matrix.to_numpy()
        return FittedChain(counts, matrix.index, smoothing), f"{counts.sum():,.12g} transitions counted in {file_name}"
    if smoothing:
        add_reader_note(f"{file_name} has probabilities, and no counts.", remedy="{smoothing} has no effect.")
    return MarkovChain(matrix, matrix_name=file_name), file_name


def _match_state(text: str, chain: MarkovChain) -> Hashable:
    """Return the state of `chain` that `text` spells, allowing for letter case and number format."""
    states_by_text = {str(state): state for state in chain.states}
    matched_text = match_labels(pd.Series([text]), states_by_text)[0]
    return states_by_text[match_choice("state", matched_text, states_by_text)]


def _add_simulation(report: Report, chain: MarkovChain, length: int, start: Hashable, seed: int | None) -> None:
    path = chain.simulate(length, start, seed)
    report.saved_tables["simulation"] = pd.DataFrame({"step": range(length), "state": path})
    report.metadata["simulation"] = path
    report.notes.append(f"Simulated with seed {seed}: {format_list(path, MAX_PRINTED_PATH_LENGTH)}.")


def _build_state_table(chain: MarkovChain, start: Hashable, step_count: int | None) -> pd.DataFrame:
    table = chain.stationary_distributions.T
    if len(table.columns) == 1:
        table.columns = ["stationary"]
    else:
        table.columns = [f"stationary {class_index + 1}" for class_index in table.columns]
    if step_count is not None:
        table[f"after {step_count} steps"] = chain.distribution(step_count, start)
    return table


def _add_long_run_properties(report: Report, chain: MarkovChain) -> None:
    closed_classes = chain.closed_classes
    mixing_time = chain.mixing_time()
    try:
        second_eigenvalue = chain.second_eigenvalue
        eigenvalue_note = f"The second eigenvalue has modulus {round(second_eigenvalue, EIGENVALUE_DECIMALS):g}."
    except NoExactSolutionError as error:
        second_eigenvalue = None
        eigenvalue_note = str(error)
    report.metadata |= {
        "classes": chain.classes,
        "closed_classes": closed_classes,
        "period": chain.period,
        "second_eigenvalue": second_eigenvalue,
        "mixing_time": mixing_time,
    }
    if len(closed_classes) > 1:
        class_list = format_list((f"{{{format_labels(states)}}}" for states in closed_classes), MAX_PRINTED_CLASSES)
        report.notes.append(f"The long run depends on the start. The closed classes are: {class_list}.")
    recurrent_states = {state for states in closed_classes for state in states}
    transient_states = [state for state in chain.states if state not in recurrent_states]
    if transient_states:
        report.notes.append(f"Transient states, which the chain eventually leaves: {format_labels(transient_states)}.")
    if chain.period > 1:
        report.notes.append(
            f"The chain has period {chain.period}, so the stationary shares are averages over time, and not limits."
        )
    if math.isfinite(mixing_time):
        report.notes.append(
            f"{eigenvalue_note} The mixing time is {mixing_time:,.7g}: "
            f"after that many steps, every start is within {MIXING_TOLERANCE} of stationary in total variation."
        )
