"""The array form of formulas, which kernels use. A program is a row of nodes in postfix order, padded with zeros."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.notation import Node
from learnscape.agents.functions import FUNCTIONS, Primitive

__all__ = [
    "CONSTANT_CODE",
    "END_CODE",
    "FIXED_CONSTANT_FLAG",
    "NODE_DTYPE",
    "VARIABLE_CODE",
    "Program",
    "Programs",
    "concatenate_programs",
    "count_nodes",
    "decode_program",
    "encode_programs",
    "find_unique_programs",
]

#: The fields that a node does not use are zero, so that equal programs have equal bytes.
NODE_DTYPE = np.dtype([("code", "i2"), ("arity", "i2"), ("column", "i4"), ("value", "f8")], align=True)

# The values of the field `code`. A positive value is a `Primitive.code`.
END_CODE = 0
CONSTANT_CODE = -1
VARIABLE_CODE = -2

#: In the field `column` of a constant, this excludes the constant from tuning.
FIXED_CONSTANT_FLAG = 1

#: A one-dimensional array of `NODE_DTYPE`.
Program = NDArray[np.void]
#: A two-dimensional array of `NODE_DTYPE`, with a program in each row.
Programs = NDArray[np.void]


def encode_programs(formulas: Sequence[Sequence[Node]], variables: Sequence[Variable], width: int = 1) -> Programs:
    """Encode each node sequence in `formulas` as a row of at least `width` nodes. `variables[i]` reads column i."""
    column_indices = {variable: index for index, variable in enumerate(variables)}

    def encode_node(node: Node) -> tuple[int, int, int, float]:
        if isinstance(node, Primitive):
            return node.code, node.arity, 0, 0.0
        if isinstance(node, float):
            return CONSTANT_CODE, 0, 0, node
        return VARIABLE_CODE, 0, column_indices[node], 0.0

    programs = np.zeros((len(formulas), max([width, *map(len, formulas)])), NODE_DTYPE)
    for program, nodes in zip(programs, formulas, strict=True):
        program[: len(nodes)] = [encode_node(node) for node in nodes]
    return programs


def decode_program(program: Program, variables: Sequence[Variable]) -> tuple[Node, ...]:
    """Return the nodes of `program`, in which column i is `variables[i]`."""
    primitives = list(FUNCTIONS.values())
    nodes: list[Node] = []
    for code, _, column_index, value in program[: np.count_nonzero(program["code"])].tolist():
        if code == CONSTANT_CODE:
            nodes.append(value)
        elif code == VARIABLE_CODE:
            nodes.append(variables[column_index])
        else:
            nodes.append(primitives[code - 1])
    return tuple(nodes)


def count_nodes(programs: Programs) -> NDArray[np.intp]:
    """Count the nodes in each of `programs`."""
    return np.count_nonzero(programs["code"], axis=1)


def find_unique_programs(programs: Programs) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the index of each distinct program's first occurrence, and the inverse indices, as `np.unique` does."""
    program_bytes = programs.view(f"V{programs.shape[1] * NODE_DTYPE.itemsize}").ravel()
    _, first_indices, inverse_indices = np.unique(program_bytes, return_index=True, return_inverse=True)
    return first_indices, inverse_indices


def concatenate_programs(first: Programs, second: Programs) -> Programs:
    """Concatenate two arrays of programs of equal width."""
    # numpy copies a byte view in one pass, as `take` does. It would copy records one field at a time.
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(NODE_DTYPE)
