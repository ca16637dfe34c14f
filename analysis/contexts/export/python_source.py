"""A model as the source of a Python function that needs only numpy.

Column names and labels appear only as string literals, so none of them can become code.
"""

import textwrap

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import IndicatorVariable, Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.functions import Primitive
from learnscape.analysis.contexts.condition_tree import CategoryMembership, Split, Tree
from learnscape.analysis.contexts.fitted_model import FALLBACK_STEP_COUNT, FittedModel

__all__ = ["convert_to_python"]

#: The definition that each primitive needs, besides Python's operators.
_DEFINITIONS = {
    **{name: f"{name} = np.{name}" for name in ("sin", "cos", "exp", "log", "sqrt", "tanh", "abs")},
    **dict.fromkeys(("hinge", "max", "min"), "max, min, clip = np.maximum, np.minimum, np.clip"),
    "safe_divide": "def safe_divide(a, b):\n    return np.where(b != 0, np.divide(a, b), 1)",
}

_READERS = {
    "number": """
def read_number(name):
    return np.atleast_1d(np.asarray(data[name], float))
""",
    "date": '''
def read_date(name):
    """Return years of 365.25 days, with 1 January 1970 as 1970."""
    ticks = -(-np.atleast_1d(np.asarray(data[name], "datetime64[us]")).astype("int64") // 100)
    return 1970 + ticks * 100 / (365.25 * 86400e6)
''',
    "duration": '''
def read_duration(name):
    """Return days, from durations or from times such as 11:07:00."""
    values = np.atleast_1d(np.asarray(data[name]))
    if values.dtype.kind == "m" or ":" not in str(values[0]) or "day" in str(values[0]):
        return values.astype("timedelta64[us]") / np.timedelta64(1, "D")
    parts = [[float(part) for part in (str(value) + ":0").split(":")[:3]] for value in values]
    return np.array([np.copysign(np.abs(part) @ [3600, 60, 1], part[0]) for part in parts]) / 86400
''',
    "category": '''
def read_category(name, labels):
    """Return the index of each row's label, or -1 for a new one."""

    def format_label(value):
        if value is None or str(value) == "<NA>" or value != value:
            return ""
        return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)

    keys = [label.strip().casefold() for label in labels]
    indices = {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    indices.update({label: index for index, label in enumerate(labels)})
    cells = [format_label(value) for value in np.atleast_1d(np.asarray(data[name], object))]
    return np.array([indices.get(cell, indices.get(cell.strip().casefold(), -1)) for cell in cells], float)
''',
}

_EVALUATION = f"""
def evaluate(x):
    for column, column_labels in labels.items():  # a new label gets the mean over the known ones
        is_new = x[column] == -1
        if is_new.any():
            result = np.zeros(x.shape[1])
            result[~is_new] = evaluate(x[:, ~is_new])
            for label_index in range(len(column_labels)):
                x[column, is_new] = label_index
                result[is_new] += evaluate(x[:, is_new]) / len(column_labels)
            return result
    contexts = assign_contexts(x) + np.zeros(x.shape[1], int)
    result = np.full(x.shape[1], np.nan)
    for context, (law, (ranges, target_mean)) in enumerate(zip(laws, training_data)):
        result[contexts == context] = law(x[:, contexts == context])
        # Where a law is undefined, the row is clipped to the training range and moved towards the mean.
        for fraction in np.linspace(0, 1, {FALLBACK_STEP_COUNT + 1}):
            rows = (contexts == context) & ~np.isfinite(result)
            moved = x[:, rows]
            for column, (low, high, mean) in ranges.items():
                moved[column] = moved[column].clip(low, high)
                moved[column] += fraction * (mean - moved[column])
            result[rows] = law(moved)
        result[(contexts == context) & ~np.isfinite(result)] = target_mean
    return result

with np.errstate(all="ignore"):
    return evaluate(np.array(np.broadcast_arrays(*columns)))
"""


