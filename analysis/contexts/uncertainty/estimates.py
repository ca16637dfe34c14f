"""What a model stores about its uncertainty, and the prediction intervals that follow. None of it is a training row."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.forms import Form
from learnscape.analysis.contexts.schema import Schema

__all__ = ["CONFIDENCE_LEVEL", "NORMAL_SCORES", "BoundaryEstimate", "LawEstimate", "NoiseProfile", "Uncertainty"]

#: The level of the intervals of boundaries and constants.
CONFIDENCE_LEVEL = 0.95
#: The quantiles of the noise are stored at the probabilities that have these standard normal scores.
NORMAL_SCORES = np.linspace(-3, 3, 25)


class NoiseProfile(NamedTuple):
    """The distribution of a law's residuals, as it varies along one covariate.

    Attributes:
        column_index: The ordered column that is the covariate, or None if that is the law's prediction.
        scale_knots: Ascending values of the covariate.
        scales: The mean absolute residual at each of those.
        shape_knots: The mean covariate of each of a few groups of rows, ascending.
        quantiles: For each group, the quantiles of residual / scale at `NORMAL_SCORES`.
    """

    column_index: int | None
    scale_knots: FloatArray
    scales: FloatArray
    shape_knots: FloatArray
    quantiles: FloatArray

    def select_covariate(self, table: FloatArray, predictions: FloatArray) -> FloatArray:
        """Return the covariate of each row of `table`, whose law gives `predictions`."""
        return predictions if self.column_index is None else table[self.column_index]

    def compute_scales(self, covariate: FloatArray) -> FloatArray:
        """Interpolate the mean absolute residual at each value of `covariate`."""
        return np.interp(covariate, self.scale_knots, self.scales)

    def assign_groups(self, covariate: FloatArray) -> IndexArray:
        """Return the index of the nearest of `shape_knots` to each value of `covariate`."""
        return np.searchsorted((self.shape_knots[1:] + self.shape_knots[:-1]) / 2, covariate)

    def compute_quantiles(self, covariate: FloatArray, probability: float) -> FloatArray:
        """Return the quantile of residual / scale at each value of `covariate`."""
        score = NormalDist().inv_cdf(probability)
        tail_factor = max(abs(score) / NORMAL_SCORES[-1], 1)
        quantiles = [np.interp(score, NORMAL_SCORES, group_quantiles) for group_quantiles in self.quantiles]
        return tail_factor * np.take(quantiles, self.assign_groups(covariate))


class LawEstimate(NamedTuple):
    """The uncertainty of one context's law.

    Attributes:
        law: The formula that this describes.
        form: That formula, with parameters.
        values: The value of each parameter in `law`.
        intervals: The low and the high end of each parameter's interval, with shape (parameter_count, 2).
        covariance: The covariance matrix of the parameters.
        noise: The distribution of the residuals.
    """

    law: Formula
    form: Form
    values: FloatArray
    intervals: FloatArray
    covariance: FloatArray
    noise: NoiseProfile

    def compute_bounds(
        self, schema: Schema, table: FloatArray, predictions: FloatArray, confidence_level: float
    ) -> FloatArray:
        """Compute the prediction interval of each row of `table`, with shape (2, row_count)."""
        covariate = self.noise.select_covariate(table, predictions)
        _, jacobian = self.form.evaluate_with_jacobian(self.values, self.form.read_inputs(schema, table))
        jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0)
        law_variances = ((self.covariance @ jacobian) * jacobian).sum(axis=0).clip(0)
        # The mean absolute value of a Gaussian error is sqrt(2/π) standard deviations.
        scales = np.sqrt(self.noise.compute_scales(covariate) ** 2 + 2 / np.pi * law_variances)
        probabilities = ((1 - confidence_level) / 2, (1 + confidence_level) / 2)
        return predictions + scales * np.array([self.noise.compute_quantiles(covariate, p) for p in probabilities])


class BoundaryEstimate(NamedTuple):
    """The interval of a threshold, and whether the laws on its two sides meet at it."""

    low: float
    high: float
    is_continuous: bool


class Uncertainty(NamedTuple):
    """An estimate for the law of each context, and for each threshold of the tree in preorder."""

    laws: list[LawEstimate]
    boundaries: list[BoundaryEstimate]
