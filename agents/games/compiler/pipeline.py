"""numba's pipeline, with checks on assignments, and errors that name the line of the game."""

import ctypes
import math
import operator
import random
import re
import traceback
from collections.abc import Iterator
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir as llvm_ir
from numba.core import cgutils, compiler, errors, ir, lowering, typed_passes, types, utils
from numba.core.compiler_machinery import FunctionPass, register_pass

from learnscape.agents.games.compiler.agent_types import AgentArrayType, AgentType, assign_array, is_bytewise_assignment
from learnscape.agents.games.compiler.structs import ObjectType
from learnscape.agents.games.errors import GameError, build_game_error, is_game_code
from learnscape.agents.games.fields import format_store_error

__all__ = ["GameCompiler", "pop_error_location", "summarize_numba_error"]

UNCOMPILED_ADVICE = "To run the hooks in plain Python, use compiled=False (in a command, --no-compiled)."
MAX_PROBLEM_LENGTH = 240
INTEGER_LIMIT = 2.0**63
_INPLACE_OPERATORS = tuple(utils.INPLACE_BINOPS_TO_OPERATORS.values())

#: Compiled code stores "file:line" here as it raises an exception, which has no traceback.
_error_location = ctypes.c_char_p()
_ERROR_LOCATION_SYMBOL = "learnscape_error_location"
llvmlite.binding.add_symbol(_ERROR_LOCATION_SYMBOL, ctypes.addressof(_error_location))


def pop_error_location() -> tuple[str, int] | None:
    """Return and clear the file and the line of the game at which compiled code last raised an exception."""
    location = _error_location.value
    _error_location.value = None
    if location is None:
        return None
    file_name, _, line_number = location.decode().rpartition(":")
    return file_name, int(line_number)


def _is_game_function(function: Any) -> bool:
    return is_game_code(function.__globals__, function.__code__.co_filename)


class _LocatingLower(lowering.Lower):
    """Records the line on every path that returns an exception, which costs nothing on the other paths."""

    def lower_inst(self, statement: Any) -> None:
        first_block = self.builder.block
        block_count = len(self.function.blocks)
        super().lower_inst(statement)
        if isinstance(statement, ir.Return) or not _is_game_function(self.func_ir.func_id.func):
            return
        for block in [first_block, *self.function.blocks[block_count:]]:
            if isinstance(block.terminator, llvm_ir.Ret):
                builder = llvm_ir.IRBuilder(block)
                builder.position_before(block.terminator)
                variable = self.context.get_c_value(builder, cgutils.voidptr_t, _ERROR_LOCATION_SYMBOL)
                location = self.context.insert_const_string(
                    self.module, f"{statement.loc.filename}:{statement.loc.line}"
                )
                inner_location = builder.load(variable)
                builder.store(
                    builder.select(cgutils.is_null(builder, inner_location), location, inner_location), variable
                )

    def lower_call(self, result_type: Any, call: Any) -> Any:
        """Refuse to convert a float that has no 64-bit integer, for which numba gives an arbitrary one."""
        function = getattr(self.typeof(call.func.name), "typing_key", None)
        is_conversion = function in (int, round, math.floor, math.ceil) and len(call.args) == 1
        is_conversion &= _is_game_function(self.func_ir.func_id.func)
        if is_conversion and isinstance(self.typeof(call.args[0].name), types.Float):
            value = self.loadvar(call.args[0].name)
            is_too_large = self.builder.fcmp_unordered(">=", value, value.type(INTEGER_LIMIT))
            is_too_small = self.builder.fcmp_unordered("<", value, value.type(-INTEGER_LIMIT))
            with cgutils.if_unlikely(self.builder, self.builder.or_(is_too_large, is_too_small)):
                self.return_exception(ValueError, ("cannot convert NaN, infinity or a huge float to an integer",))
        return super().lower_call(result_type, call)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        """Assign an array to a contiguous row or slice through `assign_array`."""
        target_type, index_type, _ = signature.args
        value_type = self.typeof(value.name)
        if isinstance(target_type, types.Array) and isinstance(index_type, types.Integer | types.SliceType):
            indexing = self.context.typing_context.resolve_function_type(operator.getitem, signature.args[:2], {})
            if is_bytewise_assignment(indexing.return_type, value_type):
                key = self.context.cast(
                    self.builder, self.loadvar(index.name), self.typeof(index.name), indexing.args[1]
                )
                get_view = self.context.get_function(operator.getitem, indexing)
                view = get_view(self.builder, [self.loadvar(target.name), key])
                call = types.none(indexing.return_type, value_type)
                assign_array(self.context, self.builder, call, [view, self.loadvar(value.name)])
                return self.decref(indexing.return_type, view)
        return super().lower_setitem(target, index, value, signature)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LocatingLowering(typed_passes.NativeLowering):
    _name = "learnscape_lowering"
    lowering_class = _LocatingLower


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckStatements(FunctionPass):
    """Refuses what numba would compile to a wrong result: a truncating assignment, or an unseeded draw."""

    _name = "learnscape_check_statements"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.body:
                for problem in _find_problems(statement, state):
                    if not _is_game_function(state.func_id.func):  # reported at the line of the game that calls it
                        raise errors.TypingError(problem)
                    raise build_game_error(problem, (statement.loc.filename, statement.loc.line))
                if isinstance(statement, ir.SetAttr):  # an array field converts the value itself, by broadcasting
                    owner_type = state.calltypes.pop(statement).args[0]
                    value_type = types.unliteral(state.typemap[statement.value.name])
                    state.calltypes[statement] = types.none(owner_type, value_type)
        return True


