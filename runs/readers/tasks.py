"""Reading a task, or a list of words, from a table."""

from pathlib import Path
from typing import Any, Unpack

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import build_from_spec, format_list
from learnscape.agents.catalogue import TASKS, resolve_task
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.files import Source, get_file_name, is_file_path
from learnscape.runs.readers.tables import read_table
from learnscape.runs.readers.user_code.arguments import create_task
from learnscape.runs.readers.user_code.definitions import load_definition
from learnscape.runs.readers.user_code.files import is_code_spec

__all__ = ["load_task", "read_task", "read_words"]

#: The normalized names of numeric columns that are not utterances.
_NON_UTTERANCE_COLUMNS = ("group", "total", "sum")


def load_task(spec: str, *, words: Path | None = None, start: Any = None, **file_format: Unpack[FileFormat]) -> Task:
    """Return the task that `spec` names: in the catalogue, in a table, or as `path.py:Name`, whose file is run.

    `words` is a file for "telephone". `start` is the first input of a task that is a function of the received data.
    """
    if words:
        if not spec.strip().casefold().startswith("telephone"):
            raise InputError(f'words applies to the task "telephone", not "{spec}".', parameter="words")
        return build_from_spec("task", spec, TASKS, read_words(words, **file_format))
    if is_code_spec(spec):
        return resolve_task(create_task(load_definition(spec, base_class=Task), has_start=start is not None), start)
    if is_file_path(spec, TASKS):
        return read_task(Path(spec), **file_format)
    return resolve_task(spec)


def read_task(source: Source, **file_format: Unpack[FileFormat]) -> FiniteTask:
    r"""Read a finite task from a table with a row for each hypothesis.

    Args:
        source: A path or an `Upload`. The columns are `hypothesis`, `prior`, optionally `group`, and one for each
            utterance, which holds P(utterance | hypothesis).
        **file_format: The options in `FileFormat`, such as `encoding`, `separator` and `sheet`.

    Returns:
        The task, named after the file.

    Raises:
        InputError: A column is absent, or the prior or a row of emissions is not a probability distribution.
        OSError: The file cannot be opened.

    Examples:
        >>> from learnscape.runs import Upload
        >>> task = read_task(Upload("order.csv", b"hypothesis,prior,a,b\nOV,0.4,0.8,0.2\nVO,0.6,0.2,0.8\n"))
        >>> task.name, task.prior.tolist()
        ('order', [0.4, 0.6])
    """
    table = read_table(
        source,
        text=["hypothesis", "group"],
        numbers=["prior"],
        optional=["group"],
        index="hypothesis",
        others="numbers",
        allow_missing=False,
        **file_format,
    )
    file_name = get_file_name(source)
    hypotheses = table.pop("hypothesis").tolist()
    prior = table.pop("prior")
    groups = table["group"].tolist() if "group" in table else None
    emissions = table[[name for name in table if normalize_name(name) not in _NON_UTTERANCE_COLUMNS]]
    if emissions.empty:
        raise InputError(
            f"{file_name}: there is no column for an utterance. Add one for each, with P(utterance | hypothesis)."
        )
    utterances = [normalize_name(name) for name in emissions]
    try:
        return FiniteTask(prior, emissions, hypotheses, groups=groups, utterances=utterances, name=Path(file_name).stem)
    except InputError as error:
        raise InputError(f"{file_name}: {error} The utterances are: {format_list(emissions)}.") from None


def read_words(source: Source, **file_format: Unpack[FileFormat]) -> dict[str, float]:
    """Read a vocabulary for the task "telephone".

    Args:
        source: A path or an `Upload`, with the columns `word` and `frequency`.
        **file_format: The options in `FileFormat`, such as `encoding`, `separator` and `sheet`.

    Returns:
        The frequency of each word. The frequencies of a repeated word are summed.

    Raises:
        InputError: A column or a value is missing, or a frequency is not a number.
        OSError: The file cannot be opened.
    """
    table = read_table(
        source,
        text=["word"],
        numbers=["frequency"],
        index="word",
        others="dropped",
        allow_missing=False,
        **file_format,
    )
    return table.groupby("word", sort=False)["frequency"].sum().to_dict()
