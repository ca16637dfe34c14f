"""Boundaries at which the laws of two contexts meet. Formulas and trees are in the user's units."""

import math
from collections.abc import Callable, Iterator, Sequence, Set
from typing import cast

import numpy as np
from scipy.optimize import brentq

from learnscape.agents.formulas.columns import convert_to_dates, convert_to_durations, convert_to_numbers
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Node, fold_nodes
from learnscape.agents.formulas.simplification import extract_terms, find_arguments
from learnscape.agents.functions import Primitive
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import (
    MAX_RELATIVE_JUMP,
    LinearThreshold,
    Split,
    Tree,
    assign_leaves,
    evaluate_laws,
    map_leaves,
    measure_jump,
)
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.search.finishing.familiar_forms import (
    RELIABLE_DIGIT_COUNT,
    round_to_significant_digits,
    tidy_formula,
)
from learnscape.analysis.contexts.search.finishing.rounding import round_to_unit
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["join_laws", "unfold_hinges"]

#: Two laws are compared at this many points along a column, to find where they cross.
_CROSSING_GRID_SIZE = 200
_MAX_ALTERNATIONS = 8

#: Returns laws that are refitted to the rows at their leaves of a tree.
LawRefitter = Callable[[Tree, Sequence[Formula]], list[Formula]]
#: The outcomes that lead from the root of a tree to a split.
_Path = tuple[bool, ...]


def unfold_hinges(
    law: Formula, schema: Schema, table: FloatArray, allowed_column_indices: Sequence[int]
) -> tuple[Tree, list[Formula]]:
    """Divide a context at the knots of the hinges in its law.

    Args:
        law: The context's formula.
        schema: The columns.
        table: The context's rows.
        allowed_column_indices: The columns that conditions may use.

    Returns:
        A tree, and the formula without those hinges for each of its leaves.
    """
    internal_law = schema.to_internal_names(law)
    for hinge in _list_hinges(internal_law):
        argument = Formula(hinge.nodes[:-1])
        (term, slope), *other_terms = extract_terms(argument).items()
        if other_terms or term.size > 1:
            continue
        column_index = schema.variable_sources[str(term.nodes[0])].column_index
        knot = schema.columns[column_index].offset - argument({str(term.nodes[0]): 0.0})[0] / slope
        predicate = LinearThreshold((column_index,), (1.0,), round_threshold(schema.columns[column_index], knot))
        is_below = predicate.match_rows(table)
        if (
            column_index not in allowed_column_indices
            or min(is_below.sum(), (~is_below).sum()) < THRESHOLDS.min_context_rows
        ):
            continue
        branches: list[Tree] = []
        laws: list[Formula] = []
        for rows, is_active in ((is_below, slope < 0), (~is_below, slope > 0)):
            piece = _replace_subtree(internal_law, hinge, argument if is_active else Formula((0.0,)))
            tree, piece_laws = unfold_hinges(
                tidy_formula(piece, schema), schema, table[:, rows], allowed_column_indices
            )
            branches.append(map_leaves(tree, len(laws).__add__))
            laws += piece_laws
        return Split(predicate, *branches), laws
    return 0, [law]


def _list_hinges(formula: Formula) -> list[Formula]:
    return [Formula.from_function("hinge", argument) for argument in find_arguments(formula, ["hinge"])]


def _replace_subtree(formula: Formula, old: Formula, new: Formula) -> Formula:
    def apply_primitive(primitive: Primitive, *arguments: tuple[Node, ...]) -> tuple[Node, ...]:
        nodes = (*(node for argument in arguments for node in argument), primitive)
        return new.nodes if nodes == old.nodes else nodes

    return Formula(fold_nodes(formula.nodes, lambda leaf: (leaf,), apply_primitive))


def round_threshold(column: Column, value: float) -> float:
    """Remove the floating-point error from a computed threshold. A time becomes a whole number of seconds."""
    if column.column_type == "date":
        return float(convert_to_numbers(convert_to_dates([value]).astype("datetime64[s]"), column.name)[0])
    if column.column_type == "duration":
        return float(convert_to_numbers(convert_to_durations([value]).astype("timedelta64[s]"), column.name)[0])
    return round_to_significant_digits(value, RELIABLE_DIGIT_COUNT)


