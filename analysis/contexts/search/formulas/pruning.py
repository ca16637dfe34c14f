"""Greedy removal of the subexpressions of a formula that lengthen its description."""

import itertools

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Node
from learnscape.agents.formulas.programs import FIXED_CONSTANT_FLAG, decode_program, encode_programs
from learnscape.agents.formulas.simplification import build_weighted_sum, extract_terms, simplify_formula
from learnscape.agents.functions import Primitive
from learnscape.analysis.contexts.search.dataset import QUICK_TUNING_STEPS, ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula, get_description_length
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["drop_intercept", "prune_formula"]

#: A reduction must shorten the description by more than this.
_MIN_IMPROVEMENT = 0.01


def prune_formula(dataset: ScaledDataset, scored: ScoredFormula) -> ScoredFormula:
    """Remove one subexpression of `scored` at a time, while that shortens its description on `dataset`."""
    screening_rows = dataset.select_inliers(scored)[: THRESHOLDS.screening_row_count]
    while 1 < scored.formula.size <= THRESHOLDS.max_formula_size:
        reductions = _list_reductions(scored.formula, screening_rows)
        reductions, errors = screening_rows.tune_formulas(reductions, step_count=QUICK_TUNING_STEPS)
        estimated_lengths = list(map(dataset.estimate_length, reductions, errors))
        shortlist = [reductions[index] for index in np.argsort(estimated_lengths)[: THRESHOLDS.refit_count]]
        best = dataset.refit_formulas(shortlist, scored)[0]
        if not best.description_length < scored.description_length - _MIN_IMPROVEMENT:
            break
        scored = best
    return scored


def drop_intercept(dataset: ScaledDataset, scored: ScoredFormula) -> ScoredFormula:
    """Refit the formula of `scored` without the intercept that every other fit gives it, if that is shorter."""
    programs = encode_programs([build_weighted_sum(extract_terms(scored.formula)).nodes], dataset.variable_names)
    programs["column"][0, 0] = FIXED_CONSTANT_FLAG  # the intercept, which is 0
    dataset.select_inliers(scored).tune_programs(programs, QUICK_TUNING_STEPS, scaling=False)
    refitted = dataset.score_formula(simplify_formula(Formula(decode_program(programs[0], dataset.variable_names))))
    return min(scored, refitted, key=get_description_length)


def _list_reductions(formula: Formula, dataset: ScaledDataset) -> list[Formula]:
    """List the results of replacing one function call by one of its arguments, or one subtree by its mean."""
    nodes = formula.nodes  # in postfix order, so every subtree is a slice that ends with its root
    operand_starts: list[int] = []  # the evaluation stack, as the start index of each operand
    subtree_spans: list[tuple[int, int]] = []
    replacements: list[tuple[int, int, tuple[Node, ...]]] = []
    for index, node in enumerate(nodes):
        if isinstance(node, Primitive):
            argument_bounds = [*operand_starts[-node.arity :], index]
            operand_starts[-node.arity :] = argument_bounds[:1]
            for argument_start, argument_stop in itertools.pairwise(argument_bounds):
                replacements.append((argument_bounds[0], index + 1, nodes[argument_start:argument_stop]))
        else:
            operand_starts.append(index)
        if not isinstance(node, float):
            subtree_spans.append((operand_starts[-1], index + 1))

    subtrees = [Formula(nodes[start:stop]) for start, stop in subtree_spans]
    with np.errstate(all="ignore"):
        means = dataset.evaluate_formulas(subtrees).mean(axis=1)
    replacements += [(start, stop, (float(mean),)) for (start, stop), mean in zip(subtree_spans, means, strict=True)]
    return [Formula(nodes[:start] + replacement + nodes[stop:]) for start, stop, replacement in replacements]
