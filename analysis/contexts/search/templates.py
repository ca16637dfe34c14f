"""The search for contexts whose laws all have a form that the user gives, such as a + b*temp.

The principles are the same, but a context's only candidate is that form, and nothing evolves.
"""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.forms import Form, find_independent_rows
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula, get_description_length
from learnscape.analysis.contexts.search.finishing.rounding import round_to_unit
from learnscape.analysis.contexts.search.formulas.direct.exponents import minimize_residuals
from learnscape.analysis.contexts.search.formulas.evolution import FormulaSearch
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["Template", "TemplateDataset", "TemplateSearch", "parse_template"]

MAX_PARAMETER_COUNT = 30
#: The first fit of a nonlinear template starts from this many random values.
_START_COUNT = 40
#: A parameter is rounded to within this many standard errors, given the others.
_ROUNDING_Z_SCORE = 0.2
#: An exact fit is accurate to this fraction of the target.
_MIN_RELATIVE_ERROR = 1e-11


def parse_template(text: object, schema: Schema) -> Form:
    """Parse a template, in which each name that is not a column is a parameter. Raise `InputError` if it is invalid."""
    try:
        formula = Formula.parse(text)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"template is invalid. {error.message}", parameter="template") from None
    names = [name for name in formula.variables if isinstance(name, str) and name not in schema.column_indices]
    form = Form(formula, names)
    if not 0 < len(names) <= MAX_PARAMETER_COUNT:
        raise InputError(
            f'template "{text}" has {len(names)} parameters, and needs from 1 to {MAX_PARAMETER_COUNT}. '
            "A parameter is a name that is not a column.",
            parameter="template",
        )
    if schema.target.name in names and schema.target.name != "y":
        raise InputError(f'template "{text}" reads the target. Give only the right-hand side.', parameter="template")
    known_variables = [source.user_variable for source in schema.variable_sources.values()]
    for variable in form.variables:
        if variable not in known_variables:
            choices = format_list(str(Formula((known,))) for known in known_variables)
            raise InputError(
                f'template "{text}" reads {Formula((variable,))}. It can read: {choices}.', parameter="template"
            )
    return form


class Template:
    """A form, and the conversion of its parameter values to and from formulas in scaled units.

    Args:
        form: The user's form.
        schema: The columns.
        observations: The rows, in random order, on which a start for all fits is found.

    Raises:
        InputError: The form is undefined on the rows, or they cannot determine one of its parameters.
    """

    def __init__(self, form: Form, schema: Schema, observations: Observations) -> None:
        self.form = form
        self.schema = schema
        sources = schema.variable_sources.items()
        names = {source.user_variable: (name, schema.columns[source.column_index]) for name, source in sources}
        unscaled_variables: dict[Variable, Formula] = {}
        for variable in form.variables:
            name, column = names[variable]
            product = Formula.from_function("multiply", column.scale, name)
            unscaled_variables[variable] = Formula.from_function("add", product, column.offset)
        shifted = Formula.from_function("subtract", form.formula, schema.target.offset)
        # The parameters get names that no scaled variable has.
        replacements = {name: Formula((f"p{index}",)) for index, name in enumerate(form.parameter_names)}
        scaled = Formula.from_function("divide", shifted, schema.target.scale).substitute_variables(
            unscaled_variables | replacements
        )  # type: ignore[operator]
        #: The form in scaled units.
        self.scaled_form = Form(scaled, [str(formula) for formula in replacements.values()])
        self.start = self._find_start(observations.select_rows(slice(THRESHOLDS.fitting_row_count)))

    def fit_law(self, rows: Observations, start: FloatArray) -> Formula:
        """Fit the form to `rows` in the user's units, and round each parameter to well within what they determine."""
        inputs = self.form.read_inputs(self.schema, rows.table)
        values, _ = fit_form(self.form, inputs, rows.target, rows.weights, start)
        predictions, jacobian = self.form.evaluate_with_jacobian(values, inputs)
        error = max(float(np.std(rows.target - predictions)), _MIN_RELATIVE_ERROR * (abs(rows.target).max() or 1))
        units = _ROUNDING_Z_SCORE * error / np.linalg.norm(jacobian, axis=1)
        return self.form.build_law(
            [
                round_to_unit(value, unit) + 0.0 if 0 < unit < math.inf else value
                for value, unit in zip(values, units, strict=True)
            ]
        )

    def refit_law(self, law: Formula, rows: Observations) -> Formula:
        """Fit the form to `rows`, starting from the parameter values in `law`."""
        values = self.form.read_values(law)
        return self.fit_law(rows, self.start if values is None else values)

    def _find_start(self, rows: Observations) -> FloatArray:
        inputs = self.form.read_inputs(self.schema, rows.table)
        parameter_count = len(self.form.parameter_names)
        rng = np.random.default_rng(0)
        typical_values = [1, abs(rows.target).mean() or 1, *(value for value in abs(inputs).mean(axis=1) if value)]
        magnitudes = rng.choice(
            [*typical_values, *(1 / value for value in typical_values[2:])], (_START_COUNT, parameter_count)
        )
        starts = magnitudes * rng.lognormal(size=magnitudes.shape) * rng.choice([1, 1, -1], magnitudes.shape)
        jacobians = [self.form.evaluate_with_jacobian(start, inputs)[1] for start in starts[:2]]
        if np.allclose(
            jacobians[0], jacobians[1], rtol=1e-4
        ):  # the form is linear in its parameters, so it has one optimum
            starts = starts[:1]
        fits = [fit_form(self.form, inputs, rows.target, rows.weights, start) for start in starts]
        values, _ = min(fits, key=lambda fit: fit[1])
        predictions, _ = self.form.evaluate_with_jacobian(values, inputs)
        text = str(self.form.formula)
        if not np.isfinite(predictions).all():
            raise InputError(
                f'template "{text}" is undefined on some rows, for all parameter values that were tried.',
                parameter="template",
            )

        # At the optimum a parameter may have no effect by chance, as b has in a*exp(b*x) if a is 0.
        _, jacobian = self.form.evaluate_with_jacobian(
            values + 0.01 * np.where(values == 0, 1, values) * rng.random(parameter_count), inputs
        )
        redundant_names = np.delete(self.form.parameter_names, find_independent_rows(jacobian)).tolist()
        if redundant_names and np.isfinite(jacobian).all():
            raise InputError(
                f'In template "{text}", the rows cannot tell {format_list(redundant_names)} from the other parameters. '
                f"A name is a parameter unless it is one of the columns: {format_list(self.schema.column_names)}.",
                parameter="template",
            )
        return values


