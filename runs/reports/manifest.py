"""Which files in an output directory learnscape saved, and whether they have changed since.

From format 2, run.json lists the SHA-256 digest of each file, and has a checksum of itself. Format 1 has neither, so
its files are recognized by their names and modification times.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from learnscape.runs.reports.output_files import MODEL_FILE_NAME, OUTPUT_FILES

__all__ = [
    "RUN_FILE_NAME",
    "RUN_FORMAT_VERSION",
    "format_run_file",
    "hash_file",
    "is_saved_file",
    "read_manifest",
    "read_run_file",
]

RUN_FILE_NAME = "run.json"
RUN_FORMAT_VERSION = 2
#: Copying a directory gives its files new modification times, in any order, that differ by a few clock ticks.
COPY_TOLERANCE_SECONDS = 0.02


def hash_file(path: Path) -> str | None:
    """Return the SHA-256 digest of the regular file at `path`, or None for a link, a directory or nothing."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_run_file(document: Mapping[str, Any], digests: Mapping[str, str | None]) -> str:
    """Return the text of run.json for `document`, with `digests`, which maps each saved file's name to its digest."""
    document = {**document, "format": RUN_FORMAT_VERSION, "files": dict(digests)}
    return json.dumps(document | {"checksum": _compute_checksum(document)}, indent=2, allow_nan=False)


def read_run_file(directory: Path) -> dict[str, Any]:
    """Return the run.json in `directory`, or an empty dictionary if there is none that a command could have saved."""
    try:
        document = json.loads((directory / RUN_FILE_NAME).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    field_types = {"command": str, "parameters": dict, "format": int, "versions": dict}
    if isinstance(document, dict) and all(isinstance(document.get(key), field_types[key]) for key in field_types):
        return document
    return {}


def read_manifest(directory: Path) -> dict[str, str | None]:
    """Map the name of each file that the run.json in `directory` accounts for to the digest that it was saved with.

    The result includes run.json itself, unless that has been edited.
    """
    document = read_run_file(directory)
    if document.get("format") == 1:
        return {name: hash_file(directory / name) for name in _list_format_1_files(directory, document)}
    if document.get("format") != RUN_FORMAT_VERSION or not isinstance(document.get("files"), dict):
        return {}
    manifest = {name: digest for name, digest in document["files"].items() if name == Path(name).name}
    if document.pop("checksum", None) == _compute_checksum(document):
        manifest[RUN_FILE_NAME] = hash_file(directory / RUN_FILE_NAME)
    return manifest


def is_saved_file(path: Path) -> bool:
    """Return whether the run.json beside `path` lists that file, with its present digest."""
    digests = read_run_file(path.parent).get("files")
    return isinstance(digests, dict) and path.name in digests and digests[path.name] == hash_file(path)


def _compute_checksum(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document).encode()).hexdigest()


def _list_format_1_files(directory: Path, document: Mapping[str, Any]) -> list[str]:
    """Return the files that the command in `document` saved, unless they are newer than run.json, which was last."""
    command = document["command"]
    if command not in OUTPUT_FILES:
        return []
    output_files = OUTPUT_FILES[command]
    options = document["parameters"]
    if command == "hmm train" and _is_default_model(Path(str(options.get("model"))), directory):
        options = options | {"model": None}
    names = output_files.list_names(options)
    times = {name: (directory / name).stat().st_mtime for name in names if hash_file(directory / name)}
    end_time = (directory / RUN_FILE_NAME).stat().st_mtime
    # A file that the run may not have saved is the user's if it is older than all that the run certainly saved.
    start_time = min((times[name] for name in output_files.always if name in times), default=end_time)
    is_sweep = command == "sweep"  # which refused to start beside such a file
    return [RUN_FILE_NAME] + [
        name
        for name, time in times.items()
        if time <= end_time + COPY_TOLERANCE_SECONDS
        and (is_sweep or name not in output_files.data_dependent or time >= start_time - COPY_TOLERANCE_SECONDS)
    ]


def _is_default_model(stored_path: Path, directory: Path) -> bool:
    """Return whether `stored_path` meant the model.json in `directory`, which may since have been moved or copied."""
    default_digest = hash_file(directory / MODEL_FILE_NAME)
    return stored_path.name == MODEL_FILE_NAME and hash_file(stored_path) in (None, default_digest)
