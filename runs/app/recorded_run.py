"""The run that a page displays, with its report and the Python script that reproduces it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.runs.app.archive import archive_report
from learnscape.runs.app.scripts import RecordedCall, format_script
from learnscape.runs.reports.report import Report
from learnscape.viz.components import get_world_lock

__all__ = ["RecordedRun"]


@dataclass(eq=False)
class RecordedRun:
    """A world, and the method calls that have advanced it.

    Attributes:
        call: The call that creates the world.
        summarize: Builds the command's report of this run.
        description: A sentence on the task, the game or the data.
        max_steps: The limit on the length of the run.
        values: The values of the page's inputs.
        notes: What the readers of the run's files excluded, merged or assumed.
        method_calls: The name of each method that has been called, with its number of steps.
    """

    call: RecordedCall
    summarize: Callable[["RecordedRun"], Report]
    description: str
    max_steps: int = 1_000_000
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    method_calls: list[tuple[str, int]] = field(init=False, default_factory=list)
    world: Any = field(init=False)

    def __post_init__(self) -> None:
        self.world = self.call()

    def check_step_count(self, step_count: int) -> None:
        """Raise InputError if `step_count` further steps would exceed `max_steps`."""
        if self.world.steps + step_count > self.max_steps:
            raise InputError(
                f"The app keeps at most {self.max_steps:,} generations of this world. Reset it, make it smaller, or "
                "continue in Python."
            )

    def advance_world(self, step_count: int, method_name: str = "run") -> None:
        """Call the world's method `method_name`, "run" or "consolidate", and record the steps that it completes."""
        self.check_step_count(step_count)
        first_step = self.world.steps
        if self.method_calls and self.method_calls[-1][0] == method_name:
            first_step -= self.method_calls.pop()[1]
        try:
            getattr(self.world, method_name)(step_count)
        finally:
            self.method_calls.append((method_name, self.world.steps - first_step))

    def build_report(self) -> Report:
        """Return the command's report of the steps so far. Its figures must be drawn under the world's lock."""
        report = self.summarize(self)
        report.notes[:0] = self.notes
        return report

    def build_archive(self) -> bytes:
        """Return a zip archive of the files that the command's `--out` writes."""
        with get_world_lock(self.world):
            return archive_report(self.build_report())

    def format_script(self) -> str:
        """Return the Python script that reproduces the run and writes its tables."""
        statements = [f"world.{method_name}({step_count})" for method_name, step_count in self.method_calls]
        world_name = self.call.function.__name__.removesuffix("World").lower()
        statements.append(f'save_tables(world, "{world_name}-results")')
        world = self.call.assign_variable("world", self.world)
        return format_script(world, statements, ["from learnscape.runs import save_tables"])
