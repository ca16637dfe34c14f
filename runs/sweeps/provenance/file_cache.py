"""Reading each input file of a sweep once, so that later runs get the same content whatever a later reader does."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from learnscape.runs.readers.graphs import load_graph
from learnscape.runs.readers.notes import collect_reader_notes
from learnscape.runs.readers.problems import read_problem_table
from learnscape.runs.readers.tasks import read_task, read_words
from learnscape.runs.sweeps.identity import hash_graph, hash_table, hash_task
from learnscape.runs.sweeps.provenance.baseline import Baseline
from learnscape.runs.sweeps.provenance.format_1_graphs import read_format_1_graph
from learnscape.runs.sweeps.provenance.snapshots import (
    Snapshot,
    compute_snapshot_key,
    decode_snapshot,
    encode_snapshot,
)
from learnscape.worlds.graphs.network import Edges, GraphLike, Network
from learnscape.worlds.niche.problem import resolve_column_roles

__all__ = ["FileCache", "snapshot_graph"]

#: The only options for reading a graph that the releases with format 1 had.
_FORMAT_1_GRAPH_OPTIONS = ("directed", "encoding", "separator")
_COLUMN_ROLE_NAMES = ("target", "over", "inputs", "lags")


class FileCache:
    """Returns the snapshot in `baseline` for a file whose bytes and options are unchanged, and reads any other file.

    Attributes:
        new_snapshots: The archive of each file that was read, by key.
        notes: The readers' notes on all files that were requested.
    """

    def __init__(self, baseline: Baseline) -> None:
        self.new_snapshots: dict[str, bytes] = {}
        self.notes: list[str] = []
        self._baseline = baseline

    def load_task(self, path: Path, options: Mapping[str, Any]) -> Snapshot:
        """Return the finite task in the file at `path`, read with `options`."""

        def read_snapshot() -> Snapshot:
            task = read_task(path, **options)
            return Snapshot(task, hash_task(task))

        return self._load_snapshot(compute_snapshot_key("task", path, options), read_snapshot)

    def load_words(self, path: Path, options: Mapping[str, Any]) -> Snapshot:
        """Return the word frequencies in the file at `path`, read with `options`."""
        key = compute_snapshot_key("words", path, options)
        return self._load_snapshot(key, lambda: Snapshot(read_words(path, **options), None))

    def load_graph(self, path: Path, options: Mapping[str, Any]) -> Snapshot:
        """Return the edges in the file at `path`, read with `options`."""
        return self._load_snapshot(
            compute_snapshot_key("graph", path, options),
            lambda: self._recover_format_1_graph(path, options) or snapshot_graph(load_graph(str(path), **options)),
        )

    def load_table(self, path: Path, options: Mapping[str, Any]) -> Snapshot:
        """Return the columns that a niche world with `options` uses, of the table at `path`."""

        def read_snapshot() -> Snapshot:
            table = read_problem_table(path, **options)
            return Snapshot(_select_used_columns(table, options), hash_table(table))

        return self._load_snapshot(compute_snapshot_key("table", path, options), read_snapshot)

    def _load_snapshot(self, key: str, read_snapshot: Callable[[], Snapshot]) -> Snapshot:
        if key in self._baseline.snapshots:
            snapshot = decode_snapshot(self._baseline.snapshots[key])
        else:
            with collect_reader_notes() as reader_notes:
                snapshot = read_snapshot()
            snapshot = snapshot._replace(notes=[*snapshot.notes, *reader_notes])
            self.new_snapshots[key] = encode_snapshot(snapshot)
        self.notes += snapshot.notes
        return snapshot

    def _recover_format_1_graph(self, path: Path, options: Mapping[str, Any]) -> Snapshot | None:
        """Return the graph that the release which began the sweep read from `path`, if the sweep has its hash."""
        release = self._baseline.format_1_release
        has_later_option = any(options[name] is not None for name in options if name not in _FORMAT_1_GRAPH_OPTIONS)
        if release is None or has_later_option:
            return None
        with collect_reader_notes(), warnings.catch_warnings(action="ignore"):
            edges = read_format_1_graph(path, release, **{name: options[name] for name in _FORMAT_1_GRAPH_OPTIONS})
        snapshot = None if edges is None else snapshot_graph(edges)
        if snapshot is None or snapshot.identity not in self._baseline.graph_hashes:
            return None
        return snapshot._replace(notes=[f"{path.name} is read as learnscape {release} read it when this sweep began."])


def snapshot_graph(graph: GraphLike) -> Snapshot:
    """Return the hash of `graph` and its canonical `Edges`, which a world loads fastest."""
    network = Network(graph, 0, np.random.default_rng(0))  # only a topology spec uses the size and the generator
    learner_indices = np.arange(network.size).repeat(network.degrees)
    edges = Edges(network.nodes, network.teachers.indices, learner_indices, network.teachers.data)
    return Snapshot(edges, hash_graph(network.teachers))


def _select_used_columns(table: pd.DataFrame, options: Mapping[str, Any]) -> pd.DataFrame:
    """Drop the columns that the world does not use, so that the output directory gets no copy of them."""
    roles = resolve_column_roles(table, **{name: options[name] for name in _COLUMN_ROLE_NAMES})
    return table[[name for name in table if name in (roles.target, *roles.over, *roles.inputs)]]
