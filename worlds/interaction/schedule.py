"""The schedule of an interaction world, whose draws would otherwise take half the time of a simple game."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from learnscape.agents._base.jit import as_unsigned, jit_no_refcount
from learnscape.agents.games.buffers import get_buffer
from learnscape.worlds.schedules import Schedule

__all__ = ["InteractionSchedule"]


@dataclass
class InteractionSchedule(Schedule):
    """A schedule with the same orders as its base class, and a uniform draw for the partner of each update.

    The results are buffers, which the next call for any schedule overwrites. Both generators must be SFC64.
    """

    partner_rng: np.random.Generator

    @override
    def sample_order(self, step_count: int) -> NDArray[np.int32]:
        if self.name != "random":
            return super().sample_order(step_count)
        order = get_buffer("order", (step_count, self.size), np.int32)
        state = self.rng.bit_generator.state
        _fill_order(state["state"]["state"], self.size, order.ravel(), get_buffer("uniforms", (order.size,), float))
        self.rng.bit_generator.state = state
        return order

    def sample_partner_uniforms(self, order: NDArray[np.int32]) -> NDArray[np.float64]:
        """Return a draw for each update in `order`, which is the last result of `sample_order`."""
        uniforms = get_buffer("uniforms", order.shape, float)
        return uniforms if self.name == "random" else self.partner_rng.random(out=uniforms)


@jit_no_refcount
def _fill_order(state: NDArray, size: int, order: NDArray, uniforms: NDArray) -> None:
    """Split each `rng.random() * size` into its integer part and its fraction, which is independent and uniform.

    This is the SFC64 generator with its state in registers. numpy calls a function for each draw.
    """
    a, b, c, counter = state[0], state[1], state[2], state[3]
    unit = size * 2.0**-53
    for index in range(len(order)):
        bits = a + b + counter
        counter += as_unsigned(1)
        a = b ^ (b >> as_unsigned(11))
        b = c + (c << as_unsigned(3))
        c = ((c << as_unsigned(24)) | (c >> as_unsigned(40))) + bits
        position = np.int64(bits >> as_unsigned(11)) * unit
        order[index] = np.int32(position)
        uniforms[index] = position - np.trunc(position)
    state[0], state[1], state[2], state[3] = a, b, c, counter
