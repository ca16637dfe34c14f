"""What a world's collectors need of the internals of Mesa's `DataCollector`."""

import copy
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import mesa

__all__ = ["CollectorAdapter", "collect_once_per_step"]

_IMMUTABLE_TYPES = frozenset({bool, int, float, str, tuple})


class CollectorAdapter(mesa.DataCollector):
    """A Mesa collector of `model_reporters` and `agent_reporters` that can be pickled, and filled in blocks."""

    def __init__(self, model_reporters: Mapping[str, Any] | None, agent_reporters: Mapping[str, Any] | None) -> None:
        functions = {name: _make_picklable(reporter) for name, reporter in (agent_reporters or {}).items()}
        super().__init__(model_reporters, functions)

    def _collect_reporters(self, model: mesa.Model) -> None:
        self._collection_steps: Sequence[int] = []  # Mesa appends to it
        super().collect(model)

    def _discard_reporter_rows(self, row_count: int, last_step: int) -> None:
        """Keep the model reporters' first `row_count` rows, and the agent reporters' rows up to `last_step`."""
        for name in self.model_reporters:
            del self.model_vars[name][row_count:]
        for records in (self._agent_records, self._agenttype_records):
            for step in [step for step in records if step > last_step]:
                del records[step]

    def _expose_steps(self, last_step: int) -> None:
        """Let `mesa.batch_run` request the rows of all steps up to `last_step`."""
        self._collection_steps = range(last_step + 1)

    def _record_agents(self, model: mesa.Model) -> Iterator[tuple]:
        """Override Mesa's method to evaluate one reporter at a time, which is several times faster."""
        agents = list(model.agents)
        reporters = operator.attrgetter("unique_id"), *self.agent_reporters.values()
        columns = (_copy_mutable_values(list(map(reporter, agents))) for reporter in reporters)
        return zip(itertools.repeat(model.steps), *columns)


def _copy_mutable_values(values: list) -> list:
    if set(map(type, values)) <= _IMMUTABLE_TYPES:
        return values
    return list(map(copy.deepcopy, values))


def _make_picklable(reporter: Any) -> Callable[[mesa.Agent], Any]:
    """Convert an attribute name or a [function, arguments] list to a function. Mesa would use a closure."""
    if isinstance(reporter, str):
        return operator.attrgetter(reporter)
    if isinstance(reporter, list):
        return partial(_call_reporter, *reporter)
    return reporter


def _call_reporter(function: Callable[..., Any], arguments: Sequence[Any], agent: mesa.Agent) -> Any:
    return function(agent, *arguments)


class _OncePerStep:
    """Replaces the `collect` method of a user's collector, and ignores a second call at the same step."""

    def __init__(self, collector: mesa.DataCollector) -> None:
        self._collector = collector
        self._last_step: int | None = None

    def __call__(self, model: mesa.Model) -> None:
        if model.steps != self._last_step:
            type(self._collector).collect(self._collector, model)
            self._last_step = model.steps


def collect_once_per_step(collector: mesa.DataCollector) -> None:
    """Make `collector` store one row for a step, whether the world, the user's `step`, or both call `collect`."""
    collector.collect = _OncePerStep(collector)  # type: ignore[method-assign]
