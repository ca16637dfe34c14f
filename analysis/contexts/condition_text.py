"""The text of a context's condition, which `DataFrame.query` evaluates on the user's own DataFrame."""

import math
import re
from collections.abc import Sequence

import pandas as pd

from learnscape.agents.formulas.columns import convert_to_dates, convert_to_durations
from learnscape.agents.formulas.notation import format_number, quote_name
from learnscape.analysis.contexts.condition_tree import CategoryMembership, PredicatePath, Tree, iter_paths
from learnscape.analysis.contexts.schema import Column

__all__ = ["format_condition", "format_duration", "format_projection", "mentions_column"]

#: A label is written without quotes only if it has this form, so that a model file cannot put code in a condition.
_LITERAL_PATTERNS = {"number": r"-?(?:inf|(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[+-][0-9]+)?)", "boolean": "True|False"}
#: The dtypes through which a column of each type and value type is cast before it is compared.
_CAST_DTYPES = {
    ("number", "convertible"): ["float"],
    ("date", "convertible"): ["datetime64[us]"],
    ("date", "convertible_zoned"): ["datetime64[us, UTC]"],
    ("duration", "convertible"): ["str", "timedelta64[ns]"],
    ("category", "convertible"): ["object", "str"],
}


def format_condition(tree: Tree, context_index: int, columns: Sequence[Column]) -> str:
    """Format the condition of `context_index` as an expression for `DataFrame.query`, or as "always" or "never"."""
    if tree == context_index:
        return "always"
    conjunctions = [_format_conjunction(path, columns) for leaf, path in iter_paths(tree) if leaf == context_index]
    conjunctions = [text for text in conjunctions if text]
    if not conjunctions:
        return "never"
    if len(conjunctions) == 1:
        return conjunctions[0]
    return " or ".join(f"({text})" if " and " in text else text for text in conjunctions)


def mentions_column(text: str, column: Column) -> bool:
    """Return whether `text` contains a condition on `column`."""
    name = quote_name(column.name)
    return name in text and re.search(rf"(?<![\w`]){re.escape(name)}(?:\.\w| [<>=+-]| in )", text) is not None


def format_duration(days: float) -> str:
    """Format `days` as hours, minutes and seconds, such as 11:07:00, preceded by any whole days."""
    return str(pd.Timedelta(convert_to_durations(days)[()])).removeprefix("0 days ")


def _format_conjunction(path: PredicatePath, columns: Sequence[Column]) -> str:
    """Combine the predicates on each expression into one interval or label set. Return "" if they are unsatisfiable."""
    intervals: dict[tuple[tuple[int, ...], tuple[float, ...]], tuple[float, float]] = {}
    allowed_labels: dict[int, set[int]] = {}
    for predicate, outcome in path:
        if isinstance(predicate, CategoryMembership):
            column_index = predicate.column_indices[0]
            label_indices = allowed_labels.setdefault(column_index, set(range(len(columns[column_index].labels))))
            if outcome:
                label_indices.intersection_update(predicate.label_indices)
            else:
                label_indices.difference_update(predicate.label_indices)
        else:
            expression = (predicate.column_indices, predicate.weights)
            lower, upper = intervals.get(expression, (-math.inf, math.inf))
            if outcome:
                intervals[expression] = (lower, min(upper, predicate.threshold))
            else:
                intervals[expression] = (max(lower, predicate.threshold), upper)
    if not all(allowed_labels.values()) or any(lower >= upper for lower, upper in intervals.values()):
        return ""

    clauses = [_format_membership(columns[index], label_indices) for index, label_indices in allowed_labels.items()]
    for (column_indices, weights), (lower, upper) in intervals.items():
        clauses.append(_format_interval([columns[index] for index in column_indices], weights, lower, upper))
    return " and ".join(clauses)


def _format_operand(column: Column) -> str:
    dtypes = _CAST_DTYPES.get((column.column_type, column.value_type), [])
    return quote_name(column.name) + "".join(f'.astype("{dtype}")' for dtype in dtypes)


def _format_membership(column: Column, label_indices: set[int]) -> str:
    labels = sorted(column.labels[index] for index in label_indices)
    has_missing = "" in labels
    if column.value_type == "convertible":  # the label 1 also stands for 1.0, which is cast to other text
        float_texts = [f"{label}.0" for label in labels if re.fullmatch(r"-?\d+", label)]
        labels += [text for text in float_texts if text not in column.labels]
    if column.value_type in _LITERAL_PATTERNS:
        labels = [label for label in labels if label]
    literals = [_format_label(label, column) for label in labels]

    alternatives = []
    if len(literals) == 1:
        alternatives.append(f"{_format_operand(column)} == {literals[0]}")
    elif literals:
        alternatives.append(f"{_format_operand(column)} in [{', '.join(literals)}]")
    if has_missing:
        alternatives.append(f"{quote_name(column.name)}.isna()")
    return alternatives[0] if len(alternatives) == 1 else f"({' or '.join(alternatives)})"


def _format_label(label: str, column: Column) -> str:
    pattern = _LITERAL_PATTERNS.get(column.value_type)
    if pattern and re.fullmatch(pattern, label):
        return label
    return '"' + "".join(map(_escape_character, label)) + '"'


def _escape_character(character: str) -> str:
    if character == "\\":
        return r"\x5c"  # pandas takes a quote after any backslash to be escaped
    if character == '"':
        return r"\""
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def format_projection(columns: Sequence[Column], weights: Sequence[float]) -> str:
    """Format the sum of `columns` times `weights`, which a threshold is compared with."""
    terms = [
        _format_signed_term(column, weight, is_in_sum=len(columns) > 1)
        for column, weight in zip(columns, weights, strict=True)
    ]
    return "".join(terms).removeprefix(" + ")


def _format_interval(columns: Sequence[Column], weights: Sequence[float], lower: float, upper: float) -> str:
    expression = format_projection(columns, weights)
    if upper == math.inf:
        return f"{expression} > {_format_bound(lower, columns[0])}"
    if lower == -math.inf:
        return f"{expression} <= {_format_bound(upper, columns[0])}"
    return f"{_format_bound(lower, columns[0])} < {expression} <= {_format_bound(upper, columns[0])}"


def _format_signed_term(column: Column, weight: float, *, is_in_sum: bool) -> str:
    sign = "-" if weight < 0 else "+"
    if is_in_sum and column.value_type == "small_integer":
        factor = f"{float(abs(weight))!r}*"  # a float factor prevents integer overflow and boolean addition
    else:
        factor = "" if abs(weight) == 1 else f"{format_number(abs(weight))}*"
    return f" {sign} {factor}{_format_operand(column)}"


def _format_bound(value: float, column: Column) -> str:
    if column.column_type == "duration":
        return f'"{format_duration(value)}"'
    if column.column_type != "date":
        return format_number(value)
    timestamp = str(pd.Timestamp(convert_to_dates(value)[()]))
    if column.has_time_zone:
        return f'"{timestamp}+00:00"'
    return f'"{timestamp.removesuffix(" 00:00:00")}"'
