"""The uniform numbers of `Generator.random`, generated in a compiled loop.

numpy calls its bit generator through a function pointer for each number, and keeps the state in memory. With the state
of SFC64 in registers, the same stream is generated several times faster.
"""

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents._base.jit import as_unsigned, jit_no_refcount

__all__ = ["sample_uniforms"]

#: For fewer numbers, reading and writing the generator's state costs more than the compiled loop saves.
MIN_COMPILED_COUNT = 2048


def sample_uniforms(rng: Generator, count: int) -> NDArray[np.float64]:
    """Return exactly what `rng.random(count)` would, and leave `rng` in the same state."""
    if count < MIN_COMPILED_COUNT or not isinstance(rng.bit_generator, np.random.SFC64):
        return rng.random(count)
    uniforms = np.empty(count)
    state = rng.bit_generator.state
    _fill_uniforms(state["state"]["state"], uniforms)
    rng.bit_generator.state = state
    return uniforms


@jit_no_refcount
def _fill_uniforms(state: NDArray[np.uint64], uniforms: NDArray[np.float64]) -> None:
    """Advance the four words of Doty-Humphrey's SFC64 in `state`, and scale the top 53 bits of each output."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for index in range(len(uniforms)):
        output = a + b + counter
        counter += as_unsigned(1)
        a = b ^ (b >> as_unsigned(11))
        b = c + (c << as_unsigned(3))
        c = ((c << as_unsigned(24)) | (c >> as_unsigned(40))) + output
        uniforms[index] = numba.int64(output >> as_unsigned(11)) * 2.0**-53
    state[0], state[1], state[2], state[3] = a, b, c, counter
