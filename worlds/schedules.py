"""The four update schedules: the order of updates, and which population each update reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.uniforms import sample_uniforms
from learnscape.agents._base.validation import match_choice

__all__ = ["SCHEDULES", "Schedule"]

SCHEDULES = ("synchronous", "shuffled", "fixed", "random")


@dataclass
class Schedule:
    """The order of updates among `size` agents. A step is `size` updates."""

    name: str
    size: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.name = match_choice("schedule", self.name, SCHEDULES)

    @property
    def is_synchronous(self) -> bool:
        """Whether updates read the previous generation. Otherwise they read the current population."""
        return self.name == "synchronous"

    def sample_order(self, step_count: int) -> NDArray[np.int32]:
        """Return the agent of each update, with a row for each step. Splitting steps does not change it."""
        if self.name == "random":
            uniforms = sample_uniforms(self.rng, step_count * self.size)
            uniforms *= self.size
            return uniforms.astype(np.int32).reshape(step_count, self.size)
        order = np.empty((step_count, self.size), np.int32)
        order[:] = np.arange(self.size, dtype=np.int32)
        return self.rng.permuted(order, axis=1, out=order) if self.name == "shuffled" else order
