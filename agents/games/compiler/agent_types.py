"""The compiled forms of `AgentArray` and `AgentView`. Shapes are not part of a type, so they need no recompilation."""

import operator
from typing import Any

from numba.core import cgutils, errors, imputils, types
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    overload_method,
)

from learnscape.agents.games.compiler.structs import StructType, register_struct
from learnscape.agents.games.fields import format_unknown_field

__all__ = ["AgentArrayType", "AgentType", "assign_array", "copy_to_snapshot", "is_bytewise_assignment"]


@register_struct
class AgentArrayType(StructType, types.IterableType):
    """All agents: the contiguous array of each of `fields`."""

    def __init__(self, fields: tuple[tuple[str, Any], ...]) -> None:
        self.fields = dict(fields)
        super().__init__("agents", fields)

    @property
    def iterator_type(self) -> Any:
        """The type of `iter(agents)`."""
        return _AgentIteratorType(self)


@register_struct
class AgentType(StructType):
    """One agent: all agents, and an index that has been checked."""

    def __init__(self, array_type: AgentArrayType) -> None:
        """Define the type of one element of `array_type`, the numba type of all agents."""
        self.array_type = array_type
        self.fields = array_type.fields
        super().__init__("agent", (("agents", array_type), ("node_index", types.intp)), array_type.digest)


@register_struct
class _AgentIteratorType(StructType, types.IteratorType):
    def __init__(self, array_type: AgentArrayType) -> None:
        members = ("agents", array_type), ("next_index", types.EphemeralPointer(types.intp))
        self.array_type = array_type
        super().__init__("iter(agents)", members, array_type.digest)

    @property
    def yield_type(self) -> AgentType:
        return AgentType(self.array_type)


def _get_field_type(owner: AgentArrayType | AgentType, name: str) -> Any:
    if name not in owner.fields:
        raise errors.TypingError(format_unknown_field(name, owner.fields))
    array_type = owner.fields[name]
    if isinstance(owner, AgentArrayType):
        return array_type
    return array_type.dtype if array_type.ndim == 1 else array_type.copy(ndim=array_type.ndim - 1)


@infer_getattr
class _AgentArrayAttributes(AttributeTemplate):
    key = AgentArrayType

    def generic_resolve(self, owner: AgentArrayType, name: str) -> Any:
        return None if name == "copy" else _get_field_type(owner, name)


@infer_getattr
class _AgentAttributes(AttributeTemplate):
    key = AgentType

    def generic_resolve(self, owner: AgentType, name: str) -> Any:
        return types.intp if name == "node_index" else _get_field_type(owner, name)


@infer_global(operator.getitem)
class _GetAgent(AbstractTemplate):
    def generic(self, args: tuple, kws: dict) -> Any:
        if isinstance(args[0], AgentArrayType) and isinstance(args[1], types.Integer):
            return signature(AgentType(args[0]), args[0], types.intp)
        if isinstance(args[0], AgentArrayType) and isinstance(args[1], types.StringLiteral):
            return signature(_get_field_type(args[0], args[1].literal_value), *args)
        return None


@infer_global(operator.setitem)
class _SetAgent(AbstractTemplate):
    def generic(self, args: tuple, kws: dict) -> Any:
        agents, index, agent = args
        if isinstance(agents, AgentArrayType) and isinstance(index, types.Integer) and agent == AgentType(agents):
            return signature(types.none, agents, types.intp, agent)
        return None


@infer_global(len)
class _CountAgents(AbstractTemplate):
    def generic(self, args: tuple, kws: dict) -> Any:
        return signature(types.intp, *args) if isinstance(args[0], AgentArrayType) else None


def _get_array(context: Any, builder: Any, array_type: AgentArrayType, agents: Any, name: str) -> Any:
    """Return a proxy for the array of the field `name`."""
    array = builder.extract_value(agents, array_type.member_names.index(name))
    return context.make_array(array_type.fields[name])(context, builder, array)


def _get_size(context: Any, builder: Any, array_type: AgentArrayType, agents: Any) -> Any:
    return builder.extract_value(_get_array(context, builder, array_type, agents, array_type.member_names[0]).shape, 0)


