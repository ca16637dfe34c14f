"""Fused multiply-add and SIMD vectors for kernels, with the order of every operation fixed by the source code.

A compiler vectorizes a sum only if `fastmath` lets it reorder the terms. These intrinsics are as fast without that:

    total = create_zero_vector()
    for start in range(0, len(values), LANE_COUNT):
        deviations = load_vector(values, start, mean)
        total = multiply_add(deviations, deviations, total)
    sum_of_squares = sum_lanes(total)

They are expanded in their callers, so delete the `__pycache__` directories after changing this file.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

__all__ = ["LANE_COUNT", "create_zero_vector", "load_vector", "multiply_add", "sum_lanes"]

#: Several machine registers wide, so that successive additions to a total overlap.
LANE_COUNT = 8

_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)


class _VectorType(numba.types.Type):
    """The numba type of `LANE_COUNT` float64 values in registers."""


_vector_type = _VectorType("simd_vector")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


@intrinsic
def create_zero_vector(typing_context: Any) -> Any:
    """Return a vector of zeros."""
    return _vector_type(), lambda *_: _VECTOR([0.0] * LANE_COUNT)


@intrinsic
def load_vector(typing_context: Any, array: Any, start: Any, offset: Any) -> Any:
    """Return array[start : start + LANE_COUNT] − offset, padded with zeros. `start` must be an index of `array`."""
    if not (array.dtype == numba.float64 and array.ndim == 1 and array.layout == "C"):
        return None

    def generate_load(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        array_fields = context.make_array(array)(context, builder, arguments[0])
        start_index = arguments[1]
        offsets = _broadcast_scalar(builder, arguments[2])
        remaining_count = builder.sub(array_fields.nitems, start_index)
        first_pointer = builder.gep(array_fields.data, [start_index])
        result = cgutils.alloca_once(builder, _VECTOR)
        is_full = builder.icmp_signed(">=", remaining_count, remaining_count.type(LANE_COUNT))
        with builder.if_else(is_full, likely=True) as (if_full, if_partial):
            with if_full:
                values = builder.load(builder.bitcast(first_pointer, _VECTOR.as_pointer()), align=8)
                builder.store(builder.fsub(values, offsets), result)
            with if_partial:
                values = _load_partial_vector(builder, first_pointer, remaining_count, offsets)
                builder.store(builder.fsub(values, offsets), result)
        return builder.load(result)

    return _vector_type(array, numba.intp, numba.float64), generate_load


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return first·second + addend in the type of `first`, with one rounding if the processor has that instruction.

    `first` is a float or a vector. If it is a vector, each of the other arguments is a vector or a number.
    """

    def generate_call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        result_type = arguments[0].type
        if result_type == _VECTOR:
            arguments = [value if value.type == _VECTOR else _broadcast_scalar(builder, value) for value in arguments]
        suffix = f"v{LANE_COUNT}f64" if result_type == _VECTOR else result_type.intrinsic_name
        return _call_llvm_intrinsic(builder, f"llvm.fmuladd.{suffix}", result_type, arguments)

    scalar_type = numba.float64 if first == _vector_type else first
    argument_types = [argument if argument == _vector_type else scalar_type for argument in (first, second, addend)]
    return first(*argument_types), generate_call


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`, by repeatedly adding its two halves."""

    def generate_sum(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        total = arguments[0]
        while total.type.count > 1:
            half_count = total.type.count // 2
            index_type = ir.VectorType(_INT32, half_count)
            lower = builder.shuffle_vector(total, total, index_type(list(range(half_count))))
            upper = builder.shuffle_vector(total, total, index_type(list(range(half_count, 2 * half_count))))
            total = builder.fadd(lower, upper)
        return builder.extract_element(total, _INT32(0))

    return numba.float64(_vector_type), generate_sum


def _broadcast_scalar(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANE_COUNT)(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, LANE_COUNT)([0] * LANE_COUNT))


def _load_partial_vector(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value, padding: ir.Value) -> ir.Value:
    """Load `count` lanes from `pointer`, and take the others from `padding`. No memory beyond them is read."""
    last_lane = builder.sub(count, count.type(1))
    values = padding
    for lane in map(count.type, range(LANE_COUNT - 1)):
        index = builder.select(builder.icmp_signed("<", lane, count), lane, last_lane)
        values = builder.insert_element(values, builder.load(builder.gep(pointer, [index])), lane)
    lanes = ir.VectorType(count.type, LANE_COUNT)(list(range(LANE_COUNT)))
    return builder.select(builder.icmp_signed("<", lanes, _broadcast_scalar(builder, count)), values, padding)


def _call_llvm_intrinsic(builder: ir.IRBuilder, name: str, result_type: ir.Type, arguments: Any) -> ir.Value:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)
