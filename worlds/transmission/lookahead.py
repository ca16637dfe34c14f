"""Steps of a transmission world that are computed as a block, and then consumed by one call of `step` each.

A step of a small world costs far less than the Python calls that set it up. Results do not depend on how steps are
split, so a precomputed step is the one that the world would have run, unless its state has been changed since.
"""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from learnscape.worlds.transmission.measures import Measures
from learnscape.worlds.transmission.state import TransmissionState

__all__ = ["Lookahead"]


class Lookahead:
    """The steps that follow a world's current one. While it exists, the world's generators are at an arbitrary step.

    Args:
        state: The world's state, which is not modified.
        generators: All the generators of `state`.
        initial_step: The world's step count.

    Attributes:
        initial_step: The step that precedes the first precomputed one.
        final_step: The last precomputed step, or `initial_step` if there is none.
        hypotheses: The hypotheses after each step, as an array [step, node, …].
        task_indices: The task indices after each step.
        populations: The observed population after each step.
        measure_rows: The built-in measures after each step.
    """

    def __init__(self, state: TransmissionState, generators: Sequence[Generator], initial_step: int) -> None:
        self.initial_step = self.final_step = initial_step
        self._initial_state = replace(state, hypotheses=state.hypotheses.copy(), task_indices=state.task_indices.copy())
        self._generators = generators
        self._generator_states = {initial_step: self._get_generator_states()}

    def compute_steps(self, step_count: int, measures: Measures) -> None:
        """Precompute `step_count` steps, or none if data have zero likelihood, which is counted only by block."""
        state = replace(self._initial_state, zero_likelihood_count=0)
        batch, population_rows = state.run_updates(state.schedule.sample_order(step_count))
        if state.zero_likelihood_count:
            return
        self.hypotheses = batch.hypotheses.take(population_rows, axis=0)
        self.task_indices = batch.task_indices.take(population_rows)
        observations = state.population.tasks[0].compute_observations(batch.hypotheses)
        self.populations = observations.take(population_rows, axis=0)
        self.measure_rows: list[list[float]] = measures(self.populations).tolist()
        self._generator_states[self.initial_step + step_count] = self._get_generator_states()
        self.final_step = self.initial_step + step_count

    def restore_generators(self, step: int) -> None:
        """Put the generators in the state that they have after `step`, by repeating steps if that was not saved."""
        saved_step = step if step in self._generator_states else self.initial_step
        for generator, generator_state in zip(self._generators, self._generator_states[saved_step], strict=True):
            generator.bit_generator.state = generator_state
        if saved_step < step:
            state = replace(self._initial_state)
            state.run_updates(state.schedule.sample_order(step - saved_step))

    def _get_generator_states(self) -> list:
        return [generator.bit_generator.state for generator in self._generators]