def _get_row_pointer(builder: Any, array: Any, index: Any) -> Any:
    if array.shape.type.count == 1:
        return builder.gep(array.data, [index])
    return cgutils.pointer_add(builder, array.data, builder.mul(index, builder.extract_value(array.strides, 0)))


def _check_index(context: Any, builder: Any, array_type: AgentArrayType, agents: Any, index: Any) -> Any:
    """Return `index`, counted from the end if it is negative. Raise IndexError if it is out of bounds."""
    size = _get_size(context, builder, array_type, agents)
    index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, size), index)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
        context.call_conv.return_user_exc(builder, IndexError, ("agent index is out of bounds",))
    return index


@lower_builtin(len, AgentArrayType)
def _lower_length(context: Any, builder: Any, call: Any, arguments: list) -> Any:
    return _get_size(context, builder, call.args[0], arguments[0])


@lower_builtin(operator.getitem, AgentArrayType, types.Integer)
def _lower_get_agent(context: Any, builder: Any, call: Any, arguments: list) -> Any:
    agents, index = arguments
    agent = cgutils.make_anonymous_struct(
        builder, [agents, _check_index(context, builder, call.args[0], agents, index)]
    )
    return imputils.impl_ret_borrowed(context, builder, call.return_type, agent)


@lower_builtin(operator.getitem, AgentArrayType, types.StringLiteral)
def _lower_get_named_array(context: Any, builder: Any, call: Any, arguments: list) -> Any:
    return _lower_get_array(context, builder, call.args[0], arguments[0], call.args[1].literal_value)


@lower_builtin(operator.setitem, AgentArrayType, types.Integer, AgentType)
def _lower_set_agent(context: Any, builder: Any, call: Any, arguments: list) -> None:
    array_type = call.args[0]
    agents, index, source_agent = arguments
    index = _check_index(context, builder, array_type, agents, index)
    source_agents, source_index = cgutils.unpack_tuple(builder, source_agent, 2)
    for name in array_type.fields:
        target = _get_array(context, builder, array_type, agents, name)
        source = _get_array(context, builder, array_type, source_agents, name)
        pointers = _get_row_pointer(builder, target, index), _get_row_pointer(builder, source, source_index)
        cgutils.raw_memmove(builder, *pointers, builder.extract_value(target.strides, 0), 1)


@lower_builtin("getiter", AgentArrayType)
def _lower_iterate(context: Any, builder: Any, call: Any, arguments: list) -> Any:
    next_index = cgutils.alloca_once_value(builder, context.get_constant(types.intp, 0))
    iterator = cgutils.make_anonymous_struct(builder, [arguments[0], next_index])
    return imputils.impl_ret_borrowed(context, builder, call.return_type, iterator)


@lower_builtin("iternext", _AgentIteratorType)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def _lower_next_agent(context: Any, builder: Any, call: Any, arguments: list, result: Any) -> None:
    agents, next_index = cgutils.unpack_tuple(builder, arguments[0], 2)
    index = builder.load(next_index)
    is_valid = builder.icmp_signed("<", index, _get_size(context, builder, call.args[0].array_type, agents))
    result.set_valid(is_valid)
    with builder.if_then(is_valid):
        result.yield_(cgutils.make_anonymous_struct(builder, [agents, index]))
        builder.store(cgutils.increment_index(builder, index), next_index)


@lower_getattr_generic(AgentArrayType)
def _lower_get_array(context: Any, builder: Any, array_type: AgentArrayType, agents: Any, name: str) -> Any:
    array = _get_array(context, builder, array_type, agents, name)._getvalue()
    return imputils.impl_ret_borrowed(context, builder, array_type.fields[name], array)