def _find_problems(statement: Any, state: Any) -> Iterator[str]:
    typemap = state.typemap
    if isinstance(statement, ir.SetAttr):
        owner_type, field_type = state.calltypes[statement].args
        value_type = typemap[statement.value.name]
        if isinstance(owner_type, ObjectType) or statement.attr == "node_index":
            yield f"A compiled hook cannot change {owner_type}.{statement.attr}. Keep changing state in state_fields."
        elif isinstance(owner_type, AgentType | AgentArrayType):
            if not isinstance(field_type, types.Array) and isinstance(value_type, types.Array | types.Sequence):
                yield f'The field "{statement.attr}" stores one number, not an array.'
            yield from _check_store(field_type, value_type)
    elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
        if isinstance(typemap[statement.target.name], types.Array | types.List):
            yield from _check_store(typemap[statement.target.name], typemap[statement.value.name])
    elif isinstance(statement, ir.Assign):
        if _is_global_generator(typemap[statement.target.name], statement.value):
            yield "The modules random and numpy.random ignore the world's seed. Draw from the hook's rng."
        if isinstance(statement.value, ir.Expr):
            yield from _check_expression(statement.value, state)


def _check_expression(expression: Any, state: Any) -> Iterator[str]:
    typemap = state.typemap
    if expression.op == "inplace_binop" and isinstance(typemap[expression.lhs.name], types.Array):
        operand_type = types.float64 if expression.fn is operator.itruediv else typemap[expression.rhs.name]
        yield from _check_store(typemap[expression.lhs.name], operand_type)
    if expression.op == "call" and expression.args:
        function_type = typemap[expression.func.name]
        is_array_method = isinstance(getattr(function_type, "this", None), types.Array)
        if is_array_method and getattr(state.func_ir.get_definition(expression.func), "attr", None) == "fill":
            yield from _check_store(function_type.this, typemap[expression.args[0].name])


def _is_global_generator(value_type: Any, value: Any) -> bool:
    if isinstance(value_type, types.Module):
        return value_type.pymod in (random, np.random)
    owner = getattr(value.value, "__self__", None) if isinstance(value, ir.Global | ir.FreeVar) else None
    return isinstance(owner, random.Random | np.random.RandomState)


def _check_store(target_type: Any, value_type: Any) -> Iterator[str]:
    is_zero_or_one = isinstance(value_type, types.IntegerLiteral) and value_type.literal_value in (0, 1)
    if not is_zero_or_one and _get_kind(target_type) != "O":
        message = format_store_error(_get_kind(target_type), _get_kind(value_type))
        if message:
            yield message


