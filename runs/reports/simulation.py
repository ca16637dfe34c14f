"""Running a world for a command: with a progress bar, and so that Ctrl-C keeps the completed steps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from learnscape.runs.reports.report import Report
from learnscape.worlds.world import World

__all__ = ["Interruption", "catch_interrupt", "run_in_parts"]


PROGRESS_UPDATE_COUNT = 100


@dataclass
class Interruption:
    """Whether Ctrl-C ended the block of `catch_interrupt`."""

    occurred: bool = False

    def annotate_report(self, report: Report, world: World) -> None:
        """State in `report` which steps of `world` it covers, if there was an interruption."""
        if self.occurred:
            report.metadata["interrupted"] = True
            report.notes.insert(0, f"Interrupted after {world.steps:,} completed generations (seed {world.seed}).")


@contextmanager
def catch_interrupt(interruption: Interruption) -> Iterator[None]:
    """Record Ctrl-C in `interruption`, and continue after the block."""
    try:
        yield
    except KeyboardInterrupt:
        interruption.occurred = True
        print("Interrupted. Reporting the completed generations.", file=sys.stderr)


def run_in_parts(world: World, step_count: int, update_progress: Callable[[float, float], None]) -> None:
    """Run `step_count` steps, and report the progress between parts."""
    world.check_run_length(step_count)
    end_step = world.steps + step_count
    while world.steps < end_step:
        world.run(min(end_step - world.steps, max(1, step_count // PROGRESS_UPDATE_COUNT)))
        update_progress(world.steps, end_step)