@lower_getattr_generic(AgentType)
def _lower_get_field(context: Any, builder: Any, agent_type: AgentType, agent: Any, name: str) -> Any:
    agents, index = cgutils.unpack_tuple(builder, agent, 2)
    if name == "node_index":
        return index
    field_type = _get_field_type(agent_type, name)
    array = _get_array(context, builder, agent_type.array_type, agents, name)
    pointer = _get_row_pointer(builder, array, index)
    if not isinstance(field_type, types.Array):
        return context.unpack_value(builder, field_type, pointer)
    row = context.make_array(field_type)(context, builder)
    context.populate_array(
        row,
        data=pointer,
        shape=cgutils.unpack_tuple(builder, array.shape)[1:],
        strides=cgutils.unpack_tuple(builder, array.strides)[1:],
        itemsize=array.itemsize,
        meminfo=array.meminfo,
    )
    return imputils.impl_ret_borrowed(context, builder, field_type, row._getvalue())


@lower_setattr_generic(AgentArrayType)
@lower_setattr_generic(AgentType)
def _lower_set_field(context: Any, builder: Any, call: Any, arguments: list, name: str) -> None:
    owner_type, value_type = call.args
    owner, value = arguments
    field_type = _get_field_type(owner_type, name)
    if isinstance(field_type, types.Array):
        array = context.get_getattr(owner_type, name)(context, builder, owner_type, owner, name)
        assign_array(context, builder, signature(types.none, field_type, value_type), [array, value])
        context.nrt.decref(builder, field_type, array)
    else:
        agents, index = cgutils.unpack_tuple(builder, owner, 2)
        pointer = _get_row_pointer(builder, _get_array(context, builder, owner_type.array_type, agents, name), index)
        context.pack_value(builder, field_type, context.cast(builder, value, value_type, field_type), pointer)


def is_bytewise_assignment(target_type: Any, value_type: Any) -> bool:
    """Return whether both types are contiguous arrays with the same elements and dimensions."""
    if not (isinstance(target_type, types.Array) and isinstance(value_type, types.Array)):
        return False
    is_contiguous = target_type.layout == value_type.layout == "C"
    return is_contiguous and (target_type.dtype, target_type.ndim) == (value_type.dtype, value_type.ndim)


def assign_array(context: Any, builder: Any, call: Any, arguments: list) -> None:
    """Generate `target[:] = value`. numba's own code for an array value takes two seconds to compile."""
    if not is_bytewise_assignment(*call.args):
        context.compile_internal(builder, _broadcast_value, call, arguments)
        return
    target, source = (context.make_helper(builder, *pair) for pair in zip(call.args, arguments, strict=True))
    for axis in range(call.args[0].ndim):
        lengths = builder.extract_value(target.shape, axis), builder.extract_value(source.shape, axis)
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", *lengths)):
            context.call_conv.return_user_exc(builder, ValueError, ("cannot assign an array of another shape",))
    cgutils.raw_memmove(builder, target.data, source.data, source.nitems, source.itemsize)


def _broadcast_value(target: Any, value: Any) -> None:
    target[:] = value


@intrinsic
def _copy_agents(typing_context: Any, array_type: AgentArrayType) -> tuple:
    def generate_code(context: Any, builder: Any, call: Any, arguments: list) -> Any:
        arrays = cgutils.unpack_tuple(builder, arguments[0], len(array_type.fields))
        copies = [
            context.get_function("array.copy", field_type(field_type))(builder, [array])
            for field_type, array in zip(array_type.fields.values(), arrays, strict=True)
        ]
        return cgutils.make_anonymous_struct(builder, copies)

    return array_type(array_type), generate_code


@overload_method(AgentArrayType, "copy")
def _overload_copy(agents):  # type: ignore[no-untyped-def]  # numba compares the annotations of both functions
    return lambda agents: _copy_agents(agents)


@intrinsic
def copy_to_snapshot(typing_context: Any, agents_type: Any, snapshots_type: Any, row_type: Any) -> tuple:
    """Copy each field of `snapshots` from `agents` into the given row of `snapshots`, which must exist."""

    def generate_code(context: Any, builder: Any, call: Any, arguments: list) -> None:
        agents, snapshots, row = arguments
        for name in snapshots_type.fields:
            source = _get_array(context, builder, agents_type, agents, name)
            target = _get_row_pointer(builder, _get_array(context, builder, snapshots_type, snapshots, name), row)
            cgutils.raw_memcpy(builder, target, source.data, source.nitems, source.itemsize)

    return types.none(agents_type, snapshots_type, types.intp), generate_code