def _get_kind(numba_type: Any) -> str:
    """Return the numpy kind of a number, or the widest kind among the elements of a container."""
    if isinstance(numba_type, types.BaseTuple) and len(numba_type):
        return max(map(_get_kind, numba_type), key="bifO".index)
    if isinstance(numba_type, types.Array | types.List):
        return _get_kind(numba_type.dtype)
    if isinstance(numba_type, types.Optional):
        return _get_kind(numba_type.type)
    kinds = {types.Boolean: "b", types.Integer: "i", types.Float: "f"}
    return next((kind for type_class, kind in kinds.items() if isinstance(numba_type, type_class)), "O")


def summarize_numba_error(error: Exception) -> str:
    """Return the cause of `error` in one line. numba's message can have dozens."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in ")]
    problem = lines[0] if lines else type(error).__name__
    if match := re.match(r"Untyped global name '(\w+)'", problem):
        problem = f'"{match[1]}" is not available in compiled code.'
        if match[1] == "super":
            problem += " Name the parent class instead: Parent.method(self, …)."
    elif match := re.match(r"Unknown attribute '(\w+)' of type (?:Module\(<module ')?([\w.]+)", problem):
        problem = f"{match[2]}.{match[1]} is not available in compiled code."
    elif match := re.search(r">>> (.*)", text):
        call = re.sub(r"_overload_(\w+)\(rng(, )?", r"rng.\1(", match[1])
        problem = f"Compiled code does not support {call}."
    elif "yield in a closure" in problem:
        problem = "Compiled code does not support generator expressions. Use a loop, or a list in square brackets."
    problem = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", problem)
    return problem if len(problem) <= MAX_PROBLEM_LENGTH else problem[:MAX_PROBLEM_LENGTH] + "…"


class GameCompiler(compiler.CompilerBase):
    """Compiles a hook, or a function that a hook calls."""

    def define_pipelines(self) -> list:
        """Return the nopython pipeline with the checks and the lowering of this module."""
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_CheckStatements, typed_passes.NopythonTypeInference)
        pipeline.passes = [
            (_LocatingLowering if compiler_pass is typed_passes.NativeLowering else compiler_pass, description)
            for compiler_pass, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile `function`. A GameError is not a numba error, so the compilation of each caller passes it on."""
        try:
            return super().compile_extra(function)
        except GameError:
            raise
        except Exception as error:
            if not _is_game_function(function):  # reported at the line of the game that calls it
                raise errors.TypingError(f"In {function.__name__}: {summarize_numba_error(error)}") from error
            constraint = _find_constraint(error)
            if isinstance(error, AttributeError) and getattr(constraint, "func", None) in _INPLACE_OPERATORS:
                # numba fails in this way if the result of an operation does not fit the array that it updates.
                problem = str(format_store_error("i", "f"))
                raise build_game_error(problem, (constraint.loc.filename, constraint.loc.line)) from None
            location = function.__code__.co_filename, _find_line_number(error, function.__code__)
            raise build_game_error(summarize_numba_error(error), location, UNCOMPILED_ADVICE) from None


def _find_constraint(error: Exception) -> Any:
    """Return the statement whose type numba was inferring, if it raised an `error` that has no location."""
    constraints = (frame.f_locals.get("constraint") for frame, _ in traceback.walk_tb(error.__traceback__))
    return next(filter(None, constraints), None)


def _find_line_number(error: Exception, code: Any) -> int:
    location = getattr(error, "loc", None) or getattr(_find_constraint(error), "loc", None)
    if getattr(location, "filename", None) == code.co_filename:
        return location.line  # type: ignore[union-attr]
    match = re.search(r"line (\d+)|\.py \((\d+)\)", str(error))
    line_number = int(match[1] or match[2]) if match else 0
    return line_number if line_number in {line for _, _, line in code.co_lines() if line} else code.co_firstlineno
