"""Training rows in scaled units, and the scoring and fitting of formulas on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.evaluation import (
    DataWindows,
    FitResults,
    evaluate_programs,
    fit_programs,
    tune_constants,
)
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import (
    END_CODE,
    FIXED_CONSTANT_FLAG,
    Programs,
    count_nodes,
    decode_program,
    encode_programs,
)
from learnscape.agents.formulas.simplification import (
    SINUSOID_NAMES,
    build_weighted_sum,
    extract_terms,
    find_arguments,
    find_divisors,
    simplify_formula,
    split_logistic_terms,
)
from learnscape.agents.functions import FUNCTIONS
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.description_length import (
    ScoredFormula,
    compute_formula_length,
    get_description_length,
)
from learnscape.analysis.contexts.search.noise import NoiseEstimate, NoiseModel
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["QUICK_TUNING_STEPS", "ScaledDataset"]

#: The number of Levenberg–Marquardt steps for a full fit of a formula's constants.
_FULL_TUNING_STEPS = 12
#: The number of steps for a fit that only ranks candidates.
QUICK_TUNING_STEPS = 4

#: Formulas are also evaluated at this many probe points between the rows.
_PROBE_COUNT = 256
#: A probe lies up to this fraction of the way from one row to another.
_MAX_INTERPOLATION_FRACTION = 0.3
#: A sinusoid is aliased if its median phase step is above this: half a cycle, with a tolerance.
_MAX_PHASE_STEP = 1.05 * math.pi


@dataclass(frozen=True)
class ScaledDataset:
    """Rows in scaled units. They are in random order, so any prefix is a random sample.

    Attributes:
        variable_names: The internal name of each variable.
        inputs: The values of the variables, with shape (variable_count, row_count).
        target: The target of each row.
        weights: The weight of each row. Their mean over the whole dataset is 1.
        noise_model: What is known of the noise. A subset of the rows keeps that of the whole dataset.
        time_index: The index of the variable that orders the rows in time, if there is one.
    """

    variable_names: tuple[str, ...]
    inputs: FloatArray
    target: FloatArray
    weights: FloatArray
    noise_model: NoiseModel
    time_index: int | None = None
    _score_cache: dict[Formula, ScoredFormula] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_observations(
        cls, schema: Schema, observations: Observations, time_column: int | None = None, **fields: Any
    ) -> Self:
        """Convert `observations` to the scaled units of `schema`. `time_column` is an index into its columns."""
        table, target, weights = observations
        scaled_target = (target - schema.target.offset) / schema.target.scale
        column_indices = [source.column_index for source in schema.variable_sources.values()]
        return cls(
            variable_names=tuple(schema.variable_sources),
            inputs=schema.scale_inputs(table),
            target=scaled_target,
            weights=weights / weights.mean(),
            noise_model=NoiseModel.from_target(scaled_target),
            time_index=None if time_column is None else column_indices.index(time_column),
            **fields,
        )

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice | IndexArray | BoolArray) -> Self:
        inputs = np.ascontiguousarray(self.inputs[:, rows])
        return replace(self, inputs=inputs, target=self.target[rows], weights=self.weights[rows])

    @cached_property
    def time_order(self) -> IndexArray | None:
        """The indices of the rows in order of time, if they have one."""
        return None if self.time_index is None else self.inputs[self.time_index].argsort()

    def get_values(self, variable: Variable) -> FloatArray:
        """Return the value of `variable` on each row."""
        return self.inputs[self.variable_names.index(variable)]

    def flag_inliers(self, formula: Formula) -> BoolArray:
        """Return a mask that is False for the rows that are gross errors under `formula`."""
        return self.noise_model.flag_inliers(self.compute_residuals(formula), self.target)

    def select_inliers(self, scored: ScoredFormula) -> Self:
        """Drop the rows that are gross errors under `scored`."""
        is_inlier = self.flag_inliers(scored.formula)
        return self if is_inlier.all() else self[is_inlier]

    def subtract_formula(self, formula: Formula) -> "ScaledDataset":
        """Return a copy whose target is the residuals of `formula`."""
        return replace(self, target=self.compute_residuals(formula))

    def estimate_noise(self, formula: Formula) -> NoiseEstimate:
        """Describe the residuals of `formula`, whose constants are taken as given."""
        residuals = self.compute_residuals(formula)
        return self.noise_model.estimate_noise(residuals, self.target, self.weights, time_order=self.time_order)

    def evaluate_formulas(self, formulas: Sequence[Formula], inputs: FloatArray | None = None) -> FloatArray:
        """Evaluate `formulas` on the rows, or on other `inputs`. The result has shape (formula_count, row_count)."""
        programs = encode_programs([formula.nodes for formula in formulas], self.variable_names)
        return evaluate_programs(programs, self.inputs if inputs is None else inputs)

    def compute_residuals(self, formula: Formula) -> FloatArray:
        """Compute the target minus `formula` for each row."""
        return self.target - self.evaluate_formulas([formula])[0]

    def compute_losses(self, scored_formulas: Sequence[ScoredFormula]) -> FloatArray:
        """Compute each row's weighted loss under each formula, with shape (formula_count, row_count)."""
        residuals = self.target - self.evaluate_formulas([scored.formula for scored in scored_formulas])
        noise_stds = np.array([[scored.noise_std] for scored in scored_formulas])
        return self.weights * self.noise_model.compute_losses(residuals, noise_stds)

    def substitute_constant_variables(self, formula: Formula) -> Formula:
        """Replace each variable of `formula` that is constant on these rows by its value."""
        replacements = {}
        for variable in formula.variables:
            values = self.get_values(variable)
            if np.ptp(values) == 0:
                replacements[variable] = Formula((float(values[0]),))
        return simplify_formula(formula.substitute_variables(replacements)) if replacements else formula

    def compute_formula_length(self, formula: Formula) -> float:
        """Compute the length of a description of the nodes of `formula`, for this number of rows and variables."""
        return compute_formula_length(formula, len(self), len(self.variable_names))

    def estimate_length(self, formula: Formula, error: float) -> float:
        """Estimate the description length of `formula`, up to a constant, from its root mean square `error`."""
        return len(self) * math.log(error + self.noise_model.min_std) + self.compute_formula_length(formula)

    def score_formula(self, formula: Formula) -> ScoredFormula:
        """Score `formula` without changing its constants.

        The description length is infinite if the formula is undefined, has a pole or is aliased among these rows, or
        if it has too many constants for them.
        """
        if formula not in self._score_cache:
            self._score_cache[formula] = self._compute_score(formula)
        return self._score_cache[formula]

    def count_constants(self, formula: Formula) -> int:
        """Count the fitted constants of `formula`."""
        return sum(isinstance(node, float) for node in formula.nodes)

    def is_plausible(self, formula: Formula, values: FloatArray, divisors: Sequence[FloatArray]) -> bool:
        """Return whether `formula` has few enough constants, and its `values` and `divisors` at probes are sound."""
        minimum, maximum = self.target.min(), self.target.max()
        max_deviation = THRESHOLDS.max_interpolation_deviation * (maximum - minimum + self.noise_model.min_std)
        has_pole = not all((divisor > 0).all() or (divisor < 0).all() for divisor in divisors)
        is_bounded = (abs(values - (minimum + maximum) / 2) <= max_deviation).all()
        is_overparameterized = 2 * self.count_constants(formula) > len(self) + 1
        return is_bounded and not (has_pole or is_overparameterized or self._is_aliased(formula))

    def compute_imitation_penalty(self, formula: Formula) -> float:
        """Charge each steep logistic curve in `formula` twice as much as the boundary that it imitates.

        With too few rows on its slope to show a curve at all, the penalty is infinite.
        """
        if FUNCTIONS["exp"] not in formula.nodes or FUNCTIONS["divide"] not in formula.nodes:
            return 0
        penalty = 0.0
        for curve in split_logistic_terms(formula)[0]:
            # Within 2 / rate of its midpoint, a curve is between 12% and 88% of its amplitude.
            is_on_slope = abs(curve.rate * (self.get_values(curve.variable) - curve.midpoint)) < 2
            if is_on_slope.sum() < THRESHOLDS.min_context_rows:
                return math.inf
            if is_on_slope.mean() < THRESHOLDS.min_transition_fraction:
                penalty += 2 * (THRESHOLDS.split_penalty_per_row * len(self) + math.log(len(self)))
        return penalty

    def _compute_score(self, formula: Formula) -> ScoredFormula:
        values, *divisors = self.evaluate_formulas([formula, *find_divisors(formula)], self._probe_inputs)
        if formula.variables and not self.is_plausible(formula, values, divisors):
            return ScoredFormula(formula, self.noise_model.target_scale, math.inf, math.inf)

        constant_count = self.count_constants(formula)
        residuals = self.target - values[: len(self)]
        noise = self.noise_model.estimate_noise(
            residuals, self.target, self.weights, time_order=self.time_order, constant_count=constant_count
        )
        model_length = self._compute_model_length(formula, constant_count, noise.std)
        model_length += self.compute_imitation_penalty(formula)
        return ScoredFormula(formula, noise.std, model_length, model_length + noise.length, noise.autocorrelation)

    def _compute_model_length(self, formula: Formula, constant_count: int, noise_std: float) -> float:
        signal_to_noise = self.noise_model.target_scale / (THRESHOLDS.noise_z_score * noise_std)
        precision_length = min(max(math.log(signal_to_noise) / 2, 0), THRESHOLDS.max_precision_length)
        length = self.compute_formula_length(formula) + constant_count * precision_length
        length += 0.5 * math.log(len(self))  # the description of noise_std
        # The small-sample correction of Hurvich and Tsai (1989).
        return length + constant_count * (constant_count + 1) / max(len(self) - constant_count - 1, 1)

    def _is_aliased(self, formula: Formula) -> bool:
        """Return whether a sine or cosine typically advances by over half a cycle between adjacent values in the data.

        Such a sinusoid only encodes the values that it passes through, and does not interpolate between them.
        """
        angles = find_arguments(formula, SINUSOID_NAMES)
        for phases in self.evaluate_formulas(angles) if angles else []:
            phase_steps = np.diff(np.unique(phases.round(9)))
            if len(phase_steps) and np.median(phase_steps) > _MAX_PHASE_STEP:
                return True
        return False

    def has_gap(self, formula: Formula) -> bool:
        """Return whether the values of `formula` skip much of their central range, as those of a step do."""
        margin = round(THRESHOLDS.max_outlier_fraction * len(self))
        values = np.sort(self.evaluate_formulas([formula])[0])[margin : len(self) - margin]
        return bool(np.diff(values).max(initial=0) > THRESHOLDS.max_gap_fraction * np.ptp(values))

    @cached_property
    def _probe_inputs(self) -> FloatArray:
        """The rows, and then points between them."""
        rng = np.random.default_rng(0)
        origins = self.inputs[:, rng.integers(len(self), size=_PROBE_COUNT)]
        destinations = self.inputs[:, rng.integers(len(self), size=_PROBE_COUNT)]
        interpolated = origins + _MAX_INTERPOLATION_FRACTION * rng.random(origins.shape) * (destinations - origins)
        return np.hstack([self.inputs, interpolated])

    def tune_formulas(
        self, formulas: Sequence[Formula], *, step_count: int = _FULL_TUNING_STEPS
    ) -> tuple[list[Formula], FloatArray]:
        """Fit the constants, an intercept and a slope to each of `formulas` by weighted least squares.

        Returns:
            The tuned formulas, which are not simplified, and their root mean square errors.
        """
        programs = encode_programs([formula.nodes for formula in formulas], self.variable_names)
        fits = self.tune_programs(programs, step_count, scaling=True)
        tuned_formulas = [
            build_weighted_sum({Formula(decode_program(program, self.variable_names)): slope}, intercept)
            for program, slope, intercept in zip(programs, fits.slope, fits.intercept, strict=True)
        ]
        return tuned_formulas, fits.error

    def tune_programs(self, programs: Programs, step_count: int, *, scaling: bool) -> FitResults:
        """Tune the constants of `programs` in place, with an intercept and a slope if there is `scaling`."""
        window_starts = np.zeros(len(programs), np.intp)
        program_indices = np.arange(len(programs))
        windows = DataWindows(self.inputs, self.target, len(self), scaling)
        if self._has_equal_weights:
            tune_constants(programs, window_starts, windows, step_count)
            return fit_programs(programs, program_indices, window_starts, windows)

        # The kernels have no weights, so they fit √w·(intercept + slope·program) to √w·target.
        fits = fit_programs(programs, program_indices, window_starts, windows)
        suffix = encode_programs([Formula.parse("(0*1 + 0)*w").nodes[1:]], [*self.variable_names, "w"])[0]
        suffix["column"][[0, 2]] = 0 if scaling else FIXED_CONSTANT_FLAG
        sizes = count_nodes(programs)[:, None]
        suffix_positions = program_indices[:, None], sizes + np.arange(len(suffix))
        weighted_programs = np.hstack([programs, np.zeros((len(programs), len(suffix)), programs.dtype)])
        weighted_programs[suffix_positions] = suffix
        weighted_programs["value"][program_indices[:, None], sizes + np.array([0, 2])] = np.c_[
            fits.slope, fits.intercept
        ]
        root_weights = np.sqrt(self.weights / self.weights.mean())
        windows = DataWindows(np.vstack([self.inputs, root_weights]), self.target * root_weights, len(self), False)
        tune_constants(weighted_programs, window_starts, windows, step_count)
        errors = fit_programs(weighted_programs, program_indices, window_starts, windows).error
        is_node = programs["code"] != END_CODE
        programs[is_node] = weighted_programs[:, : programs.shape[1]][is_node]
        suffix_values = weighted_programs["value"][suffix_positions]
        return FitResults(errors, intercept=suffix_values[:, 2], slope=suffix_values[:, 0])

    @cached_property
    def _has_equal_weights(self) -> bool:
        return bool(np.ptp(self.weights) == 0)

    def refit_formulas(self, formulas: Iterable[Formula], reference: ScoredFormula) -> list[ScoredFormula]:
        """Tune `formulas` on the inliers of `reference`, then simplify and score them. The best is first."""
        inliers = self.select_inliers(reference)
        tuned_formulas, _ = inliers.tune_formulas([_make_coefficients_explicit(formula) for formula in formulas])
        scored_formulas = [self.score_formula(simplify_formula(formula)) for formula in tuned_formulas]
        return sorted(scored_formulas, key=get_description_length)

    def refit_constants(self, scored: ScoredFormula) -> ScoredFormula:
        """Score a formula on these rows, with refitted constants if those shorten its description."""
        rescored = self.score_formula(scored.formula)
        refitted = self.refit_formulas([rescored.formula], rescored)[0]
        return min(rescored, refitted, key=get_description_length)

    def fit_simplest(self) -> ScoredFormula:
        """Score the constant formula that is the mean of the target, excluding gross errors."""
        is_inlier = self.flag_inliers(Formula((float(np.median(self.target)),)))
        return self.score_formula(Formula((float(np.average(self.target, weights=self.weights * is_inlier)),)))


def _make_coefficients_explicit(formula: Formula) -> Formula:
    """Give each term a tunable coefficient. A single term needs none, because tuning adds a slope."""
    terms = extract_terms(formula)
    return next(iter(terms)) if len(terms) == 1 else build_weighted_sum(terms)
