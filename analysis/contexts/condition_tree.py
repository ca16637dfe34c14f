"""The conditions of all contexts as one decision tree, which assigns every row to exactly one context."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.schema import UNSEEN_LABEL, Schema

__all__ = [
    "MAX_RELATIVE_JUMP",
    "NO_CONTEXT",
    "CategoryMembership",
    "LinearThreshold",
    "Predicate",
    "PredicatePath",
    "Split",
    "Tree",
    "assign_leaves",
    "count_nodes",
    "evaluate_laws",
    "graft_branch",
    "iter_paths",
    "list_leaves",
    "list_predicates",
    "list_used_columns",
    "map_leaves",
    "measure_jump",
    "move_to_threshold",
]

#: The context index of a row whose path through the tree tests a label that the model has not seen.
NO_CONTEXT = -1
#: A boundary is continuous if the jump at it is below this fraction of the target's standard deviation.
MAX_RELATIVE_JUMP = 1e-6


class LinearThreshold(NamedTuple):
    """The predicate Σ weight·column ≤ threshold, in the user's units. With several columns it is oblique."""

    column_indices: tuple[int, ...]
    weights: tuple[float, ...]
    threshold: float

    def project_rows(self, table: FloatArray) -> FloatArray:
        """Compute Σ weight·column for each row of `table`."""
        terms = (weight * table[index] for index, weight in zip(self.column_indices, self.weights, strict=True))
        return cast(FloatArray, sum(terms))

    def match_rows(self, table: FloatArray) -> BoolArray:
        """Return a mask of the rows of `table` that satisfy the predicate."""
        return self.project_rows(table) <= self.threshold


class CategoryMembership(NamedTuple):
    """The predicate that a categorical column has one of a set of labels."""

    column_indices: tuple[int]
    label_indices: tuple[int, ...]

    def match_rows(self, table: FloatArray) -> BoolArray:
        """Return a mask of the rows of `table` that satisfy the predicate."""
        return np.isin(table[self.column_indices[0]], self.label_indices)


Predicate = LinearThreshold | CategoryMembership


class Split(NamedTuple):
    """An internal node of a tree."""

    predicate: Predicate
    if_true: "Tree"
    if_false: "Tree"


#: A leaf is the index of a context. A context that consists of several regions has several leaves.
Tree = Split | int
#: The predicates from the root to a leaf, each with the outcome that leads to the leaf.
PredicatePath = tuple[tuple[Predicate, bool], ...]


def assign_leaves(tree: Tree, table: FloatArray) -> IndexArray:
    """Return the leaf of `tree`, which is a context index or `NO_CONTEXT`, for each row of `table`."""
    if not isinstance(tree, Split):
        return np.full(table.shape[1], tree)
    matches = tree.predicate.match_rows(table)
    leaves = np.where(matches, assign_leaves(tree.if_true, table), assign_leaves(tree.if_false, table))
    if isinstance(tree.predicate, CategoryMembership):
        leaves[table[tree.predicate.column_indices[0]] == UNSEEN_LABEL] = NO_CONTEXT
    return leaves


def evaluate_laws(schema: Schema, tree: Tree, laws: Sequence[Formula], table: FloatArray) -> FloatArray:
    """Evaluate, on each row of `table`, the one of `laws` that is at its leaf. A row without a leaf gets 0."""
    leaves = assign_leaves(tree, table)
    values = np.zeros(table.shape[1])
    for leaf in set(list_leaves(tree)):
        is_member = leaves == leaf
        values[is_member] = schema.evaluate_formulas([laws[leaf]], table[:, is_member])[0]
    return values


def move_to_threshold(predicate: LinearThreshold, table: FloatArray) -> FloatArray:
    """Return a copy of `table` whose rows are on the threshold of `predicate`, by a change in its first column."""
    table = table.copy()
    table[predicate.column_indices[0]] += (predicate.threshold - predicate.project_rows(table)) / predicate.weights[0]
    return table


def measure_jump(split: Split, laws: Sequence[Formula], schema: Schema, table: FloatArray) -> float:
    """Return the largest difference between the branches of `split`, when the rows of `table` move to its threshold."""
    table = move_to_threshold(cast(LinearThreshold, split.predicate), table)
    jumps = evaluate_laws(schema, split.if_true, laws, table) - evaluate_laws(schema, split.if_false, laws, table)
    return float(np.nanmax(abs(jumps), initial=0))


def count_nodes(tree: Tree, laws: Sequence[Formula]) -> int:
    """Count the nodes of `laws`, and those of the predicates of `tree` if each were written as a formula."""
    predicate_sizes = (4 * len(predicate.column_indices) - 1 for predicate in list_predicates(tree))
    return sum(law.size for law in laws) + sum(predicate_sizes)


def map_leaves(tree: Tree, replace_leaf: Callable[[int], Tree]) -> Tree:
    """Apply `replace_leaf` to each leaf of `tree`, and collapse every split whose two branches are equal."""
    if not isinstance(tree, Split):
        return replace_leaf(tree)
    if_true = map_leaves(tree.if_true, replace_leaf)
    if_false = map_leaves(tree.if_false, replace_leaf)
    return if_true if if_true == if_false else Split(tree.predicate, if_true, if_false)


def graft_branch(tree: Tree, leaf: int, branch: Tree, *, first_leaf: int) -> Tree:
    """Replace `leaf` in `tree` by `branch`, whose leaves are renumbered from `first_leaf`."""
    renumbered_branch = map_leaves(branch, lambda branch_leaf: first_leaf + branch_leaf)
    return map_leaves(tree, lambda other: renumbered_branch if other == leaf else other)


def list_used_columns(schema: Schema, tree: Tree, formulas: Iterable[Formula]) -> list[int]:
    """List the indices of the columns that `tree` or any of `formulas` reads, in ascending order."""
    condition_indices = (index for predicate in list_predicates(tree) for index in predicate.column_indices)
    return sorted({*schema.find_column_indices(formulas), *condition_indices})


def list_leaves(tree: Tree) -> list[int]:
    """List the leaves of `tree` in depth-first order, true branches first."""
    return [leaf for leaf, _ in iter_paths(tree)]


def list_predicates(tree: Tree) -> list[Predicate]:
    """List the predicates of `tree` in preorder."""
    if not isinstance(tree, Split):
        return []
    return [tree.predicate, *list_predicates(tree.if_true), *list_predicates(tree.if_false)]


def iter_paths(tree: Tree, path: PredicatePath = ()) -> Iterator[tuple[int, PredicatePath]]:
    """Yield each leaf of `tree` with the path to it, which starts with `path`."""
    if isinstance(tree, Split):
        yield from iter_paths(tree.if_true, (*path, (tree.predicate, True)))
        yield from iter_paths(tree.if_false, (*path, (tree.predicate, False)))
    else:
        yield tree, path
