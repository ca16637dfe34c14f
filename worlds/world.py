"""The base class of all worlds: seeding, stepping in blocks, and data collection."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import mesa
import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import display_progress
from learnscape.agents._base.validation import Seed, check_integer, check_number, resolve_seed
from learnscape.worlds.collector import Collector
from learnscape.worlds.interrupts import defer_interrupt
from learnscape.worlds.mesa_adapter.collector import collect_once_per_step
from learnscape.worlds.mesa_adapter.model import ModelAdapter
from learnscape.worlds.schedules import Schedule

__all__ = ["Checkpoint", "World"]


class Checkpoint(NamedTuple):
    """The state of a world at a completed step."""

    steps: int
    time: float
    row_count: int
    generator_states: list[Mapping[str, Any]]
    random_state: tuple | None
    population: Any


class World(ModelAdapter):
    """A Mesa model whose state is stored in arrays, so that many steps can run without returning to Python.

    A world is always at a completed step: if Ctrl-C or another exception ends a step early, that step is undone.

    A subclass calls `super().__init__`, builds its state and `schedule`, and calls `_initialize_run`. It implements
    `_run_block`, `_save_population`, `_restore_population`, `_create_agents`, `compute_measures` and `summary`.

    Args:
        seed: An integer, or a numpy generator to draw one from. By default a random one is generated.
        rng: Mesa's name for `seed`.

    Attributes:
        seed: The integer that reproduces this run.
        collector: The built-in measures, and the reporters that the world was given.
        datacollector: `collector`, unless another `mesa.DataCollector` is assigned. The world then fills both.

    Raises:
        InputError: Both `seed` and `rng` are given, or the seed is not a non-negative integer.
    """

    schedule: Schedule
    #: Enough updates to amortize Python's overhead, and few enough to fit in the processor's cache.
    _updates_per_block = 1 << 15
    #: Whether steps run a user's Python code, which may use Mesa's generators and keep state that cannot be undone.
    _runs_user_code = False
    #: The attributes that a world is built from, which cannot be assigned afterwards.
    _read_only_attributes: tuple[str, ...] = ("schedule", "seed", "collector")

    def __init__(self, seed: Seed = None, rng: Seed = None) -> None:
        if seed is not None and rng is not None:
            raise InputError("Give seed or rng, not both.", parameter="seed")
        self.seed = resolve_seed(rng if seed is None else seed)
        super().__init__(self.seed)
        self._seed_sequence = np.random.SeedSequence(self.seed)
        self._generators: list[np.random.Generator] = []

    def __setattr__(self, name: str, value: Any) -> None:
        is_initialized = "collector" in self.__dict__
        if is_initialized and name in self._read_only_attributes:
            raise AttributeError(f"{name} is fixed when a world is created. Create a new world with another {name}.")
        if name == "datacollector" and not isinstance(value, Collector):
            collect_once_per_step(value)
        super().__setattr__(name, value)
        if is_initialized and name in ("rng", "random"):  # Mesa's `reset_rng` assigns `rng`
            self._reseed_from(value)

    def run(self, steps: int) -> Self:
        """Advance the world. The result is the same however a run is split into calls.

        Args:
            steps: The number of generations.

        Returns:
            The world itself.

        Raises:
            InputError: `steps` is not a non-negative integer, or the run would exceed a limit on memory.
        """
        steps = check_integer("steps", steps, minimum=0)
        self.check_run_length(steps)
        if not self.overrides_step:
            self._run_steps(steps)
            return self
        for completed_count in range(1, steps + 1):
            if self.running:
                self.step()
            display_progress("Running", completed_count, steps)
        return self

    def run_for(self, duration: float) -> None:
        """Run the steps, and any timed events, of the next `duration` units of time. A step takes one unit."""
        self._advance_time(self.time + check_number("duration", duration, minimum=0))

    def run_until(self, end_time: float) -> None:
        """Run the steps, and any timed events, up to `end_time`."""
        self._advance_time(check_number("end_time", end_time, minimum=self.time))

    def check_run_length(self, step_count: int) -> None:
        """Raise InputError if `step_count` further steps would exceed a limit on memory."""

    def compute_measures(self) -> NDArray[np.float64]:
        """Return the built-in measures of the current population."""
        raise NotImplementedError

    def summary(self) -> dict[str, float]:
        """Return the measures that summarize the run, which a sweep reports."""
        raise NotImplementedError

    def _run_block(self, order: NDArray[np.int32], is_collected: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Run a step for each row of `order`, and return a row of measures for each step that `is_collected`."""
        raise NotImplementedError

    def _save_population(self) -> Any:
        """Return what `_restore_population` needs to undo the next block. The base class saves the generators."""
        raise NotImplementedError

    def _restore_population(self, saved_population: Any) -> None:
        raise NotImplementedError

    def _record_observation(self) -> None:
        """Record the current population, after a step of a subclass that overrides `step`."""

    def _complete_agent_steps(self) -> None:
        pass

    def _spawn_rng(self) -> np.random.Generator:
        """Return an independent generator. With one for each purpose, draws do not depend on how steps are split."""
        self._generators.append(np.random.Generator(np.random.SFC64(self._seed_sequence.spawn(1)[0])))
        return self._generators[-1]

    def _reseed_generators(self, entropy: int) -> None:
        seeds = np.random.SeedSequence(entropy).spawn(len(self._generators))
        for generator, seed in zip(self._generators, seeds, strict=True):
            generator.bit_generator.state = np.random.SFC64(seed).state

    def _initialize_run(
        self,
        measure_names: Sequence[str],
        *,
        collect_every: int,
        model_reporters: Mapping[str, Any] | None,
        agent_reporters: Mapping[str, Any] | None,
    ) -> None:
        """Create the collector, and collect step 0."""
        interval = check_integer("collect_every", collect_every, minimum=0)
        self.collector = Collector(measure_names, interval, model_reporters, agent_reporters)
        if "datacollector" not in self.__dict__:
            self.datacollector: mesa.DataCollector = self.collector
        self.collector.collect(self)

    def _prepare_run(self) -> None:
        self._collect_assigned()

    def _collect_assigned(self) -> None:
        """Fill a collector that the user assigned, if the current step is one to collect."""
        if self.datacollector is not self.collector and self.collector.steps[-1] == self.steps:
            self.datacollector.collect(self)

    def _observe_step(self) -> None:
        self._record_observation()
        if self.collector.select_steps(self.steps - 1, 1)[0]:
            self.collector.collect(self)
            self._collect_assigned()

    def _create_checkpoint(self) -> Checkpoint:
        generator_states = [generator.bit_generator.state for generator in self._generators]
        random_state = None
        if self._runs_user_code or self.overrides_step:
            generator_states.append(self.rng.bit_generator.state)
            random_state = self.random.getstate()
        row_count = len(self.collector.steps)
        return Checkpoint(self.steps, self.time, row_count, generator_states, random_state, self._save_population())

    def _restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._rewind_clock(checkpoint.steps, checkpoint.time)
        self._observation_pending = False
        self.collector.discard_rows(checkpoint.row_count, checkpoint.steps)
        for generator, state in zip([*self._generators, self.rng], checkpoint.generator_states, strict=False):
            generator.bit_generator.state = state
        if checkpoint.random_state is not None:
            self.random.setstate(checkpoint.random_state)
        self._restore_population(checkpoint.population)

    def _run_steps(self, step_count: int) -> None:
        end_step = self.steps + step_count
        self.check_run_length(step_count)
        if self._in_overridden_step:  # its wrapper defers Ctrl-C and runs the events
            while self.steps < end_step:
                self._flush_observation()
                self._run_atomic_block(1)
            return
        self._prepare_run()
        with defer_interrupt() if self._runs_user_code else nullcontext() as deliver_interrupt:
            while self.steps < end_step:
                self._run_events(self.steps + 1, inclusive=False)
                self._run_atomic_block(min(end_step - self.steps, self._get_max_block_length()))
                self._collect_assigned()
                self._run_events(self.steps, inclusive=True)
                display_progress("Running", step_count - (end_step - self.steps), step_count)
                if deliver_interrupt:
                    deliver_interrupt()

    def _get_max_block_length(self) -> int:
        """Return the number of steps until a user's code must run, at most a block's worth."""
        if self._runs_user_code or self._has_time_listeners:
            return 1
        block_length = max(1, self._updates_per_block // self.schedule.size)
        interval = self.collector.interval
        if interval and (self.collector.has_reporters or self.datacollector is not self.collector):
            return min(block_length, interval - self.steps % interval)
        return block_length

    def _run_atomic_block(self, step_count: int) -> None:
        """Run and collect `step_count` steps or, if an exception interrupts them, none."""
        checkpoint = self._create_checkpoint()
        try:
            if self._in_overridden_step:  # the step is collected when the subclass's `step` returns
                is_collected = np.zeros(step_count, np.bool_)
            else:
                is_collected = self.collector.select_steps(self.steps, step_count)
            self._set_time(self.steps + step_count)
            rows = self._run_block(self.schedule.sample_order(step_count), is_collected)
            collected_steps = is_collected.nonzero()[0] + (self.steps + 1)
            self._count_steps(step_count)
            self.collector.append_rows(self, collected_steps, rows)
        except BaseException:
            self._restore_checkpoint(checkpoint)
            raise