def convert_to_python(model: FittedModel) -> str:
    """Return the source of `ContextRegressor.to_python`."""
    columns = model.schema.columns
    positions = {index: position for position, index in enumerate(model.used_column_indices)}
    labels = {
        position: list(columns[index].labels) for index, position in positions.items() if not columns[index].is_ordered
    }
    readings = []
    for index, position in positions.items():
        arguments = repr(columns[index].name) + (f", labels[{position}]" if position in labels else "")
        readings.append(f"read_{columns[index].column_type}({arguments}),  # x[{position}]")
    sections = [
        '"""Predict the target for a data frame, a mapping from column names to values, or an array."""',
        "import numpy as np",
        "\n".join(_list_definitions(model.laws)),
        f"if isinstance(data, np.ndarray):\n    data = dict(zip({model.schema.column_names!r}, data.T))",
        *(_READERS[column_type] for column_type in dict.fromkeys(columns[index].column_type for index in positions)),
        f"labels = {labels!r}",
        _format_list("columns", readings or ["np.zeros(np.size(data[next(iter(data))])),"]),
        _format_list("laws", [f"lambda x: {_format_law(law, model, positions)}," for law in model.laws]),
        f"def assign_contexts(x):\n    return {_format_tree(model.tree, positions)}",
        _format_list(
            "training_data", [f"{_describe_context(model, index, positions)!r}," for index in range(len(model.laws))]
        ),
        _EVALUATION,
    ]
    body = "\n\n".join(section.strip("\n") for section in sections if section)
    return f"def predict(data):\n{textwrap.indent(body, '    ')}\n"


def _list_definitions(laws: list[Formula]) -> list[str]:
    primitives = dict.fromkeys(node for law in laws for node in law.nodes if isinstance(node, Primitive))
    for primitive in primitives:
        if not primitive.is_built_in:
            raise InputError(f'The model calls your function "{primitive.name}", which numpy lacks. Use to_sympy.')
    return list(
        dict.fromkeys(_DEFINITIONS[primitive.name] for primitive in primitives if primitive.name in _DEFINITIONS)
    )


def _format_list(name: str, lines: list[str]) -> str:
    return "\n".join([f"{name} = [", *(f"    {line}" for line in lines), "]"])


def _format_law(law: Formula, model: FittedModel, positions: dict[int, int]) -> str:
    def format_variable(variable: Variable) -> str:
        if not isinstance(variable, IndicatorVariable):
            return f"x[{positions[model.schema.column_indices[variable]]}]"
        index = model.schema.column_indices[variable.column]
        return f"np.float64(x[{positions[index]}] == {model.schema.columns[index].labels.index(variable.label)})"

    # These names are not identifiers, so they are printed in backticks, which are then removed.
    replacements = {variable: Formula((format_variable(variable),)) for variable in law.variables}
    return str(law.substitute_variables(replacements)).replace("`", "")


def _format_tree(tree: Tree, positions: dict[int, int]) -> str:
    if not isinstance(tree, Split):
        return str(tree)
    predicate = tree.predicate
    operands = [f"x[{positions[index]}]" for index in predicate.column_indices]
    if isinstance(predicate, CategoryMembership):
        test = f"np.isin({operands[0]}, {list(predicate.label_indices)})"
    else:
        terms = (
            operand if weight == 1 else f"{float(weight)!r}*{operand}"
            for weight, operand in zip(predicate.weights, operands, strict=True)
        )
        test = f"{' + '.join(terms)} <= {float(predicate.threshold)!r}"
    return f"np.where({test}, {_format_tree(tree.if_true, positions)}, {_format_tree(tree.if_false, positions)})"


def _describe_context(model: FittedModel, context_index: int, positions: dict[int, int]) -> tuple[dict, float]:
    """Return the minimum, the maximum and the mean of each ordered column in a context, and its mean target."""
    summary = model.context_summaries[context_index]
    ranges = {
        positions[index]: (
            *np.clip([values.minimum, values.maximum], *model.column_ranges[:, index]).tolist(),
            values.mean,
        )
        for index, values in summary.values.items()
        if index in positions
    }
    return ranges, summary.target_mean
