"""The reports of `learnscape hmm train` and `learnscape hmm decode`."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import resolve_seed
from learnscape.analysis.hmm.baum_welch import TrainingHistory
from learnscape.analysis.hmm.model import HiddenMarkovModel
from learnscape.analysis.markov.sequences import PackedSequences
from learnscape.runs.options.hmm import HmmDecodeOptions, HmmTrainOptions
from learnscape.runs.readers.cell_parsing import is_number, match_labels
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.sequences.files import read_sequences
from learnscape.runs.readers.sequences.sequence_table import Role, SequenceTable
from learnscape.runs.reports.figures import defer_plot
from learnscape.runs.reports.markov import add_transitions
from learnscape.runs.reports.model_file import check_model_file, save_model_file
from learnscape.runs.reports.output_files import MODEL_FILE_NAME
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report

__all__ = ["build_hmm_decode_report", "build_hmm_train_report"]

#: The table of states lists at most this many symbols for each state.
MAX_PRINTED_SYMBOLS = 5
#: A smaller emission probability would be printed as 0.00.
MIN_PRINTED_PROBABILITY = 0.005
#: The figure of posteriors shows at most this many positions of the first sequence.
MAX_PLOTTED_LENGTH = 1000
_MISSING_STATE_REMEDY = "If the states are unknown, give their number with {states}."


class _TrainingRun(NamedTuple):
    """A trained model, its training data, and the settings that its method of training used."""

    model: HiddenMarkovModel
    sequence_table: SequenceTable
    settings: Mapping[str, float]


def build_hmm_train_report(options: HmmTrainOptions, *, output_directory: Path | None) -> Report:
    """Train a model and report it. The model is saved at `options.model`, or else in `output_directory`."""
    if options.state and options.states:
        raise InputError("Give --state (the column of known states) or --states (their number), but not both.")
    if options.model is not None:
        check_model_file(options.model)
    with show_progress("Training"):
        if options.states is None:
            model, sequence_table, settings = _train_supervised(options)
        else:
            model, sequence_table, settings = _train_unsupervised(options, options.states)
    model_path = options.model
    if model_path is not None:
        save_model_file(model, model_path)
    elif output_directory is not None:
        model_path = output_directory / MODEL_FILE_NAME

    report = Report(
        "hmm train",
        {"table": options.table, "model": model_path, **sequence_table.column_names, **settings},
        f"A hidden Markov model of {len(model.states):,} states and {len(model.symbols):,} symbols, "
        f"from {sequence_table.summary}",
    )
    if options.model is None:
        report.documents["model"] = model.save
    _add_model_tables(report, model)
    _add_log_likelihood(report, model, sequence_table.get_sequences("symbol"))
    if model.training is not None:
        _add_training_history(report, model.training)
    report.notes.append(f"Saved the model as {model_path}." if model_path else "To save the model, give --model FILE.")
    return report


def build_hmm_decode_report(options: HmmDecodeOptions) -> Report:
    """Report each row's state on the most probable path, and the accuracy if the table has the true states."""
    model = HiddenMarkovModel.load(options.model)
    sequence_table = _read_sequence_table(options, ["symbol"])
    cells = sequence_table.get_sequences("symbol")
    symbols = cells.replace_values(_match_symbols(cells.values, model))
    with show_progress("Decoding"):
        path = np.concatenate(model.viterbi(symbols))
        posteriors = np.concatenate(model.posteriors(symbols))
    path_posteriors = posteriors[np.arange(len(path)), pd.Index(model.states).get_indexer(path)]

    report = Report(
        "hmm decode",
        {"model": options.model, "table": options.table, **sequence_table.column_names},
        f"The most probable states of {sequence_table.summary}",
    )
    decoded_columns = pd.DataFrame({"decoded": path, "probability": path_posteriors}, sequence_table.rows.index)
    all_rows = pd.concat([sequence_table.rows, sequence_table.incomplete_rows])
    report.tables["decoded"] = all_rows.join(decoded_columns, lsuffix=" before").sort_index()
    plotted_symbols = symbols.values[: min(symbols.starts[1], MAX_PLOTTED_LENGTH)]
    report.figures["posteriors"] = defer_plot("plot_posteriors", model, plotted_symbols)

    _add_log_likelihood(report, model, symbols)
    unknown_count = int((~pd.Series(symbols.values).isin(model.symbols)).sum())
    if unknown_count:
        report.notes.append(
            f"{unknown_count:,} of the symbols were not in the training data, and were scored by their word form."
        )
    if "state" in sequence_table.column_names:
        _add_accuracy(report, model, sequence_table, path)
    return report