def fit_form(
    form: Form, inputs: FloatArray, target: FloatArray, weights: FloatArray, start: FloatArray
) -> tuple[FloatArray, float]:
    """Fit the parameters of `form` by weighted least squares. Return them, and the mean squared residual."""
    if len(target) < len(start):
        return start, math.inf
    root_weights = np.sqrt(weights)

    def evaluate_with_jacobian(values: FloatArray) -> tuple[FloatArray, FloatArray]:
        predictions, jacobian = form.evaluate_with_jacobian(values, inputs)
        return (predictions - target) * root_weights, jacobian * root_weights

    return minimize_residuals(evaluate_with_jacobian, start, tolerance=1e-8)


@dataclass(frozen=True, kw_only=True)
class TemplateDataset(ScaledDataset):
    """A dataset on which every fit has the form of `template`."""

    template: Template

    def read_form_inputs(self) -> FloatArray:
        """Return the inputs of the template's scaled form."""
        return self.evaluate_formulas([Formula((name,)) for name in self.template.scaled_form.variables])

    def read_values(self, formula: Formula) -> FloatArray:
        """Return the parameter values of `formula`, or the template's start if it has another form."""
        values = self.template.scaled_form.read_values(formula)
        return self.template.start if values is None else values

    def build_design(self, scored: ScoredFormula) -> FloatArray:
        """Stack an orthonormal basis of the template's derivatives at `scored`, and its standardized residuals."""
        predictions, jacobian = self.template.scaled_form.evaluate_with_jacobian(
            self.read_values(scored.formula), self.read_form_inputs()
        )
        root_weights = np.sqrt(self.weights) * self.flag_inliers(scored.formula)
        basis, _ = np.linalg.qr(np.nan_to_num(jacobian * root_weights).T)
        return np.vstack([basis.T, np.nan_to_num(self.target - predictions) * root_weights / scored.noise_std])

    def substitute_constant_variables(self, formula: Formula) -> Formula:
        """Return `formula`, because a substitution would change its form."""
        return formula

    def compute_formula_length(self, formula: Formula) -> float:
        """Return the length of the parameters, since the form is known."""
        return self.count_constants(formula) * math.log(len(self) + 1) / 2

    def count_constants(self, formula: Formula) -> int:
        """Return the number of parameters."""
        return len(self.template.form.parameter_names)

    def is_plausible(self, formula: Formula, values: FloatArray, divisors: Sequence[FloatArray]) -> bool:
        """Return True, because the user has chosen the form."""
        return True

    def compute_imitation_penalty(self, formula: Formula) -> float:
        """Return 0, because the user has chosen the form."""
        return 0

    def refit_formulas(self, formulas: Iterable[Formula], reference: ScoredFormula) -> list[ScoredFormula]:
        """Fit the template to the inliers of `reference`, starting from each of `formulas`. The best is first."""
        inliers = self.select_inliers(reference)
        form = self.template.scaled_form
        fit = partial(fit_form, form, inliers.read_form_inputs(), inliers.target, inliers.weights)
        fitted = [form.build_law(fit(self.read_values(formula))[0]) for formula in formulas]
        return sorted(map(self.score_formula, fitted), key=get_description_length)

    def fit_simplest(self) -> ScoredFormula:
        """Score the template's start, which was fitted to the whole table."""
        return self.score_formula(self.template.scaled_form.build_law(self.template.start))


@dataclass
class TemplateSearch(FormulaSearch):
    """A search that only refits the template."""

    def improve_formulas(
        self, dataset: ScaledDataset, known: Sequence[ScoredFormula], **_: object
    ) -> list[ScoredFormula]:  # type: ignore[override]
        """Refit the best of `known`, which was fitted to `dataset`, if some rows are now gross errors."""
        self.generation_count += 1
        has_outliers = not dataset.flag_inliers(known[0].formula).all()
        return [dataset.refit_constants(known[0]) if has_outliers else known[0]]

    def iter_direct_fits(self, dataset: ScaledDataset, scored: ScoredFormula) -> Iterator[list[ScoredFormula]]:
        """Yield nothing."""
        return iter(())

    def add_shapes(self, dataset: ScaledDataset, scored: ScoredFormula) -> list[ScoredFormula]:
        """Return no other form."""
        return []

    def simplify_formulas(self, dataset: ScaledDataset, known: Sequence[ScoredFormula]) -> list[ScoredFormula]:
        """Return `known`."""
        return list(known)

    def generate_variants(
        self, dataset: ScaledDataset, scored: ScoredFormula, allowed_variables: Container[Variable]
    ) -> list[ScoredFormula]:
        """Return no other form."""
        return []
