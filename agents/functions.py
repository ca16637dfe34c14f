"""The built-in functions of formulas. Users add theirs with `formula_function`, in formulas/user_functions.py.

Each function is compiled on first use into a loop over a block of rows. The evaluator calls the loops by address, so
it does not depend on any particular function. The functions that the loops call are in this file, because numba's disk
cache detects changes in one file only.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.extending import register_jitable
from numpy.typing import NDArray

from learnscape.agents._base.jit import STRICT_ARITHMETIC, apply_with_cache
from learnscape.agents._base.simd import multiply_add

__all__ = ["EDMONDS_FUNCTIONS", "FUNCTIONS", "Primitive", "compile_loop"]

ScalarFunction = Callable[..., Any]
#: A C pointer to a block of rows, which compiled code indexes like an array.
_Block = NDArray[np.floating]

_jit_scalar = register_jitable(forceinline=True, **STRICT_ARITHMETIC)


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """A function that can be an internal node of a formula.

    Attributes:
        name: Its key in `FUNCTIONS`, and its name in a formula's text.
        code: Its position in `FUNCTIONS`, from 1. Codes are never stored, because formulas are saved as text.
        arity: The number of arguments, 1 or 2.
        scalar_function: Computes the value for one row.
        symbolic: Builds the sympy expression from the sympy module and the arguments. If it is None,
            `scalar_function` is applied to the sympy arguments.
        approximation: A vectorizable version of `scalar_function`, which returns NaN outside its valid range, unless
            `range_reduction` tests that.
        edmonds_name: Its name in Edmonds' bracket notation.
        range_reduction: Returns the argument to give `approximation`, and whether the original is out of range. It runs
            in a loop of its own, because the processor overlaps more iterations of two short loops than of a long one.
    """

    name: str
    code: int
    arity: int
    scalar_function: ScalarFunction
    symbolic: ScalarFunction | None
    approximation: ScalarFunction | None
    edmonds_name: str
    range_reduction: ScalarFunction | None = None
    #: Whether its loops are cached on disk, which is safe only for the functions in this file.
    is_built_in: ClassVar[bool] = True

    def compile_scalar_function(self) -> ScalarFunction:
        """Return `scalar_function` in a form that compiled code can call."""
        return self.scalar_function

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[..., "Primitive"], tuple]:
        """Pickle by name, because primitives are compared by identity."""
        return _get_primitive, (self.name,)


FUNCTIONS: dict[str, Primitive] = {}
#: The function set of Edmonds (2001).
EDMONDS_FUNCTIONS = ("add", "subtract", "multiply", "safe_divide", "sin", "cos")


def _get_primitive(name: str) -> Primitive:
    return FUNCTIONS[name]


def _define_primitive(
    symbolic: ScalarFunction | None = None,
    *,
    approximation: ScalarFunction | None = None,
    range_reduction: ScalarFunction | None = None,
    edmonds_name: str = "",
) -> Callable[[ScalarFunction], ScalarFunction]:
    """Return a decorator that adds a scalar function to `FUNCTIONS`, under its name without outer underscores.

    `Primitive` describes the parameters. By default `edmonds_name` is the function's name in upper case.
    """

    def register_primitive(scalar_function: ScalarFunction) -> ScalarFunction:
        name = scalar_function.__name__.strip("_")
        FUNCTIONS[name] = Primitive(
            name=name,
            code=len(FUNCTIONS) + 1,
            arity=len(inspect.signature(scalar_function).parameters),
            scalar_function=scalar_function,
            symbolic=symbolic,
            approximation=approximation,
            edmonds_name=edmonds_name or name.upper(),
            range_reduction=range_reduction,
        )
        return _jit_scalar(scalar_function)

    return register_primitive


@cache
def compile_loop(primitive: Primitive, dtype: np.dtype) -> CFunc:
    """Compile the C function (output, first, second, row_count) that applies `primitive` to blocks of `dtype`."""
    scalar_function = primitive.compile_scalar_function()
    approximation = primitive.approximation or scalar_function
    range_reduction: Any = primitive.range_reduction
    count_type = np.dtype(f"i{dtype.itemsize}").type  # a wider type would halve the rows in each vector

    def apply_binary(output: _Block, first: _Block, second: _Block, row_count: int) -> None:
        for row in range(row_count):
            output[row] = scalar_function(first[row], second[row])

    def apply_unary(output: _Block, first: _Block, second: _Block, row_count: int) -> None:
        for row in range(row_count):
            output[row] = scalar_function(first[row])

    def apply_approximation(output: _Block, first: _Block, second: _Block, row_count: int) -> None:
        needs_fallback = False
        for row in range(row_count):
            result = approximation(first[row])
            output[row] = result
            needs_fallback |= math.isnan(result)
        if needs_fallback:
            for row in range(row_count):
                if math.isnan(output[row]) and not math.isnan(first[row]):
                    output[row] = scalar_function(first[row])

    def apply_reduced_approximation(output: _Block, first: _Block, second: _Block, row_count: int) -> None:
        out_of_range_count = count_type(0)
        for row in range(row_count):
            output[row], is_out_of_range = range_reduction(first[row])
            out_of_range_count = count_type(out_of_range_count + is_out_of_range)
        for row in range(row_count):
            output[row] = approximation(output[row])
        if out_of_range_count:
            for row in range(row_count):
                if range_reduction(first[row])[1]:
                    output[row] = scalar_function(first[row])

    if primitive.arity == 2:
        loop = apply_binary
    elif range_reduction is not None:
        loop = apply_reduced_approximation
    elif primitive.approximation is not None:
        loop = apply_approximation
    else:
        loop = apply_unary
    # numba names the cache file after the function. With one file for each loop, processes do not race to write it.
    loop.__qualname__ = f"{primitive.name}_{dtype}"
    pointer_type = numba.types.CPointer(numba.from_dtype(dtype))
    signature = numba.void(pointer_type, pointer_type, pointer_type, numba.intp)
    if not primitive.is_built_in:
        return numba.cfunc(signature, **STRICT_ARITHMETIC)(loop)
    return apply_with_cache(partial(numba.cfunc, signature), loop)


# Taylor coefficients, highest power first.
#: (sin r − r)/r³ as a polynomial in r².
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, 0, -1))
_SINE_SERIES_32 = tuple(np.float32(coefficient) for coefficient in _SINE_SERIES[-5:])
#: exp r as a polynomial in r.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
#: log((1 + r)/(1 − r))/r as a polynomial in r².
_LOG_SERIES = tuple(2 / n for n in range(21, 0, -2))

# π and log 2 as sums of parts with so few significant bits that their products with an integer are exact
# (Cody and Waite, 1980).
_PI_PARTS = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_PI_PARTS_32 = (np.float32(3.140625), np.float32(9.67502593994140625e-4), np.float32(1.509957990978376432e-7))
_LOG_2_PARTS = (0.6931471803691238, 1.9082149292705877e-10)

# The valid ranges of the approximations. Beyond them the range reduction is inexact, or the exponent overflows.
_MAX_SINE_ARGUMENT = 1e6
_MAX_SINE_ARGUMENT_32 = 1e4
_MAX_EXP_ARGUMENT = 700
_MIN_LOG_ARGUMENT = 1e-300
_MAX_LOG_ARGUMENT = 1e300

# The IEEE 754 format of a float64.
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
#: Adding this to a float64 rounds it to an integer, which is left in the low bits of the sum.
_ROUNDING_OFFSET = 1.5 * 2.0**_MANTISSA_BITS
_ROUNDING_OFFSET_32 = np.float32(1.5 * 2.0**23)


@_jit_scalar
def _evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial at `x` by Horner's method."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = multiply_add(total, x, coefficient)
    return total


@_jit_scalar
def _subtract_multiple(x: float, multiplier: float, parts: tuple[float, ...]) -> float:
    """Compute x − multiplier·Σ parts, one part at a time."""
    for part in parts:
        x = multiply_add(multiplier, -part, x)
    return x


@_jit_scalar
def _negate_if_odd(x: Any, offset_integer: Any) -> Any:
    """Return −x if the lowest bit of the float `offset_integer` is set, by shifting that bit onto the sign."""
    if isinstance(x, np.float32):
        sign_bit_32 = np.float32(offset_integer).view(np.int32) << 31
        return np.int32(np.float32(x).view(np.int32) ^ sign_bit_32).view(np.float32)
    sign_bit = np.float64(offset_integer).view(np.int64) << 63
    return np.int64(np.float64(x).view(np.int64) ^ sign_bit).view(np.float64)


@_jit_scalar
def _reduce_shifted_sine(x: Any, shift: float) -> tuple[Any, bool]:
    """Return r such that |r| ≤ π/2 and sin r = sin(x + shift·π), and whether `x` is too large for that."""
    pi_parts: Any
    rounding_offset: Any
    if isinstance(x, np.float32):
        pi_parts = _PI_PARTS_32
        rounding_offset = _ROUNDING_OFFSET_32
        max_argument = _MAX_SINE_ARGUMENT_32
    else:
        pi_parts = _PI_PARTS
        rounding_offset = _ROUNDING_OFFSET
        max_argument = _MAX_SINE_ARGUMENT
    float_type = type(x)
    offset_half_periods = multiply_add(x, 1 / math.pi, shift) + rounding_offset
    r = _subtract_multiple(x, offset_half_periods - rounding_offset - float_type(shift), pi_parts)
    return _negate_if_odd(r, offset_half_periods), abs(x) >= float_type(max_argument)


@_jit_scalar
def _reduce_sin(x: float) -> tuple[float, bool]:
    return _reduce_shifted_sine(x, 0.0)


@_jit_scalar
def _reduce_cos(x: float) -> tuple[float, bool]:
    return _reduce_shifted_sine(x, 0.5)


@_jit_scalar
def _approximate_sin(r: Any) -> Any:
    """Compute sin r for |r| ≤ π/2, in the precision of `r`."""
    if isinstance(r, np.float32):
        series_sum = _evaluate_polynomial(_SINE_SERIES_32, r * r)
    else:
        series_sum = _evaluate_polynomial(_SINE_SERIES, r * r)
    return multiply_add(r * (r * r), series_sum, r)


@_jit_scalar
def _approximate_exp(x: float) -> float:
    """Compute exp x as 2ᵏ·exp r, where x = k·log 2 + r. 2ᵏ is built by shifting k into the exponent bits."""
    offset_k = multiply_add(np.float64(x), 1 / math.log(2), _ROUNDING_OFFSET)
    k = offset_k - _ROUNDING_OFFSET
    scale_bits = (np.float64(offset_k).view(np.int64) + _EXPONENT_BIAS) << _MANTISSA_BITS
    scale = np.int64(scale_bits).view(np.float64)
    result = scale * _evaluate_polynomial(_EXP_SERIES, _subtract_multiple(np.float64(x), k, _LOG_2_PARTS))
    return result if abs(x) < _MAX_EXP_ARGUMENT else math.nan


@_jit_scalar
def _approximate_log(x: float) -> float:
    """Compute log x as k·log 2 + log m, where x = 2ᵏ·m, √½ ≤ m < √2 and m = (1 + r)/(1 − r)."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    m = np.int64(bits - (k << _MANTISSA_BITS)).view(np.float64)
    r = (m - 1) / (m + 1)
    result = multiply_add(r, _evaluate_polynomial(_LOG_SERIES, r * r), np.int32(k) * math.log(2))
    return result if (x > _MIN_LOG_ARGUMENT) & (x < _MAX_LOG_ARGUMENT) else math.nan


