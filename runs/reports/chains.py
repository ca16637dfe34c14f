"""The inputs that `learnscape prior` and `learnscape fit` share."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.analysis.priors import defaults
from learnscape.runs.options.prior import ChainOptions
from learnscape.runs.readers.cell_parsing import match_labels
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.header import MissingColumnError
from learnscape.runs.readers.tables import read_table
from learnscape.runs.readers.user_code.files import is_code_spec

if TYPE_CHECKING:
    from learnscape.agents.tasks.base import Task

__all__ = ["load_learners_task", "read_chains"]


def load_learners_task(spec: str, bottleneck: int | None, file_format: FileFormat) -> "Task":
    """Return the task that `spec` names. A table has no bottleneck, so it needs `bottleneck`."""
    from learnscape.runs.readers.tasks import load_task  # slow to import

    if bottleneck is None and not is_code_spec(spec) and Path(spec).is_file():
        raise InputError(
            f"The task file {spec} does not specify the number of utterances per learner.",
            parameter="bottleneck",
            remedy="Set {bottleneck}.",
        )
    return load_task(spec, **file_format)


def read_chains(
    options: ChainOptions, state_columns: list[str], known_states: Collection[str], *, is_numeric: bool = False
) -> pd.DataFrame:
    """Read the columns that `options` names, and convert alternative spellings of `known_states`."""
    label_columns = [options.chain]
    number_columns = [options.generation]
    if is_numeric:
        number_columns.extend(state_columns)
    else:
        label_columns.extend(state_columns)

    optional_columns = []
    if options.condition:
        label_columns.append(options.condition)
    elif options.condition is None and defaults.CONDITION_COLUMN not in label_columns:
        label_columns.append(defaults.CONDITION_COLUMN)
        optional_columns.append(defaults.CONDITION_COLUMN)

    # Normalization reads R's NA as a missing value, so it is skipped if NA is a state.
    normalized_columns = [] if is_numeric or "NA" in known_states else state_columns
    try:
        frame = read_table(
            options.table,
            labels=label_columns,
            numbers=number_columns,
            optional=optional_columns,
            states=normalized_columns,
            others="dropped",
            **options.file_format,
        )
    except MissingColumnError as error:
        raise InputError(error.message, remedy="Name the columns with {chain}, {generation} and {state}.") from None
    if known_states and not is_numeric:
        frame[state_columns[0]] = match_labels(frame[state_columns[0]], known_states)
    return frame
