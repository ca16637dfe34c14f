"""The file of `hmm train --model`, which replaces only a model that learnscape saved and that is unchanged.

A model may be edited by hand and must then still load, so it contains no checksum. A hidden file beside it has one.
"""

import os
import tempfile
from pathlib import Path

from learnscape.agents._base.errors import InputError
from learnscape.analysis.hmm.model import HiddenMarkovModel
from learnscape.runs.reports.manifest import hash_file, read_manifest
from learnscape.runs.reports.output_directory import check_writable, translate_write_errors

__all__ = ["check_model_file", "save_model_file"]


def check_model_file(path: Path) -> None:
    """Raise InputError unless a model can be saved at `path` without the loss of a user's file."""
    with translate_write_errors(path, "model"):
        check_writable(path.parent)
        if (path.exists() or os.path.lexists(path)) and not _is_unchanged_model(path):
            raise InputError(
                f"Saving the model would overwrite {path}, which learnscape did not write or that changed afterwards.",
                parameter="model",
                remedy="Choose another file with {model}.",
            )


def save_model_file(model: HiddenMarkovModel, path: Path) -> None:
    """Save `model` at `path`, which `check_model_file` has accepted, and record its digest."""
    with translate_write_errors(path, "model"):
        model.save(path)
        _get_digest_path(path).write_text(f"{hash_file(path)}\n", encoding="ascii")


def _get_digest_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _is_unchanged_model(path: Path) -> bool:
    digest = hash_file(path)
    if digest is None:
        return False
    recorded_digests = {read_manifest(path.parent).get(path.name)} - {None}
    if _get_digest_path(path).is_file():
        recorded_digests.add(_get_digest_path(path).read_text(encoding="ascii", errors="replace").strip())
    try:
        model = HiddenMarkovModel.load(path)
    except InputError:
        return False
    if recorded_digests:
        return digest in recorded_digests
    # Release 0.2.0 and `HiddenMarkovModel.save` record no digest. Their files are those that `save` reproduces.
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, "model.json")
        model.save(copy_path)
        return hash_file(copy_path) == digest
