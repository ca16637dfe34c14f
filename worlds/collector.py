"""A Mesa `DataCollector` that stores a world's built-in measures a block of steps at a time."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.worlds.mesa_adapter.collector import CollectorAdapter

__all__ = ["Collector"]


class _ThinnedColumn(array):
    """A column that lacks a row for some steps. `mesa.batch_run` indexes rows by step, and would misread it."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and index >= len(self):
            raise IndexError(
                f"There is no row {index}: only {len(self)} steps were collected. mesa.batch_run needs a row for "
                "every step, so leave collect_every at 1 there and thin its output with data_collection_period."
            )
        return super().__getitem__(index)


class Collector(CollectorAdapter):
    """Stores the measures `measure_names` in compact columns. Mesa collects `model_reporters` and `agent_reporters`.

    Attributes:
        interval: The number of steps between collections, or 0 to collect only step 0.
        steps: The steps that have been collected.
        measures: The column of each built-in measure.
    """

    def __init__(
        self,
        measure_names: Sequence[str],
        interval: int,
        model_reporters: Mapping[str, Any] | None,
        agent_reporters: Mapping[str, Any] | None,
    ) -> None:
        for parameter, reporters in (("model_reporters", model_reporters), ("agent_reporters", agent_reporters)):
            if not isinstance(reporters, Mapping | None):
                raise InputError(
                    f"{parameter} must be a dictionary, not {reporters!r:.40}. For batch_run, put it in a list.",
                    parameter=parameter,
                )
        duplicate_names = set(measure_names).intersection(model_reporters or ())
        if duplicate_names:
            raise InputError(
                f'model_reporters: the world already collects "{min(duplicate_names)}". Give yours another name.',
                parameter="model_reporters",
            )
        super().__init__(model_reporters, agent_reporters)
        self.interval = interval
        self.steps = array("q")
        column_class = array if interval == 1 else _ThinnedColumn
        self.measures = {name: column_class("d") for name in measure_names}
        self.model_vars: dict[str, Any] = {**self.measures, **self.model_vars}

    @property
    def has_reporters(self) -> bool:
        """Whether there are Python reporters, for which a block of steps must end at each collection."""
        return bool(self.model_reporters or self.agent_reporters or self.agenttype_reporters)

    def select_steps(self, last_step: int, step_count: int) -> NDArray[np.bool_]:
        """Return a mask of the steps to collect, among the `step_count` that follow `last_step`."""
        is_collected = np.zeros(step_count, np.bool_)
        if self.interval:
            is_collected[(-last_step - 1) % self.interval :: self.interval] = True
        return is_collected

    def append_rows(self, world: Any, steps: NDArray[np.int64], rows: NDArray[np.float64]) -> None:
        """Store a row of measures for each of `steps`, and evaluate any reporters on `world`."""
        if len(steps):
            self.steps.frombytes(steps.tobytes())
            for column, values in zip(self.measures.values(), rows.T, strict=True):
                column.frombytes(values.tobytes())
            if self.has_reporters:
                self._collect_reporters(world)
        self._expose_steps(world.steps)

    def complete_step(self, world: Any, row: Sequence[float]) -> None:
        """Do as `append_rows` does for the current step of `world`, if it is one to collect, without using numpy."""
        if self.interval and world.steps % self.interval == 0:
            self.steps.append(world.steps)
            for column, value in zip(self.measures.values(), row, strict=True):
                column.append(value)
            if self.has_reporters:
                self._collect_reporters(world)
        self._expose_steps(world.steps)

    def discard_rows(self, row_count: int, last_step: int) -> None:
        """Keep the first `row_count` rows, which are those up to `last_step`."""
        for column in (self.steps, *self.measures.values()):
            del column[row_count:]
        self._discard_reporter_rows(row_count, last_step)
        self._expose_steps(last_step)

    def collect(self, model: Any) -> None:
        """Collect the current step of `model`, unless it has been collected."""
        if not self.steps or self.steps[-1] != model.steps:
            self.append_rows(model, np.array([model.steps], np.int64), model.compute_measures()[None])

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        """Return the measures and the model reporters, with a row for each collected step."""
        columns = self.model_vars | {name: np.array(column) for name, column in self.measures.items()}
        return pd.DataFrame(columns, index=pd.Index(np.array(self.steps), name="Step"))
