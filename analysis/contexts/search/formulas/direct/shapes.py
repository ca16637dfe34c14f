"""Terms in one input with a familiar shape: a hinge, a logistic curve or an exponential decay."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Leaf
from learnscape.agents.formulas.simplification import build_weighted_sum, extract_terms
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula, is_clear_improvement
from learnscape.analysis.contexts.search.formulas.direct.exponents import score_additions
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["fit_shapes"]


class _Shape(NamedTuple):
    """A formula in x, the primitive that must be allowed for it to be tried, and where its fits start.

    Attributes:
        formula: It has the parameters `rate` and `center`.
        primitive_name: That primitive.
        rates: The starting rates, per range of x.
        center_quantiles: The quantiles of x at which the center starts.
    """

    formula: Formula
    primitive_name: str
    rates: Sequence[float]
    center_quantiles: Sequence[float]


_DECILE_MIDPOINTS = tuple(np.linspace(0.05, 0.95, 10))
_SHAPES = (
    _Shape(Formula.parse("max(rate*(x - center), 0)"), "hinge", (1, -1), _DECILE_MIDPOINTS),
    _Shape(Formula.parse("1/(1 + exp(-rate*(x - center)))"), "exp", (8, 24), _DECILE_MIDPOINTS),
    _Shape(Formula.parse("exp(rate*(x - center))"), "exp", (-15, -6, -2, 2, 6), (0.5,)),
)


class _ShapeGrid(NamedTuple):
    """The starts of one shape in one input, with their values on some rows."""

    shape: _Shape
    input_name: str
    rates: FloatArray
    centers: FloatArray
    values: FloatArray

    def build_term(self, index: int) -> Formula:
        leaves: dict[str, Leaf] = {
            "x": self.input_name,
            "rate": float(self.rates[index]),
            "center": float(self.centers[index]),
        }
        return self.shape.formula.substitute_variables({name: Formula((leaf,)) for name, leaf in leaves.items()})


def fit_shapes(
    dataset: ScaledDataset, scored: ScoredFormula, input_names: Sequence[str], function_names: Collection[str]
) -> list[ScoredFormula]:
    """Add shapes to the formula of `scored`, one at a time while they shorten its description. Return every result."""
    rows = dataset.select_inliers(scored)[: THRESHOLDS.fitting_row_count // 2]
    shapes = [shape for shape in _SHAPES if shape.primitive_name in function_names]
    grids = [_build_grid(shape, name, rows.get_values(name)) for name in input_names for shape in shapes]
    results: list[ScoredFormula] = []
    for _ in range(THRESHOLDS.max_direct_terms):
        proposals = sorted(_propose_sums(rows, scored.formula, grids), key=lambda proposal: proposal[0])
        if not proposals:
            break
        tuned, errors = rows.tune_formulas([formula for _, formula in proposals[: THRESHOLDS.shortlist_size]])
        lengths = [rows.estimate_length(formula, error) for formula, error in zip(tuned, errors, strict=True)]
        refitted = dataset.refit_formulas(
            [tuned[index] for index in np.argsort(lengths)[: THRESHOLDS.refit_count]], scored
        )
        results += refitted
        if not is_clear_improvement(scored.description_length - refitted[0].description_length, len(dataset)):
            break
        scored = refitted[0]
    return results


def _build_grid(shape: _Shape, input_name: str, values: FloatArray) -> _ShapeGrid:
    rate_grid, center_grid = np.meshgrid(
        np.array(shape.rates) / np.ptp(values), np.quantile(values, shape.center_quantiles)
    )
    rates, centers = rate_grid.ravel(), center_grid.ravel()
    grid_values = shape.formula({"x": values, "rate": rates[:, None], "center": centers[:, None]})
    return _ShapeGrid(shape, input_name, rates, centers, grid_values.astype(np.float64))


def _propose_sums(
    rows: ScaledDataset, formula: Formula, grids: Sequence[_ShapeGrid]
) -> Iterator[tuple[float, Formula]]:
    """Yield sums of terms of `formula` and one shape, each with an estimate of its description length.

    A shape is added to the formula, and also replaces the terms in its input, with and without a linear term.
    """
    terms = tuple(extract_terms(formula))
    for input_name in dict.fromkeys(grid.input_name for grid in grids):
        other_terms = tuple(term for term in terms if input_name not in term.variables)
        for kept_terms in dict.fromkeys([other_terms, (*other_terms, Formula((input_name,))), terms]):
            design = rows.evaluate_formulas([Formula((1.0,)), *kept_terms])
            if not np.isfinite(design).all():
                continue
            for grid in grids:
                if grid.input_name != input_name:
                    continue
                gains, _ = score_additions(grid.values, -rows.target, design)
                index = int(gains.argmax())
                if gains[index] > 0:
                    full_design = np.vstack([design, grid.values[index]])
                    coefficients, *_ = np.linalg.lstsq(full_design.T, rows.target)
                    weights = dict(zip([*kept_terms, grid.build_term(index)], coefficients[1:], strict=True))
                    proposal = build_weighted_sum(weights)
                    yield (
                        rows.estimate_length(proposal, float(np.std(rows.target - coefficients @ full_design))),
                        proposal,
                    )
