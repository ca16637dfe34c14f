"""Arrays that start on a cache line, which numpy does not guarantee."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

__all__ = ["allocate_aligned"]

CACHE_LINE_BYTES = 64


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Return an uninitialized array of `shape` and `dtype` whose address is a multiple of CACHE_LINE_BYTES."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[offset : offset + byte_count].view(dtype).reshape(shape)
