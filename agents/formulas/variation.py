"""The variation operators of genetic programming: random trees, subtree crossover and mutation.

A subtree is a contiguous slice of a postfix program that ends with its root. The functions that write nodes take the
position at which to start, and return the position after the last node that they wrote.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents._base.jit import jit_inline, jit_kernel, jit_no_refcount
from learnscape.agents.formulas.programs import (
    CONSTANT_CODE,
    END_CODE,
    NODE_DTYPE,
    VARIABLE_CODE,
    Program,
    Programs,
    encode_programs,
)
from learnscape.agents.functions import Primitive

__all__ = ["VariationOperators"]

# One uniform draw selects the first type of mutation whose cumulative probability exceeds it. A type that does not
# apply to the subtree falls through to the next. The last type replaces the subtree by a random one.
_ADD_TERM_CUMULATIVE_PROBABILITY = 0.15  # s becomes s + c·t
_INSERT_FUNCTION_CUMULATIVE_PROBABILITY = 0.40  # s becomes f(s), f(c·s), f(s, t) or f(t, s)
_INSERT_CONSTANT_CUMULATIVE_PROBABILITY = 0.52  # s becomes s + c or c·s
_HOIST_CUMULATIVE_PROBABILITY = 0.67  # s becomes one of its own subtrees
_POINT_MUTATION_CUMULATIVE_PROBABILITY = 0.82  # the root of s becomes another constant or function

# The probability that a mutation is forced to the root of the program, instead of a uniformly random node.
_ADD_TERM_ROOT_PROBABILITY = 0.7
_OTHER_ROOT_PROBABILITY = 0.1

# The choices within one mutation.
_INSERTED_COEFFICIENT_PROBABILITY = 0.5  # f(c·s) instead of f(s)
_FIRST_ARGUMENT_PROBABILITY = 0.6  # f(s, t) instead of f(t, s)
_ADDITIVE_CONSTANT_PROBABILITY = 0.5  # s + c instead of c·s
_SUBTREE_COEFFICIENT_PROBABILITY = 0.6  # a random subtree f(t) becomes f(c·t)
_POSITIVE_CONSTANT_PROBABILITY = 0.6

#: For a constant c that a mutation inserts, log |c| is uniform between minus this and this.
_MAX_LOG_CONSTANT = 2.0
#: A point mutation multiplies a constant by a factor whose logarithm is uniform between minus this and this.
_MAX_LOG_PERTURBATION = 1.5
#: The depth of a random subtree is the integer part of a uniform draw below this: usually 0 or 1, and sometimes 2.
_SUBTREE_DEPTH_BOUND = 2.3
#: The constants of random trees are in (0, 1], with four decimal places.
_CONSTANT_RESOLUTION = 1e4
#: An upper bound on the number of nodes that one mutation adds to a subtree.
_MAX_ADDED_NODES = 64


class _PrimitiveSet(NamedTuple):
    """The nodes from which programs are built."""

    functions: Program  # a node for each function; repeated ones are drawn more often
    variable_count: int
    add_code: int  # END_CODE if the set has no addition
    multiply_code: int  # END_CODE if the set has no multiplication


class VariationOperators:
    """Creates random programs, and offspring of existing ones.

    Args:
        primitives: The functions that programs may contain. One that is listed twice is drawn twice as often.
        variable_count: The number of variables that programs may read.
        max_size: The maximum number of nodes in a program, which is the width of every array of programs.
        rng: The source of all random draws.
    """

    def __init__(self, primitives: Sequence[Primitive], variable_count: int, max_size: int, rng: Generator) -> None:
        self.max_size = max_size
        self._rng = rng
        codes = {primitive.name: primitive.code for primitive in primitives}
        self._primitive_set = _PrimitiveSet(
            functions=encode_programs([primitives], variables=())[0],
            variable_count=variable_count,
            add_code=codes.get("add", END_CODE),
            multiply_code=codes.get("multiply", END_CODE),
        )

    def grow_programs(self, count: int, depth: int) -> Programs:
        """Return `count` random full trees, with `depth` functions on the path to each leaf."""
        programs = np.zeros((count, self.max_size), NODE_DTYPE)
        _grow_all(programs, depth, _allocate_depth_stack(depth), self._primitive_set, self._rng)
        return programs

    def cross_programs(self, recipients: Programs, donors: Programs) -> Programs:
        """Return a copy of each of `recipients` with a random subtree replaced by a random subtree of its donor."""
        children = np.zeros(recipients.shape, NODE_DTYPE)
        _cross_all(children, recipients, donors, self._rng)
        return children

    def mutate_programs(self, parents: Programs) -> Programs:
        """Return a copy of each of `parents` with one random mutation."""
        children = np.zeros(parents.shape, NODE_DTYPE)
        replacement = np.zeros(self.max_size + _MAX_ADDED_NODES, NODE_DTYPE)
        depth_stack = _allocate_depth_stack(int(_SUBTREE_DEPTH_BOUND))
        _mutate_all(children, parents, replacement, depth_stack, self._primitive_set, self._rng)
        return children


def _allocate_depth_stack(max_depth: int) -> NDArray[np.intp]:
    return np.empty(max_depth + 2, np.intp)


@jit_no_refcount
def _sample_index(count: int, rng: Generator) -> int:
    return int(rng.random() * count)


@jit_no_refcount
def _sample_log_uniform(max_log: float, rng: Generator) -> float:
    return math.exp(2 * max_log * rng.random() - max_log)


@jit_no_refcount
def _count_nodes(program: Program) -> int:
    size = 0
    while size < len(program) and program[size].code != END_CODE:
        size += 1
    return size


@jit_no_refcount
def _find_subtree(program: Program, root: int) -> tuple[int, int]:
    """Return the start and the stop of the subtree whose root is at the position `root`."""
    start = root
    missing_arguments = np.intp(program[root].arity)
    while missing_arguments:
        start -= 1
        missing_arguments += program[start].arity - 1
    return start, root + 1


@jit_inline
def _write_node(program: Program, position: int, code: int, arity: int, column: int, value: float) -> int:
    node = program[position]
    node.code = code
    node.arity = arity
    node.column = column
    node.value = value
    return position + 1


@jit_no_refcount
def _write_constant(program: Program, position: int, value: float) -> int:
    return _write_node(program, position, CONSTANT_CODE, 0, 0, value)


@jit_no_refcount
def _write_function(program: Program, position: int, code: int, arity: int) -> int:
    return _write_node(program, position, code, arity, 0, 0.0)


@jit_no_refcount
def _copy_nodes(program: Program, position: int, nodes: Program) -> int:
    for index in range(len(nodes)):
        program[position + index] = nodes[index]
    return position + len(nodes)


@jit_no_refcount
def _reverse_nodes(nodes: Program) -> None:
    for index in range(len(nodes) // 2):
        mirror_index = len(nodes) - 1 - index
        node = nodes[index]  # a view, so its fields must be read before it is overwritten
        code, arity, column, value = node.code, node.arity, node.column, node.value
        nodes[index] = nodes[mirror_index]
        _write_node(nodes, mirror_index, code, arity, column, value)


@jit_no_refcount
def _replace_subtree(child: Program, parent: Program, start: int, stop: int, replacement: Program) -> bool:
    """Write `parent` to `child`, with `replacement` for `parent[start:stop]`. Return False if that is too long."""
    size = _count_nodes(parent)
    if size - (stop - start) + len(replacement) > len(child):
        return False
    position = _copy_nodes(child, np.intp(0), parent[:start])
    position = _copy_nodes(child, position, replacement)
    _copy_nodes(child, position, parent[stop:size])
    return True


@jit_no_refcount
def _write_full_tree(
    program: Program, start: int, depth: int, depth_stack: NDArray, primitive_set: _PrimitiveSet, rng: Generator
) -> int:
    """Write a random full tree of `depth`. Its nodes are drawn root first, and then reversed into postfix order."""
    depth_stack[0] = depth
    pending_count = 1
    position = start
    while pending_count:
        pending_count -= 1
        subtree_depth = depth_stack[pending_count]
        if subtree_depth > 0:
            function = primitive_set.functions[_sample_index(len(primitive_set.functions), rng)]
            program[position] = function
            for _ in range(function.arity):
                depth_stack[pending_count] = subtree_depth - 1
                pending_count += 1
        else:
            column = _sample_index(primitive_set.variable_count + 1, rng)
            if column < primitive_set.variable_count:
                _write_node(program, position, VARIABLE_CODE, 0, column, 0.0)
            else:
                value = math.ceil(rng.random() * _CONSTANT_RESOLUTION) / _CONSTANT_RESOLUTION
                _write_constant(program, position, value)
        position += 1
    _reverse_nodes(program[start:position])
    return position


@jit_kernel
def _grow_all(
    programs: Programs, depth: int, depth_stack: NDArray, primitive_set: _PrimitiveSet, rng: Generator
) -> None:
    for index in range(len(programs)):
        _write_full_tree(programs[index], np.intp(0), depth, depth_stack, primitive_set, rng)


@jit_kernel
def _cross_all(children: Programs, recipients: Programs, donors: Programs, rng: Generator) -> None:
    for index in range(len(children)):
        recipient = recipients[index]
        donor = donors[index]
        while True:  # terminates, because a leaf always fits
            start, stop = _find_subtree(recipient, _sample_index(_count_nodes(recipient), rng))
            donor_start, donor_stop = _find_subtree(donor, _sample_index(_count_nodes(donor), rng))
            if _replace_subtree(children[index], recipient, start, stop, donor[donor_start:donor_stop]):
                break


@jit_no_refcount
def _combine_with_constant(program: Program, position: int, operator_code: int, rng: Generator) -> int:
    """Apply a binary operator to the subtree before `position` and a random constant. END_CODE writes nothing."""
    if operator_code == END_CODE:
        return position
    magnitude = _sample_log_uniform(_MAX_LOG_CONSTANT, rng)
    sign = 1 if rng.random() < _POSITIVE_CONSTANT_PROBABILITY else -1
    position = _write_constant(program, position, sign * magnitude)
    return _write_function(program, position, operator_code, 2)


@jit_no_refcount
def _write_random_subtree(
    program: Program, start: int, depth_stack: NDArray, primitive_set: _PrimitiveSet, rng: Generator
) -> int:
    """Write a small random tree. A unary root often gets a coefficient that tuning can adjust, as in sin(c·x)."""
    depth = int(_SUBTREE_DEPTH_BOUND * rng.random())
    stop = _write_full_tree(program, start, depth, depth_stack, primitive_set, rng)
    root = stop - 1
    if program[root].arity == 1 and rng.random() < _SUBTREE_COEFFICIENT_PROBABILITY:
        root_code = program[root].code
        position = _combine_with_constant(program, root, primitive_set.multiply_code, rng)
        return _write_function(program, position, root_code, 1)
    return stop


@jit_no_refcount
def _write_function_arguments(
    output: Program, subtree: Program, arity: int, depth_stack: NDArray, primitive_set: _PrimitiveSet, rng: Generator
) -> int:
    """Write the arguments of a function that is inserted above `subtree`."""
    start = np.intp(0)
    if arity == 1:
        position = _copy_nodes(output, start, subtree)
        if rng.random() < _INSERTED_COEFFICIENT_PROBABILITY:
            return _combine_with_constant(output, position, primitive_set.multiply_code, rng)
        return position
    if rng.random() < _FIRST_ARGUMENT_PROBABILITY:
        position = _copy_nodes(output, start, subtree)
        return _write_random_subtree(output, position, depth_stack, primitive_set, rng)
    position = _write_random_subtree(output, start, depth_stack, primitive_set, rng)
    return _copy_nodes(output, position, subtree)


@jit_no_refcount
def _write_mutated_subtree(
    output: Program,
    subtree: Program,
    type_draw: float,
    depth_stack: NDArray,
    primitive_set: _PrimitiveSet,
    rng: Generator,
) -> int:
    """Write a mutation of `subtree` to `output`, and return its size. The uniform `type_draw` selects the type."""
    functions, _, add_code, multiply_code = primitive_set
    function = functions[_sample_index(len(functions), rng)]
    start = np.intp(0)
    if type_draw < _ADD_TERM_CUMULATIVE_PROBABILITY and add_code != END_CODE:
        position = _copy_nodes(output, start, subtree)
        position = _write_random_subtree(output, position, depth_stack, primitive_set, rng)
        position = _combine_with_constant(output, position, multiply_code, rng)
        return _write_function(output, position, add_code, 2)
    if type_draw < _INSERT_FUNCTION_CUMULATIVE_PROBABILITY:
        position = _write_function_arguments(output, subtree, function.arity, depth_stack, primitive_set, rng)
        return _write_function(output, position, function.code, function.arity)
    if type_draw < _INSERT_CONSTANT_CUMULATIVE_PROBABILITY:
        position = _copy_nodes(output, start, subtree)
        operator_code = add_code if rng.random() < _ADDITIVE_CONSTANT_PROBABILITY else multiply_code
        return _combine_with_constant(output, position, operator_code, rng)
    if type_draw < _HOIST_CUMULATIVE_PROBABILITY and len(subtree) > 1:
        hoisted_start, hoisted_stop = _find_subtree(subtree, _sample_index(len(subtree) - 1, rng))
        return _copy_nodes(output, start, subtree[hoisted_start:hoisted_stop])
    if type_draw < _POINT_MUTATION_CUMULATIVE_PROBABILITY:
        root = subtree[-1]
        if root.code == CONSTANT_CODE:
            return _write_constant(output, start, root.value * _sample_log_uniform(_MAX_LOG_PERTURBATION, rng))
        if root.arity == function.arity:
            position = _copy_nodes(output, start, subtree[:-1])
            return _write_function(output, position, function.code, function.arity)
    return _write_random_subtree(output, start, depth_stack, primitive_set, rng)


@jit_kernel
def _mutate_all(
    children: Programs,
    parents: Programs,
    replacement: Program,
    depth_stack: NDArray,
    primitive_set: _PrimitiveSet,
    rng: Generator,
) -> None:
    for index in range(len(children)):
        parent = parents[index]
        size = _count_nodes(parent)
        while True:  # terminates, because a leaf always fits
            type_draw = rng.random()
            adds_term = type_draw < _ADD_TERM_CUMULATIVE_PROBABILITY
            root_probability = _ADD_TERM_ROOT_PROBABILITY if adds_term else _OTHER_ROOT_PROBABILITY
            root = size - 1 if rng.random() < root_probability else _sample_index(size, rng)
            start, stop = _find_subtree(parent, root)
            replacement_size = _write_mutated_subtree(
                replacement, parent[start:stop], type_draw, depth_stack, primitive_set, rng
            )
            if _replace_subtree(children[index], parent, start, stop, replacement[:replacement_size]):
                break