@_define_primitive(edmonds_name="PLUS")
def _add(a: float, b: float) -> float:
    return a + b


@_define_primitive(edmonds_name="MINUS")
def _subtract(a: float, b: float) -> float:
    return a - b


@_define_primitive(edmonds_name="TIMES")
def _multiply(a: float, b: float) -> float:
    return a * b


@_define_primitive()
def _divide(a: float, b: float) -> float:
    return a / b


@_define_primitive(lambda sympy, a, b: sympy.Piecewise((1, sympy.Eq(b, 0)), (a / b, True)), edmonds_name="SAFEDIVIDE")
def _safe_divide(a: float, b: float) -> float:
    return a / b if b != 0 else type(a)(1)


@_define_primitive()
def _power(a: float, b: float) -> float:
    return a**b


@_define_primitive()
def _negate(a: float) -> float:
    return -a


@_define_primitive()
def _square(a: float) -> float:
    return a * a


@_define_primitive(lambda sympy, a: sympy.sqrt(a))
def _sqrt(a: float) -> float:
    return math.sqrt(a)


@_define_primitive(lambda sympy, a: sympy.sin(a), approximation=_approximate_sin, range_reduction=_reduce_sin)
def _sin(a: float) -> float:
    return math.sin(a)


@_define_primitive(lambda sympy, a: sympy.cos(a), approximation=_approximate_sin, range_reduction=_reduce_cos)
def _cos(a: float) -> float:
    return math.cos(a)


@_define_primitive(lambda sympy, a: sympy.exp(a), approximation=_approximate_exp)
def _exp(a: float) -> float:
    return math.exp(a)


@_define_primitive(lambda sympy, a: sympy.log(a), approximation=_approximate_log)
def _log(a: float) -> float:
    return math.log(a)


@_define_primitive(lambda sympy, a: sympy.Abs(a))
def _abs(a: float) -> float:
    return abs(a)


@_define_primitive(lambda sympy, a: sympy.tanh(a))
def _tanh(a: float) -> float:
    return math.tanh(a)


@_define_primitive(lambda sympy, a, b: sympy.Max(a, b))
def _max(a: float, b: float) -> float:
    return b if a < b else a


@_define_primitive(lambda sympy, a, b: sympy.Min(a, b))
def _min(a: float, b: float) -> float:
    return b if a > b else a


@_define_primitive(lambda sympy, a: sympy.Max(a, 0))
def _hinge(a: float) -> float:
    """Written as max(a, 0). Its zero is not a node, so tuning cannot change it."""
    return type(a)(0) if a < 0 else a
