"""Python objects as compiled structs: read-only attributes, and methods that are compiled when they are called."""

import hashlib
from typing import Any

from numba.core import cgutils, errors, imputils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, intrinsic, lower_getattr_generic, models, register_model, unbox

__all__ = ["DISPATCHERS", "ObjectType", "StructType", "borrow_arrays", "register_struct"]

#: The compiled form of each function, by its fingerprint. A type holds only fingerprints, so that it can be pickled.
DISPATCHERS: dict[str, Any] = {}


class StructType(types.Type):
    """A struct called `name` with the (name, type) pairs `members`. `details` also distinguishes it from others."""

    def __init__(self, name: str, members: tuple[tuple[str, Any], ...], details: Any = None) -> None:
        self.members = members
        self.member_names = [member_name for member_name, _ in members]
        self.digest = hashlib.sha256(repr((name, members, details)).encode()).hexdigest()[:16]
        super().__init__(name)

    @property
    def key(self) -> str:
        """The identity of the type."""
        return self.digest

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """The name in symbols, which must differ between types, even if they are loaded from the disk cache."""
        return f"Struct{self.digest}", ()


class ObjectType(StructType):
    """An object. `methods` has the fingerprint of each method, and whether the object is its first argument."""

    def __init__(self, name: str, members: tuple[tuple[str, Any], ...], methods: dict[str, tuple[str, bool]]) -> None:
        """Define the type `name`, whose `members` are pairs of an attribute name and its numba type."""
        self.methods = methods
        super().__init__(name, members, sorted(methods.items()))


class _MethodType(types.Callable):
    """A method of `owner`. Its value is the owner."""

    def __init__(self, owner: ObjectType, method_name: str) -> None:
        self.owner = owner
        self.method_name = method_name
        self.members = owner.members
        super().__init__(f"{owner}.{method_name}")

    @property
    def key(self) -> tuple[ObjectType, str]:
        return self.owner, self.method_name

    @property
    def dispatcher_type(self) -> Any:
        return types.Dispatcher(DISPATCHERS[self.owner.methods[self.method_name][0]])

    def get_call_type(self, context: Any, args: tuple, kws: dict) -> Any:
        arguments = [types.unliteral(argument) for argument in args]
        keywords = {name: types.unliteral(argument) for name, argument in dict(kws).items()}
        _, is_bound = self.owner.methods[self.method_name]
        if not is_bound:
            return self.dispatcher_type.get_call_type(context, tuple(arguments), keywords)
        return self.dispatcher_type.get_call_type(context, (self.owner, *arguments), keywords).as_method()

    def get_call_signatures(self) -> tuple[list, bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.dispatcher_type.get_impl_key(signature)


class _StructModel(models.StructModel):
    def __init__(self, manager: Any, struct_type: Any) -> None:
        members = [(f"member{index}", member_type) for index, (_, member_type) in enumerate(struct_type.members)]
        super().__init__(manager, struct_type, members)


def _unbox_struct(struct_type: StructType, python_object: Any, unboxer: Any) -> NativeValue:
    """Read each member from the attribute of the same name."""
    values = []
    is_error = cgutils.false_bit
    for name, member_type in struct_type.members:
        attribute = unboxer.pyapi.object_getattr_string(python_object, name)
        member = unboxer.unbox(member_type, attribute)
        unboxer.pyapi.decref(attribute)
        values.append(member.value)
        is_error = unboxer.builder.or_(is_error, member.is_error)
    llvm_type = unboxer.context.get_value_type(struct_type)
    return NativeValue(cgutils.make_anonymous_struct(unboxer.builder, values, llvm_type), is_error=is_error)


def register_struct(struct_class: type) -> type:
    """Give a subclass of `StructType` its data model, and let it be passed from Python."""
    register_model(struct_class)(_StructModel)
    unbox(struct_class)(_unbox_struct)
    return struct_class


register_struct(ObjectType)
register_model(_MethodType)(_StructModel)


@infer_getattr
class _ObjectAttributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, object_type: ObjectType, name: str) -> Any:
        if name in object_type.methods:
            return _MethodType(object_type, name)
        if name in object_type.member_names:
            return dict(object_type.members)[name]
        raise errors.TypingError(
            f'{object_type} has no attribute "{name}" that compiled code can use: a number, a string, an array or a '
            "method."
        )


@lower_getattr_generic(ObjectType)
def _get_object_attribute(context: Any, builder: Any, object_type: ObjectType, struct: Any, name: str) -> Any:
    if name in object_type.methods:
        return imputils.impl_ret_borrowed(context, builder, object_type, struct)
    index = object_type.member_names.index(name)
    member = builder.extract_value(struct, index)
    return imputils.impl_ret_borrowed(context, builder, object_type.members[index][1], member)


@intrinsic
def borrow_arrays(typing_context: Any, struct_type: StructType) -> tuple:
    """Return a struct whose arrays are not reference counted, which can halve the time of an update.

    The caller in Python must keep the arrays alive.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
        struct = arguments[0]
        for index, (_, member_type) in enumerate(struct_type.members):
            if isinstance(member_type, types.Array | types.UnicodeType):
                member = context.make_helper(builder, member_type, builder.extract_value(struct, index))
                member.meminfo = cgutils.get_null_value(member.meminfo.type)
                struct = builder.insert_value(struct, member._getvalue(), index)
        return imputils.impl_ret_borrowed(context, builder, struct_type, struct)

    return struct_type(struct_type), generate_code
