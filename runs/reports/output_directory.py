"""Checking an output directory before a command computes, and replacing the previous run's files afterwards.

Only a file that learnscape saved, and that has not changed since, is replaced or removed. New files are written to a
staging directory first, so a failure leaves the previous ones in place. This module imports nothing heavy.
"""

import os
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from learnscape.agents._base.errors import InputError
from learnscape.runs.reports.manifest import (
    RUN_FILE_NAME,
    RUN_FORMAT_VERSION,
    format_run_file,
    hash_file,
    read_manifest,
    read_run_file,
)
from learnscape.runs.reports.output_files import MODEL_FILE_NAME, OUTPUT_FILES

__all__ = [
    "SWEEP_DATABASE_NAME",
    "check_output_directory",
    "check_writable",
    "commit_files",
    "open_staging_directory",
    "reject_directory",
    "remove_abandoned_files",
    "translate_write_errors",
]

SWEEP_DATABASE_NAME = "runs.sqlite"
_STAGING_PREFIX = ".learnscape-staging-"


def check_output_directory(directory: Path, command: str, options: Mapping[str, Any]) -> None:
    """Raise InputError unless `command`, run with `options`, can save its files in `directory`. Nothing is created."""
    with translate_write_errors(directory):
        check_writable(directory)
        if command != "sweep" and (directory / SWEEP_DATABASE_NAME).exists():
            reject_directory(f"{directory} contains a sweep.")
        if read_run_file(directory).get("format", 0) > RUN_FORMAT_VERSION:
            reject_directory(f"{directory} was written by a later release of learnscape.")
        names = []
        input_names = _find_input_names(directory, options)
        if output_files := OUTPUT_FILES.get(command):
            undecided_names = input_names.intersection(output_files.data_dependent)
            names = [name for name in output_files.list_names(options) if name not in undecided_names]
        conflict = _describe_conflict(directory, [*names, RUN_FILE_NAME], _find_saved_files(directory), input_names)
        if conflict and (directory / SWEEP_DATABASE_NAME).exists():
            raise InputError(
                f"{conflict} Move them away: the sweep writes its files again from {SWEEP_DATABASE_NAME}.",
                parameter="out",
            )
        if conflict:
            reject_directory(conflict)


def check_writable(directory: Path) -> None:
    """Raise OSError unless a file can be created in `directory`, or `directory` itself can be created."""
    directory.exists()  # raises for a name that is too long
    ancestor = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not ancestor.is_dir():
        raise NotADirectoryError(None, f"{ancestor} is not a directory")
    tempfile.TemporaryFile(dir=ancestor).close()


@contextmanager
def translate_write_errors(path: Path, parameter: str = "out") -> Iterator[None]:
    """Convert an OSError, which may name a temporary file, to an InputError that names the user's `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {path}: {error.strerror or error}.",
            parameter=parameter,
            remedy=f"Choose another path with {{{parameter}}}.",
        ) from None


def reject_directory(message: str) -> NoReturn:
    """Raise InputError with `message`, and the advice to use another output directory."""
    raise InputError(message, parameter="out", remedy="Choose another directory with {out}.")


@contextmanager
def open_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory inside `directory`, for the files to pass to `commit_files`."""
    with translate_write_errors(directory):
        staging_directory = directory / f"{_STAGING_PREFIX}{uuid.uuid4().hex}"
        staging_directory.mkdir(parents=True)
        try:
            yield staging_directory
        finally:
            if not read_run_file(staging_directory):  # otherwise it accounts for files that have already been moved
                shutil.rmtree(staging_directory, ignore_errors=True)