def join_laws(
    tree: Tree, laws: Sequence[Formula], schema: Schema, rows: Observations, refit_laws: LawRefitter | None = None
) -> tuple[Tree, list[Formula]]:
    """Move each threshold on one column to where the laws on its two sides meet, if `rows` fit about as well.

    Args:
        tree: The conditions.
        laws: The formula at each leaf.
        schema: The columns.
        rows: The training rows, without gross errors.
        refit_laws: Refits laws to the rows that a tree gives them. With it, the laws and the joined thresholds are
            refitted to each other until no row changes its context (Muggeo, 2003).

    Returns:
        The new tree and laws.
    """

    def compute_squares(tree: Tree, laws: Sequence[Formula]) -> float:
        return float(rows.weights @ (rows.target - evaluate_laws(schema, tree, laws, rows.table)) ** 2)

    # A jump is one more parameter, and like a split it must be worth its place in the printed model.
    jump_length = math.log(rows.row_count) + THRESHOLDS.split_penalty_per_row * rows.row_count
    joined_paths: set[_Path] = set()
    for path in _iter_threshold_paths(tree):
        new_tree, new_laws = _alternate_fits(tree, laws, schema, rows, {*joined_paths, path}, refit_laws)
        max_squares = (compute_squares(tree, laws) + (MAX_RELATIVE_JUMP * rows.target.std()) ** 2) * math.exp(
            2 * jump_length / rows.row_count
        )
        if new_tree is not None and compute_squares(new_tree, new_laws) <= max_squares:
            tree, laws = new_tree, new_laws
            joined_paths.add(path)
    return tree, list(laws)


def _iter_threshold_paths(tree: Tree, path: _Path = ()) -> Iterator[_Path]:
    if isinstance(tree, Split):
        if isinstance(tree.predicate, LinearThreshold) and len(tree.predicate.column_indices) == 1:
            yield path
        yield from _iter_threshold_paths(tree.if_true, (*path, True))
        yield from _iter_threshold_paths(tree.if_false, (*path, False))


def _alternate_fits(
    tree: Tree,
    laws: Sequence[Formula],
    schema: Schema,
    rows: Observations,
    paths: Set[_Path],
    refit_laws: LawRefitter | None,
) -> tuple[Tree | None, Sequence[Formula]]:
    """Move the thresholds at `paths` to their crossings, and refit. The tree is None if a law or a crossing is lost."""
    leaves = assign_leaves(tree, rows.table)
    for remaining_count in reversed(range(_MAX_ALTERNATIONS)):
        moved = _move_thresholds(tree, laws, schema, rows, paths)
        if moved is None:
            return None, laws
        tree, old_leaves, leaves = moved, leaves, assign_leaves(moved, rows.table)
        row_counts = np.bincount(leaves, minlength=len(laws))
        if (row_counts < np.bincount(old_leaves, minlength=len(laws)).clip(max=THRESHOLDS.min_context_rows)).any():
            return None, laws
        if refit_laws is None or remaining_count == 0 or (leaves == old_leaves).all():
            break
        laws = refit_laws(tree, laws)
    return tree, laws


def _move_thresholds(
    tree: Tree, laws: Sequence[Formula], schema: Schema, rows: Observations, paths: Set[_Path]
) -> Tree | None:
    if not isinstance(tree, Split) or not paths:
        return tree
    predicate = _find_crossing(tree, laws, schema, rows) if () in paths else tree.predicate
    if predicate is None:
        return None
    matches = predicate.match_rows(rows.table)
    if_true, if_false = (
        _move_thresholds(
            branch,
            laws,
            schema,
            rows.select_rows(matches == outcome),
            {path[1:] for path in paths if path[:1] == (outcome,)},
        )
        for outcome, branch in ((True, tree.if_true), (False, tree.if_false))
    )
    return None if if_true is None or if_false is None else Split(predicate, if_true, if_false)


def _find_crossing(split: Split, laws: Sequence[Formula], schema: Schema, rows: Observations) -> LinearThreshold | None:
    """Return the nearest threshold at which the branches of `split` agree on all `rows`, if there is one."""
    predicate = cast(LinearThreshold, split.predicate)
    (column_index,) = predicate.column_indices
    if rows.row_count == 0:
        return None
    tolerance = MAX_RELATIVE_JUMP * rows.target.std()
    sample = rows.table[:, : THRESHOLDS.screening_row_count]
    if measure_jump(split, laws, schema, sample) <= tolerance:
        return predicate

    def compute_differences(values: FloatArray) -> FloatArray:
        """Compute the jump at each of `values` of the column, with the other columns of the first row."""
        table = np.repeat(rows.table[:, :1], len(values), axis=1)
        table[column_index] = values
        return evaluate_laws(schema, split.if_true, laws, table) - evaluate_laws(schema, split.if_false, laws, table)

    grid = np.linspace(rows.table[column_index].min(), rows.table[column_index].max(), _CROSSING_GRID_SIZE)
    differences = compute_differences(grid)
    crossings = np.flatnonzero(differences[1:] * differences[:-1] <= 0)
    if not len(crossings):
        return None
    index = crossings[abs(grid[crossings] - predicate.threshold).argmin()]
    lower, upper = grid[index : index + 2]
    root = brentq(
        lambda value: np.nan_to_num(compute_differences(np.array([value]))[0]),
        lower,
        upper,
        xtol=1e-9 * (upper - lower),
    )
    slope = abs(differences[index + 1] - differences[index]) / (upper - lower)
    threshold = round_to_unit(root, tolerance / 2 / slope) if 0 < slope < math.inf else root
    predicate = predicate._replace(threshold=round_threshold(schema.columns[column_index], threshold))
    is_continuous = measure_jump(split._replace(predicate=predicate), laws, schema, sample) <= tolerance
    return predicate if is_continuous else None
