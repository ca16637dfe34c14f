"""The numba decorators for all compiled kernels.

numba's disk cache detects a change only in a kernel's own file, so a kernel calls compiled code in that file alone.
With numpy's error model a division by zero gives inf and raises nothing, which lets loops be vectorized.

No kernel uses `fastmath`. numba compiles a callee, or a subroutine of its own such as `x ** 2`, once in a process with
the flags of its first caller, so rounding would depend on the order of compilation. `simd.py` has the alternatives.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

__all__ = ["STRICT_ARITHMETIC", "apply_with_cache", "as_unsigned", "jit_inline", "jit_kernel", "jit_no_refcount"]

#: The options of all compiled code. An option that is not set is inherited from the first caller.
STRICT_ARITHMETIC: dict[str, Any] = {"error_model": "numpy", "fastmath": False}


def apply_with_cache(decorator: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    """Apply the numba `decorator` with `options` to `function`, with a disk cache if a cache directory is writable."""
    try:
        return decorator(cache=True, **STRICT_ARITHMETIC | options)(function)
    except RuntimeError:  # numba has no more specific exception for "no locator available"
        return decorator(cache=False, **STRICT_ARITHMETIC | options)(function)


jit_kernel = partial(apply_with_cache, numba.njit, nogil=True)
jit_inline = partial(jit_kernel, inline="always")
#: For an inner loop that allocates no array. Reference counting of its array arguments can double its time.
jit_no_refcount = partial(jit_kernel, _nrt=False)

#: Casts an index inside a kernel. An unsigned index needs no check for negative values.
as_unsigned = numba.uint64