def commit_files(staging_directory: Path, run_document: Mapping[str, Any]) -> None:
    """Move the files in `staging_directory` to its parent, remove the previous run's others, and write run.json.

    The previous run's model, and any file that is an input of this run, are kept.

    Raises:
        InputError: A file would be lost. The new files are then kept in a directory that the message names.
    """
    directory = staging_directory.parent
    digests = {path.name: hash_file(path) for path in sorted(staging_directory.iterdir())}
    saved_files = _find_saved_files(directory)
    input_names = _find_input_names(directory, run_document["parameters"])
    # Replacing a file with the same bytes loses nothing.
    changed_names = [name for name, digest in digests.items() if hash_file(directory / name) != digest]
    conflict = _describe_conflict(directory, [*changed_names, RUN_FILE_NAME], saved_files, input_names)
    if conflict:
        _write_run_file(staging_directory, run_document, digests)
        fallback_directory = staging_directory.rename(directory / f"results-{uuid.uuid4().hex[:6]}")
        raise InputError(f"{conflict} The results are in {fallback_directory} instead.", parameter="out")

    previous_names = read_manifest(directory).keys() - {*digests, RUN_FILE_NAME, MODEL_FILE_NAME}
    edited_names = sorted(name for name in previous_names - saved_files.keys() if (directory / name).exists())
    kept_files = {name: saved_files[name] for name in saved_files.keys() & {MODEL_FILE_NAME, *input_names}}
    _write_run_file(staging_directory, run_document, dict(sorted((kept_files | digests).items())))
    for name in saved_files.keys() - {*digests, *kept_files, RUN_FILE_NAME}:
        (directory / name).unlink()
    # run.json moves last. Until then, the copy in the staging directory accounts for the files that have moved.
    for name in (*digests, RUN_FILE_NAME):
        (staging_directory / name).replace(directory / name)
    for interrupted_directory in _list_staging_directories(directory):
        if read_run_file(interrupted_directory):
            shutil.rmtree(interrupted_directory, ignore_errors=True)
    for name in edited_names:
        warnings.warn(f"{directory / name} is from an earlier run. It was kept, because it was edited.", stacklevel=1)


def remove_abandoned_files(directory: Path) -> None:
    """Remove the files that a killed process had staged. No other process may be writing to `directory`."""
    for staging_directory in _list_staging_directories(directory):
        if not read_run_file(staging_directory):
            shutil.rmtree(staging_directory, ignore_errors=True)


def _write_run_file(directory: Path, document: Mapping[str, Any], digests: Mapping[str, str | None]) -> None:
    (directory / RUN_FILE_NAME).write_text(format_run_file(document, digests), encoding="utf-8", newline="")


def _list_staging_directories(directory: Path) -> list[Path]:
    return list(directory.glob(f"{_STAGING_PREFIX}*"))


def _find_saved_files(directory: Path) -> dict[str, str]:
    """Map the name of each file in `directory` that learnscape saved, and that is unchanged, to its digest."""
    saved_files = {}
    for manifest_directory in (directory, *_list_staging_directories(directory)):
        for name, digest in read_manifest(manifest_directory).items():
            if digest is not None and hash_file(directory / name) == digest:
                saved_files[name] = digest
    return saved_files


def _find_input_names(directory: Path, options: Mapping[str, Any]) -> set[str]:
    """Return the names of the files in `directory` that the values of `options` refer to."""
    paths = [value for value in options.values() if isinstance(value, str | Path) and os.path.isfile(value)]  # noqa: PTH113
    resolved_paths = [Path(path).resolve() for path in paths]
    return {path.name for path in resolved_paths if path.parent == directory.resolve()}


def _describe_conflict(
    directory: Path, new_names: Iterable[str], saved_names: Collection[str], input_names: Collection[str]
) -> str:
    """State which files would be lost if `new_names` were saved in `directory`, or return "" if none would."""
    existing_names = [name for name in new_names if os.path.lexists(directory / name)]
    for name in existing_names:
        if name in input_names and name != MODEL_FILE_NAME:  # the option that names a model can be an output
            return f"The results would overwrite your {name}, which is an input."
    paths = [str(directory / name) for name in existing_names if name not in saved_names]
    if not paths:
        return ""
    return f"The results would overwrite {', '.join(paths)}, which learnscape did not write or that changed afterwards."