def _read_sequence_table(
    options: HmmTrainOptions | HmmDecodeOptions, required_roles: list[Role], *, include_states: bool = True
) -> SequenceTable:
    column_names: dict[Role, str | None] = {
        "symbol": options.symbol,
        "state": options.state,
        "sequence": options.sequence,
        "step": options.step,
    }
    if not include_states:
        del column_names["state"]
    return read_sequences(
        read_raw_table(options.table, allow_space_separator=options.lines, **options.file_format),
        column_names,
        required_roles,
        lines=options.lines,
        split_at_gaps=options.split_at_gaps,
        keep_other_columns=isinstance(options, HmmDecodeOptions),
        missing_state_remedy=_MISSING_STATE_REMEDY,
    )


def _train_supervised(options: HmmTrainOptions) -> _TrainingRun:
    sequence_table = _read_sequence_table(options, ["symbol", "state"])
    model = HiddenMarkovModel.from_labelled(
        sequence_table.get_sequences("symbol"), sequence_table.get_sequences("state"), smoothing=options.smoothing
    )
    return _TrainingRun(model, sequence_table, {"smoothing": options.smoothing})


def _train_unsupervised(options: HmmTrainOptions, state_count: int) -> _TrainingRun:
    sequence_table = _read_sequence_table(options, ["symbol"], include_states=False)
    settings = {
        "states": state_count,
        "restarts": options.restarts,
        "iterations": options.iterations,
        "seed": resolve_seed(options.seed),
    }
    model = HiddenMarkovModel.fit(sequence_table.get_sequences("symbol"), **settings)
    return _TrainingRun(model, sequence_table, settings)


def _add_model_tables(report: Report, model: HiddenMarkovModel) -> None:
    emissions = pd.DataFrame(model.emissions.T, pd.Index(model.symbols, name="symbol"), model.states)
    top_symbols = [_format_top_symbols(probabilities) for _, probabilities in emissions.items()]
    state_index = pd.Index(model.states, name="state")
    report.tables["states"] = pd.DataFrame({"initial": model.initial, "likeliest symbols": top_symbols}, state_index)
    add_transitions(report, model.chain, should_print=True)
    report.saved_tables["emissions"] = emissions


def _format_top_symbols(probabilities: pd.Series) -> str:
    return ", ".join(
        f"{symbol} {probability:.2f}"
        for symbol, probability in probabilities.nlargest(MAX_PRINTED_SYMBOLS).items()
        if probability >= MIN_PRINTED_PROBABILITY
    )


def _add_log_likelihood(report: Report, model: HiddenMarkovModel, symbols: PackedSequences) -> None:
    with show_progress("Scoring"):
        log_likelihood = model.log_likelihood(symbols)
    report.metadata["log_likelihood"] = log_likelihood
    report.notes.append(
        f"The log-likelihood is {log_likelihood:,.2f}, or {log_likelihood / len(symbols.values):.4f} per symbol."
    )


def _add_training_history(report: Report, history: TrainingHistory) -> None:
    iteration_count = len(history.log_likelihoods)
    report.metadata["iterations"] = iteration_count
    report.metadata["converged"] = history.converged
    outcome = "converged" if history.converged else "had not converged"
    seed = report.parameters["seed"]
    report.notes.append(f"With seed {seed}, the best restart {outcome} after {iteration_count} iterations.")


def _match_symbols(cells: NDArray, model: HiddenMarkovModel) -> NDArray:
    """Replace each of `cells` by the symbol of `model` that it spells, if there is one."""
    symbols_by_text = {str(symbol): symbol for symbol in model.symbols}
    # A model that accepts unknown words has its own rule for their letter case, so only numbers are matched.
    matchable_texts = [text for text in symbols_by_text if not model.unseen or is_number(text)]
    codes, distinct_cells = pd.factorize(cells)
    matched_texts = match_labels(pd.Series(distinct_cells), matchable_texts)
    return np.fromiter((symbols_by_text.get(text, text) for text in matched_texts), object)[codes]


def _add_accuracy(report: Report, model: HiddenMarkovModel, sequence_table: SequenceTable, path: NDArray) -> None:
    """Compare `path` with the state column, unless that column contains none of the model's states."""
    column_name = sequence_table.column_names["state"]
    state_texts = [str(state) for state in model.states]
    true_states = match_labels(sequence_table.rows[column_name], state_texts)
    if not true_states.isin(state_texts).any():
        return
    accuracy = (true_states == path.astype(str))[true_states.notna()].mean()
    report.metadata["accuracy"] = accuracy
    report.notes.append(f'{accuracy:.1%} of the decoded states match the column "{column_name}".')
