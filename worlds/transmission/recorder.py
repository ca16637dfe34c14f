"""The hypothesis of every node in every generation of a transmission world."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.base import Task

__all__ = ["TrajectoryRecorder"]


class TrajectoryRecorder:
    """Stores hypotheses and task indices as blocks of arrays [generation, node, …]."""

    def __init__(self) -> None:
        self.blocks: list[tuple[NDArray, NDArray]] = []

    def append_block(self, hypotheses: NDArray, task_indices: NDArray) -> None:
        """Store further generations."""
        self.blocks.append((hypotheses, task_indices))

    def discard_after(self, last_generation: int) -> None:
        """Keep the generations up to `last_generation`."""
        if self.blocks:
            self.blocks = [tuple(array[: last_generation + 1] for array in self.concatenate_blocks())]  # type: ignore[list-item]

    def concatenate_blocks(self) -> tuple[NDArray, NDArray]:
        """Return the hypotheses and the task indices of all generations."""
        if not self.blocks:
            raise InputError("This world has recorded no history. Create it with record=True.", parameter="record")
        if len(self.blocks) > 1:
            hypotheses, task_indices = (np.concatenate(arrays) for arrays in zip(*self.blocks, strict=True))
            self.blocks = [(hypotheses, task_indices)]
        return self.blocks[0]

    def build_table(self, tasks: Sequence[Task], nodes: Sequence[Hashable]) -> pd.DataFrame:
        """Build the table of `TransmissionWorld.history`."""
        hypotheses, task_indices = (array.swapaxes(0, 1) for array in self.concatenate_blocks())
        node_count, generation_count = task_indices.shape
        node_labels = pd.Index(nodes if isinstance(nodes, range) else list(nodes), tupleize_cols=False)
        columns = {
            "chain": node_labels.repeat(generation_count),
            "generation": np.tile(np.arange(generation_count), node_count),
            **tasks[0].build_history_columns(hypotheses.reshape(-1, *hypotheses.shape[2:])),
        }
        if len(tasks) > 1:
            columns["kind"] = task_indices.ravel()
        return pd.DataFrame(columns)
