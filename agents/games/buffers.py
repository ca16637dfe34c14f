"""Temporary arrays that are reused. The page faults of new ones would cost more than the updates of a simple game."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike, NDArray

__all__ = ["get_buffer"]

#: A larger buffer is not kept, so that a finished world leaves little memory behind.
MAX_RETAINED_BYTES = 1 << 24

_thread_buffers = threading.local()


def get_buffer(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Return an uninitialized array that is valid until this thread's next call with the same `name`."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = getattr(_thread_buffers, name, None)
    if buffer is None or len(buffer) < byte_count:
        buffer = np.empty(byte_count, np.uint8)
        if byte_count <= MAX_RETAINED_BYTES:
            setattr(_thread_buffers, name, buffer)
    return np.ndarray(shape, dtype, buffer)
