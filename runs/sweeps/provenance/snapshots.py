"""The stored form of a task, a vocabulary, a graph or a table that was read from a file.

A snapshot is an .npz archive of numeric arrays and one JSON document, so loading it runs no code. Snapshots are stored
in runs.sqlite, and this module is part of that format.
"""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents.tasks.finite import FiniteTask
from learnscape.worlds.graphs.network import Edges

__all__ = ["Snapshot", "compute_snapshot_key", "decode_snapshot", "encode_snapshot"]


class Snapshot(NamedTuple):
    """A file as it was read.

    Attributes:
        content: A `FiniteTask`, a dictionary of word frequencies, `Edges` or a DataFrame.
        identity: The content hash that conditions use, or None for a vocabulary.
        notes: What the reader excluded, merged or assumed.
    """

    content: Any
    identity: str | None
    notes: Sequence[str] = ()


def compute_snapshot_key(content_type: str, path: Path, reader_options: Mapping[str, Any]) -> str:
    """Return a hash of the bytes at `path` and of the `reader_options` that are set. No reader can change it."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    set_options = {name: value for name, value in reader_options.items() if value is not None}
    digest.update(json.dumps([content_type, set_options], sort_keys=True).encode())
    return digest.hexdigest()


def encode_snapshot(snapshot: Snapshot) -> bytes:
    """Return the archive of `snapshot`."""
    content = snapshot.content
    fields: dict[str, Any]
    if isinstance(content, FiniteTask):
        arrays = [content.prior, content.emissions]
        fields = {"type": "task", "hypotheses": content.hypotheses, "groups": content.groups}
        fields |= {"utterances": content.utterances, "bottleneck": content.bottleneck, "name": content.name}
    elif isinstance(content, Edges):
        arrays = [np.asarray(content.teachers, np.int32), np.asarray(content.learners, np.int32), content.weights]
        fields = {"type": "graph", "nodes": list(content.nodes)}
    elif isinstance(content, pd.DataFrame):
        columns = {name: column.to_numpy() for name, column in content.items()}
        arrays = [content.index.to_numpy(), *(values for values in columns.values() if not values.dtype.hasobject)]
        texts = {name: values.tolist() if values.dtype.hasobject else None for name, values in columns.items()}
        fields = {"type": "table", "columns": texts}
    else:
        arrays = []
        fields = {"type": "words", "frequencies": content}
    document = json.dumps(fields | {"identity": snapshot.identity, "notes": snapshot.notes}, default=np.generic.item)
    archive = io.BytesIO()
    np.savez(archive, np.frombuffer(document.encode(), np.uint8), *arrays, allow_pickle=False)
    return archive.getvalue()


def decode_snapshot(archive: bytes) -> Snapshot:
    """Return the snapshot in `archive`."""
    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays_by_name:
        document, *arrays = arrays_by_name.values()
    fields = json.loads(document.tobytes())
    content: Any
    if fields["type"] == "task":
        content = _decode_task(fields, *arrays)
    elif fields["type"] == "graph":
        content = Edges(fields["nodes"], *arrays)
    elif fields["type"] == "table":
        index, *typed_columns = arrays
        columns = {
            name: typed_columns.pop(0) if texts is None else np.array(texts, object)
            for name, texts in fields["columns"].items()
        }
        content = pd.DataFrame(columns, index)
    else:
        content = fields["frequencies"]
    return Snapshot(content, fields["identity"], fields["notes"])


def _decode_task(fields: Mapping[str, Any], prior: NDArray, emissions: NDArray) -> FiniteTask:
    arguments = {name: fields[name] for name in ("hypotheses", "groups", "utterances", "bottleneck", "name")}
    task = FiniteTask(prior, emissions, **arguments)
    task.prior, task.emissions = prior, emissions  # normalizing them again can change their last digits
    prior.flags.writeable = emissions.flags.writeable = False
    return task
