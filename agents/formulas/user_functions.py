"""The functions of formulas that users define."""

import inspect
import math
import uuid
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType
from typing import Any, Self, overload

import numba
import numpy as np
from numba.core.errors import NumbaError

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import STRICT_ARITHMETIC
from learnscape.agents._base.pickling import dump_with_user_code, load_with_user_code
from learnscape.agents._base.user_code import is_user_namespace
from learnscape.agents.functions import FUNCTIONS, Primitive, ScalarFunction

__all__ = ["UserPrimitive", "formula_function"]

_jit_uncached = partial(numba.njit, boundscheck=True, **STRICT_ARITHMETIC)


class UserPrimitive(Primitive):
    """A user's function of formulas. Calling it calls that function, which is `__wrapped__`."""

    is_built_in = False
    __wrapped__: Any
    #: Identifies one execution of `formula_function`, in every process that unpickles its result.
    _definition_id: str

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the user's function in Python."""
        return self.__wrapped__(*arguments, **keywords)

    def register_name(self) -> None:
        """Make this the function that its name refers to."""
        FUNCTIONS[self.name] = self

    def compile_scalar_function(self) -> ScalarFunction:
        """Compile the function, with the present values of its globals. The result gives NaN for an exception."""
        function = _compile_with_callees(self.__wrapped__, {})

        # An exception cannot leave the C function that calls these.
        def call_unary(a: float) -> float:
            try:
                return function(a)
            except Exception:
                return math.nan

        def call_binary(a: float, b: float) -> float:
            try:
                return function(a, b)
            except Exception:
                return math.nan

        signature = numba.float64(*[numba.float64] * self.arity)
        try:
            return _jit_uncached(signature)(call_unary if self.arity == 1 else call_binary)
        except NumbaError as error:
            from learnscape.agents.games.compiler.pipeline import summarize_numba_error

            raise InputError(
                f"The formula function {self.name} cannot be compiled: {summarize_numba_error(error)} It must return "
                "a number, and can use arithmetic, math, numpy and your other functions.",
                parameter="functions",
            ) from error

    def __reduce__(self) -> tuple[Callable[..., Primitive], tuple]:
        """Pickle the code too, so that another process can use the function."""
        return _restore_primitive, (
            self.name,
            self._definition_id,
            dump_with_user_code((self.__wrapped__, self.symbolic)),
        )

    def __deepcopy__(self, memo: dict) -> Self:
        return self


@overload
def formula_function(function: ScalarFunction, *, symbolic: ScalarFunction | None = None) -> UserPrimitive: ...


@overload
def formula_function(*, symbolic: ScalarFunction | None = None) -> Callable[[ScalarFunction], UserPrimitive]: ...


def formula_function(function: ScalarFunction | None = None, *, symbolic: ScalarFunction | None = None) -> Any:
    """Let formulas call a function under its name, which replaces any earlier one of yours. Use it as a decorator.

    The function is compiled on first use, and its global variables keep the values that they have then. Where it
    raises an exception, the formula is undefined.

    Args:
        function: Computes a number from one or two numbers. Any further parameters need defaults.
        symbolic: Builds its sympy expression from the sympy module and the arguments, as `lambda sympy, x:
            sympy.erf(x)` does. By default it is exported as an undefined function of the same name.

    Returns:
        The function, which `functions=` accepts in a list. Its name is accepted too.

    Raises:
        InputError: `function` is not defined with `def`, has a built-in name, or does not take one or two arguments.
    """
    if function is None:
        return partial(formula_function, symbolic=symbolic)
    if isinstance(function, UserPrimitive):
        symbolic = symbolic or function.symbolic
        function = function.__wrapped__
    function = getattr(function, "py_func", function)  # removes numba's decorator
    if not isinstance(function, FunctionType) or not function.__name__.isidentifier():
        raise InputError(f"A formula function must be defined with def, not as {function!r:.60}.", parameter="function")
    name = function.__name__
    previous = FUNCTIONS.get(name)
    if name == "edmonds" or (previous is not None and previous.is_built_in):
        raise InputError(f'"{name}" is a built-in name in formulas. Give your function another.', parameter="function")
    parameters = inspect.signature(function).parameters.values()
    arity = sum(parameter.default is parameter.empty for parameter in parameters)
    if arity not in (1, 2):
        raise InputError(f"{name} needs {arity} arguments, but a function in a formula gets 1 or 2.")

    primitive = UserPrimitive(
        name=name,
        code=len(FUNCTIONS) + 1 if previous is None else previous.code,
        arity=arity,
        scalar_function=np.errstate(all="ignore")(function),
        symbolic=symbolic or partial(_build_undefined_call, name),
        approximation=None,
        edmonds_name=name.upper(),
    )
    vars(primitive).update(__wrapped__=function, __doc__=function.__doc__, _definition_id=uuid.uuid4().hex)
    primitive.register_name()
    return primitive


def _build_undefined_call(name: str, sympy: Any, *arguments: Any) -> Any:
    return sympy.Function(name)(*arguments)


def _restore_primitive(name: str, definition_id: str, pickled_functions: bytes) -> Primitive:
    """Return the primitive with `definition_id`, after defining it unless it is the present one of that `name`."""
    if getattr(FUNCTIONS.get(name), "_definition_id", None) != definition_id:
        function, symbolic = load_with_user_code(pickled_functions)
        vars(formula_function(function, symbolic=symbolic)).update(_definition_id=definition_id)
    return FUNCTIONS[name]


def _compile_with_callees(function: FunctionType, dispatchers: dict[FunctionType, Any]) -> Any:
    """Return a compiled copy of `function`, which calls compiled copies of the user's other functions."""

    def convert_reference(value: Any) -> Any:
        callee = value.__wrapped__ if isinstance(value, UserPrimitive) else value
        if isinstance(callee, FunctionType) and (
            callee.__globals__ is function.__globals__ or is_user_namespace(callee.__globals__)
        ):
            return dispatchers.get(callee) or _compile_with_callees(callee, dispatchers)
        return value

    namespace = dict(function.__globals__)
    closure = tuple(CellType() for _ in function.__code__.co_freevars)
    copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, closure)
    copy.__module__ = __name__  # numba imports this module, and a worker may be unable to import the original one
    dispatchers[function] = _jit_uncached(copy)  # before its references are converted, because one may lead back to it
    for name in namespace.keys() & function.__code__.co_names:
        namespace[name] = convert_reference(namespace[name])
    for cell, original_cell in zip(closure, function.__closure__ or (), strict=True):
        cell.cell_contents = convert_reference(original_cell.cell_contents)
    return dispatchers[function]
