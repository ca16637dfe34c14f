"""Conversion of a model's intervals to and from their stored form."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import simplify_formula
from learnscape.analysis.contexts.condition_tree import LinearThreshold, Tree, list_predicates
from learnscape.analysis.contexts.fitted_model import FittedModel
from learnscape.analysis.contexts.forms import Form
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.storage.documents import StoredLawEstimate, StoredUncertainty
from learnscape.analysis.contexts.uncertainty.estimates import BoundaryEstimate, LawEstimate, NoiseProfile, Uncertainty

__all__ = ["deserialize_uncertainty", "serialize_uncertainty"]


def serialize_uncertainty(model: FittedModel) -> dict[str, Any] | None:
    """Return the fields of `StoredUncertainty`, or None if `model` has no intervals for its present laws."""
    if model.uncertainty is None or not model.has_current_uncertainty:
        return None
    return {
        "laws": [_serialize_law_estimate(estimate) for estimate in model.uncertainty.laws],
        "boundaries": [
            (estimate.low, estimate.high, estimate.is_continuous) for estimate in model.uncertainty.boundaries
        ],
    }


def deserialize_uncertainty(
    stored: StoredUncertainty, schema: Schema, tree: Tree, laws: Sequence[Formula]
) -> Uncertainty:
    """Invert `serialize_uncertainty`, and raise `InputError` unless `stored` matches the rest of the model."""
    threshold_count = sum(isinstance(predicate, LinearThreshold) for predicate in list_predicates(tree))
    if len(stored.laws) != len(laws) or len(stored.boundaries) != threshold_count:
        raise InputError('"uncertainty" does not match "tree"')
    return Uncertainty(
        laws=[_deserialize_law_estimate(*pair, schema) for pair in zip(stored.laws, laws, strict=True)],
        boundaries=[BoundaryEstimate(*fields) for fields in stored.boundaries],
    )


def _serialize_law_estimate(estimate: LawEstimate) -> dict[str, Any]:
    noise = estimate.noise
    return {
        "form": str(estimate.form.formula),
        "parameters": dict(
            zip(estimate.form.parameter_names, np.c_[estimate.values, estimate.intervals].tolist(), strict=True)
        ),
        "covariance": estimate.covariance.tolist(),
        "noise": {
            "column": noise.column_index,
            "scales": np.c_[noise.scale_knots, noise.scales].tolist(),
            "shapes": list(zip(noise.shape_knots.tolist(), noise.quantiles.tolist(), strict=True)),
        },
    }


def _deserialize_law_estimate(stored: StoredLawEstimate, law: Formula, schema: Schema) -> LawEstimate:
    form = Form(Formula.parse(stored.form), list(stored.parameters))
    parameter_count = len(stored.parameters)
    known_variables = {source.user_variable for source in schema.variable_sources.values()}
    is_square = list(map(len, stored.covariance)) == [parameter_count] * parameter_count
    if not (
        is_square and known_variables.issuperset(form.variables) and (stored.noise.column or 0) < len(schema.columns)
    ):
        raise InputError('a law in "uncertainty" does not match its "parameters" or the "columns"')
    parameters = np.reshape(list(stored.parameters.values()), (parameter_count, 3))
    covariance = np.reshape(stored.covariance, (parameter_count, parameter_count))
    scale_knots, scales = np.transpose(stored.noise.scales)
    shape_knots, quantiles = map(np.array, zip(*stored.noise.shapes, strict=True))
    noise = NoiseProfile(stored.noise.column, scale_knots, scales, shape_knots, quantiles)
    # If a person has edited the law in the file, the estimate is of another formula, and is not used.
    estimated_law = form.build_law(parameters[:, 0])
    is_same_law = simplify_formula(estimated_law) == simplify_formula(law)
    return LawEstimate(
        law if is_same_law else estimated_law, form, parameters[:, 0], parameters[:, 1:], covariance, noise
    )
