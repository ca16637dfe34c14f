"""A model as a sympy expression, and as LaTeX."""

from typing import TYPE_CHECKING

from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.agents.formulas.formula import Formula, format_latex
from learnscape.analysis.contexts.condition_tree import CategoryMembership, Predicate, iter_paths
from learnscape.analysis.contexts.fitted_model import FittedModel
from learnscape.analysis.contexts.schema import Schema

if TYPE_CHECKING:
    from sympy import Expr
    from sympy.logic.boolalg import Boolean

__all__ = ["convert_to_latex", "convert_to_sympy"]


def convert_to_sympy(model: FittedModel) -> "Expr":
    """Return the expression of `ContextRegressor.to_sympy`."""
    import sympy

    *pieces, (last_law, _) = _list_pieces(model)
    return sympy.Piecewise(*pieces, (last_law, True), evaluate=False) if pieces else last_law


def convert_to_latex(model: FittedModel) -> str:
    """Return the source of `ContextRegressor.to_latex`."""
    import sympy

    lines = []
    for law, condition in _list_pieces(model):
        # An indicator's symbol is already written as an equation.
        condition = condition.xreplace({equation: equation.lhs for equation in condition.atoms(sympy.Eq)})
        lines.append(rf"{format_latex(law)} & \text{{if }} {format_latex(condition)}")
    target = Formula((model.schema.target.name,)).to_latex()
    if len(lines) == 1:
        return f"{target} = {model.laws[0].to_latex()}"
    return rf"{target} = \begin{{cases}} " + r" \\ ".join(lines) + r" \end{cases}"


def _list_pieces(model: FittedModel) -> list[tuple["Expr", "Boolean"]]:
    """List the law and the condition of each context."""
    import sympy

    conjunctions: list[list[Boolean]] = [[] for _ in model.contexts]
    for leaf, path in iter_paths(model.tree):
        conjunctions[leaf].append(sympy.And(*(_convert_test(model.schema, *test) for test in path)))
    return [(law.to_sympy(), sympy.Or(*options)) for law, options in zip(model.laws, conjunctions, strict=True)]


def _convert_test(schema: Schema, predicate: Predicate, outcome: bool) -> "Boolean":
    import sympy

    columns = [schema.columns[index] for index in predicate.column_indices]
    if isinstance(predicate, CategoryMembership):
        labels = [
            label for index, label in enumerate(columns[0].labels) if (index in predicate.label_indices) == outcome
        ]
        return sympy.Or(
            *(sympy.Eq(Formula((IndicatorVariable(columns[0].name, label),)).to_sympy(), 1) for label in labels)
        )
    terms = [
        Formula.from_function("multiply", weight, column.name)
        for weight, column in zip(predicate.weights, columns, strict=True)
    ]
    projection = sympy.Add(*(term.to_sympy() for term in terms))
    threshold = Formula((float(predicate.threshold),)).to_sympy()
    return projection <= threshold if outcome else projection > threshold
