"""The form of a law: its formula with a named parameter in place of each fitted constant."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.evaluation import evaluate_programs
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Node
from learnscape.agents.formulas.programs import encode_programs
from learnscape.agents.functions import FUNCTIONS, Primitive
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.schema import Schema

__all__ = ["Form", "find_independent_rows", "parameterize_law"]

#: The step of a central difference, relative to the parameter.
_RELATIVE_STEP = 1e-6
#: Derivatives that are more nearly collinear than this differ only by the error of the differences.
_RANK_TOLERANCE = 1e-6
_ADD = FUNCTIONS["add"]
_SUBTRACT = FUNCTIONS["subtract"]


class _Operand(NamedTuple):
    """A node's place in a formula: the index of the function that it is an argument of, and which argument."""

    parent_index: int
    position: int


class _Slot(NamedTuple):
    """The constant of a law that holds `sign` times a parameter, and the sum whose second term it starts, if any."""

    node_index: int
    parameter_index: int
    sign: int
    sum_index: int | None


class Form:
    """A formula in the user's units, some of whose variables are parameters.

    Args:
        formula: The formula.
        parameter_names: Its variables that are not columns.
    """

    def __init__(self, formula: Formula, parameter_names: Sequence[str]) -> None:
        self.formula = formula
        self.parameter_names = tuple(parameter_names)

    @cached_property
    def variables(self) -> list[Variable]:
        """The variables that are read from columns."""
        return [variable for variable in self.formula.variables if variable not in self.parameter_names]

    def read_inputs(self, schema: Schema, table: FloatArray) -> FloatArray:
        """Return the value of each of `variables` on each row of `table`."""
        return schema.evaluate_formulas([Formula((variable,)) for variable in self.variables], table)

    def evaluate_with_jacobian(self, values: FloatArray, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Evaluate the form with the parameter `values` on `inputs`, and differentiate it by each parameter."""
        steps = _RELATIVE_STEP * np.where(values == 0, 1, abs(values))
        shifts = np.vstack([np.zeros(len(values)), np.diag(steps), -np.diag(steps)])
        node_indices, parameter_indices = self._parameter_nodes
        programs = np.repeat(self._program, len(shifts), axis=0)
        programs["value"][:, node_indices] = (values + shifts)[:, parameter_indices]
        outputs = evaluate_programs(programs, inputs)
        return outputs[0], (outputs[1 : len(values) + 1] - outputs[len(values) + 1 :]) / (2 * steps[:, None])

    def build_law(self, values: Sequence[float] | FloatArray) -> Formula:
        """Substitute the parameter `values`. A term with a negative coefficient is written as a subtraction."""
        nodes, slots = self._law_layout
        law_nodes = list(nodes)
        for node_index, parameter_index, sign, sum_index in slots:
            value = sign * float(values[parameter_index])
            law_nodes[node_index] = value
            if value < 0 and sum_index is not None:
                law_nodes[node_index] = -value
                law_nodes[sum_index] = _SUBTRACT if nodes[sum_index] is _ADD else _ADD
        return Formula(tuple(law_nodes))

    def read_values(self, law: Formula) -> FloatArray | None:
        """Invert `build_law`. Return None if `law` does not have this form."""
        nodes, slots = self._law_layout
        if law.size != len(nodes):
            return None
        values = np.empty(len(self.parameter_names))
        for node_index, parameter_index, sign, sum_index in slots:
            node = law.nodes[node_index]
            if not isinstance(node, float):
                return None
            is_negated = sum_index is not None and law.nodes[sum_index] is not nodes[sum_index]
            values[parameter_index] = sign * (-node if is_negated else node)
        return values if self.build_law(values) == law else None

    @cached_property
    def _law_layout(self) -> tuple[list[Node], list[_Slot]]:
        """The nodes of a law, in which a negated parameter is one constant, as it is when a law is parsed."""
        nodes: list[Node] = []
        signs: dict[int, int] = {}
        for node in self.formula.nodes:
            if node is FUNCTIONS["negate"] and nodes[-1] in self.parameter_names:
                signs[len(nodes) - 1] *= -1
            else:
                signs[len(nodes)] = 1
                nodes.append(node)
        sum_indices = _find_term_signs(nodes)
        slots = [
            _Slot(index, self.parameter_names.index(str(node)), signs[index], sum_indices.get(index))
            for index, node in enumerate(nodes)
            if node in self.parameter_names
        ]
        return nodes, slots

    @cached_property
    def _parameter_nodes(self) -> tuple[list[int], list[int]]:
        """The index of each node that is a parameter, and the index of that parameter."""
        node_indices = [index for index, node in enumerate(self.formula.nodes) if node in self.parameter_names]
        return node_indices, [self.parameter_names.index(str(self.formula.nodes[index])) for index in node_indices]

    @cached_property
    def _program(self) -> np.ndarray:
        return encode_programs(
            [[0.0 if node in self.parameter_names else node for node in self.formula.nodes]], self.variables
        )


def parameterize_law(law: Formula, schema: Schema, table: FloatArray) -> tuple[Form, FloatArray]:
    """Name the fitted constants of `law` c0, c1, …, and return the resulting form and their values.

    Limits, knots of ramps and round exponents are part of the form. So is a constant that the others make redundant on
    the rows of `table`, such as the 1 in a/(1 + exp(b*(x − c))).
    """
    operands = _locate_operands(law.nodes)
    node_indices = [index for index in range(law.size) if _is_fitted_constant(law.nodes, operands, index)]
    form, values = _replace_constants(law, node_indices, schema)
    _, jacobian = form.evaluate_with_jacobian(values, form.read_inputs(schema, table))
    structural_values = {1, *(abs(column.offset) for column in schema.columns)}
    order = np.argsort([abs(value) in structural_values for value in values], kind="stable")
    kept_positions = np.sort(order[find_independent_rows(jacobian[order])])
    return _replace_constants(law, [node_indices[position] for position in kept_positions], schema)


def find_independent_rows(matrix: FloatArray) -> list[int]:
    """Return the indices of the rows of `matrix` that are not combinations of earlier rows."""
    basis = np.empty((0, matrix.shape[1]))
    indices = []
    for index, row in enumerate(np.nan_to_num(matrix, posinf=0, neginf=0)):
        novel_part = row
        for _ in range(2):  # a second pass removes the rounding error of the first
            novel_part = novel_part - (basis @ novel_part) @ basis
        if np.linalg.norm(novel_part) > _RANK_TOLERANCE * np.linalg.norm(row):
            basis = np.vstack([basis, novel_part / np.linalg.norm(novel_part)])
            indices.append(index)
    return indices


def _replace_constants(law: Formula, node_indices: Sequence[int], schema: Schema) -> tuple[Form, FloatArray]:
    """Replace constants by parameters. The coefficient of a subtracted term becomes a negative parameter."""
    prefix = "c"
    while any(f"{prefix}{index}" in schema.column_indices for index in range(len(node_indices))):
        prefix += "_"
    names = [f"{prefix}{index}" for index in range(len(node_indices))]
    nodes = list(law.nodes)
    values = np.array([nodes[index] for index in node_indices], np.float64)
    sign_indices = _find_term_signs(law.nodes)
    operands = _locate_operands(law.nodes)
    for position, index in enumerate(node_indices):
        nodes[index] = names[position]
        if (
            index in sign_indices
            and nodes[sign_indices[index]] is _SUBTRACT
            and _is_outer_sum(law.nodes, operands, sign_indices[index])
        ):
            nodes[sign_indices[index]] = _ADD
            values[position] *= -1
    return Form(Formula(tuple(nodes)), names), values


def _locate_operands(nodes: Sequence[Node]) -> dict[int, _Operand]:
    """Map the index of each node but the root to its place."""
    operands = {}
    stack: list[int] = []
    for index, node in enumerate(nodes):
        if isinstance(node, Primitive):
            for position in reversed(range(node.arity)):
                operands[stack.pop()] = _Operand(index, position)
        stack.append(index)
    return operands


def _find_term_signs(nodes: Sequence[Node]) -> dict[int, int]:
    """Map each leaf that starts the second operand of a sum, as its factor, to the index of that sum."""
    operands = _locate_operands(nodes)
    sign_indices = {}
    for leaf_index in (index for index, node in enumerate(nodes) if not isinstance(node, Primitive)):
        operand = operands.get(leaf_index)
        while (
            operand
            and operand.position == 0
            and nodes[operand.parent_index] in (FUNCTIONS["multiply"], FUNCTIONS["divide"])
        ):
            operand = operands.get(operand.parent_index)
        if operand and operand.position == 1 and nodes[operand.parent_index] in (_ADD, _SUBTRACT):
            sign_indices[leaf_index] = operand.parent_index
    return sign_indices


def _is_outer_sum(nodes: Sequence[Node], operands: dict[int, _Operand], index: int) -> bool:
    """Return whether the sum at `index` is not in parentheses or in a function."""
    while index in operands:
        index, position = operands[index]
        if position or nodes[index] not in (_ADD, _SUBTRACT):
            return False
    return True


def _is_fitted_constant(nodes: Sequence[Node], operands: dict[int, _Operand], index: int) -> bool:
    value = nodes[index]
    if not isinstance(value, float) or index not in operands:
        return isinstance(value, float)
    parent_index, position = operands[index]
    parent_name = str(nodes[parent_index])
    if parent_name in ("add", "subtract") and operands.get(parent_index):
        sibling_index = parent_index - 1 if position == 0 else index - 1
        return nodes[sibling_index] is not FUNCTIONS["min"]  # the knot from which a ramp is measured
    return not (position == 1 and (parent_name in ("max", "min") or (parent_name == "power" and value % 0.5 == 0)))
