"""The state of a page in one tab: its inputs, its last valid result, and any error. It renders nothing."""

import logging
import operator
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import solara
from mesa.visualization.utils import force_update

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.progress import report_progress
from learnscape.runs.app.jobs import JobQueue
from learnscape.runs.app.labels import quote_label
from learnscape.runs.app.recorded_run import RecordedRun
from learnscape.runs.readers.files import Upload
from learnscape.runs.readers.notes import collect_reader_notes, take_reader_notes
from learnscape.runs.reports.simulation import PROGRESS_UPDATE_COUNT
from learnscape.viz.components import get_world_lock

__all__ = ["PageResult", "PageState", "WorldPageState"]

MAX_MESSAGE_LENGTH = 800


class PageResult(Protocol):
    """What a page shows, and what can be taken away from it."""

    def format_script(self) -> str:
        """Return a Python script that computes the same tables."""

    def build_archive(self) -> bytes:
        """Return a zip archive of the files that the command's `--out` writes."""


Result = TypeVar("Result", bound=PageResult)


class PageState(Generic[Result]):
    """The state of the page `name`, whose inputs start at `values`.

    Attributes:
        values: The value of each input, valid or not.
        result: The last result that could be computed. A failure leaves it in place.
        message: The last failure, or "".
        uploads: The files that were uploaded to this page, by name.
        jobs: The page's long computations.
    """

    def __init__(self, name: str, values: dict[str, Any]) -> None:
        self.name = name
        self.values = solara.reactive(values, equals=operator.is_)
        self.result: solara.Reactive[Result | None] = solara.reactive(None, equals=operator.is_)
        self.message = solara.reactive("")
        self.uploads: dict[str, Upload] = {}
        self.jobs = JobQueue(self.show_error)

    def set_values(self, **changes: Any) -> None:
        """Change input values, and compute nothing."""
        self.values.set(self.values.peek() | changes)

    def apply_changes(self, **changes: Any) -> None:
        """Change input values, as the user has."""
        self.message.set("")
        self.set_values(**changes)

    def cancel_jobs(self) -> None:
        """End the page's jobs, as the user has requested."""
        self.jobs.cancel_jobs()

    def show_error(self, description: str, error: Exception) -> None:
        """Display the `error` that ended the action `description`, such as "Building the world"."""
        if isinstance(error, InputError):
            message = error.format_message(quote_label)
        else:
            logging.getLogger(__name__).error("%s failed", description, exc_info=error)
            message = f"{description} failed with these inputs ({type(error).__name__}: {error}). Try other values."
        self.message.set(textwrap.shorten(message, MAX_MESSAGE_LENGTH, placeholder="…"))


class WorldPageState(PageState[RecordedRun]):
    """The state of a page whose world `start_run` builds from the input values, whenever one of them changes."""

    def __init__(self, name: str, start_run: Callable[..., RecordedRun], values: dict[str, Any]) -> None:
        super().__init__(name, values)
        self._start_run = start_run

    def apply_changes(self, **changes: Any) -> None:
        """Change input values, and start a new run unless they are again those of the current run."""
        self.jobs.cancel_jobs()
        super().apply_changes(**changes)
        run = self.result.peek()
        if run is None or run.values != self.values.peek():
            self.restart_run()

    def cancel_jobs(self) -> None:
        """End the page's jobs, and say so if the world of the inputs has therefore not been built."""
        super().cancel_jobs()
        run = self.result.peek()
        if run is None or run.values != self.values.peek():
            self.message.set("The world of these inputs was not built. Reset builds it.")

    def restart_run(self) -> None:
        """Replace the run by a new one, if the input values are valid."""
        self.jobs.cancel_jobs()
        self.jobs.submit_job("Building the world", partial(self.build_run, self.values.peek()), self.show_run)

    def build_run(self, values: dict[str, Any]) -> RecordedRun:
        """Return a new run of `values`, with the notes of the readers."""
        with collect_reader_notes(quote_label):
            run = self._start_run(**values)
            run.notes = take_reader_notes()
        run.values = values
        return run

    def show_run(self, run: RecordedRun) -> None:
        """Make `run` the current run."""
        self.message.set("")
        self.result.set(run)

    def step_world(self) -> None:
        """Run one step after any jobs, for Mesa's controls, which then update the page."""
        self.jobs.wait_until_idle()
        if run := self.result.peek():
            try:
                with get_world_lock(run.world):
                    run.advance_world(1)
            except Exception as error:
                self.show_error("Running the world", error)

    def advance_world(self, step_count: int, method_name: str = "run") -> None:
        """Submit a job that calls the world's `method_name`. Cancelling it keeps the completed steps."""

        def run_steps() -> None:
            run = self.result.peek()
            if run is None:
                return
            run.check_step_count(step_count)
            part_length = max(1, step_count // PROGRESS_UPDATE_COUNT)
            for completed_count in range(0, step_count, part_length):
                report_progress("Running the world", completed_count, step_count)
                with get_world_lock(run.world):
                    run.advance_world(min(part_length, step_count - completed_count), method_name)

        self.jobs.submit_job("Running the world", run_steps, on_end=force_update)
