"""A Gaussian process, which predicts well from many weak effects but cannot be printed.

Its kernel is the sum of a linear term, a smooth function of each input, and a smooth function of all of them
(Rasmussen and Williams, 2006, chapters 4 and 5). It sets the accuracy that a refined formula aims for.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from learnscape.analysis.contexts.array_types import FloatArray

__all__ = ["ReferenceModel"]

#: The kernel's parameters are fitted to this many rows, with this many evaluations of the marginal likelihood.
_PARAMETER_ROW_COUNT = 400
_MAX_EVALUATIONS = 15
#: Distances are measured in a mixture of an input's values and of its ranks, which spreads out a skewed input.
_RANK_WEIGHT = 0.3
#: The prior's centers for the variances of the noise and of the joint term, and for the sums over the inputs of the
#: linear variances, the additive variances and the inverse squared length scales. The target has variance 1.
_PRIOR_CENTERS = (0.2, 0.2, 0.3, 0.3, 2)
#: The prior's standard deviation of the log of each of those five.
_GROUP_PRIOR_STD = 3
#: That of one input's deviation from the others is this times the fourth root of the number of rows, because the mode
#: of a posterior overfits few rows.
_INPUT_PRIOR_STD = 0.3
_MAX_LOG_DEVIATION = 10
#: Keeps a kernel matrix that was computed in single precision positive definite.
_MIN_NOISE_VARIANCE = 1e-4


class ReferenceModel:
    """A Gaussian process that is fitted to rows in random order.

    Args:
        inputs: The inputs, none of them constant, with shape (input_count, row_count).
        target: The target of each row, which is not constant.
        weights: The weight of each row, with mean 1.

    Attributes:
        leave_one_out_residuals: The residual of each row under the process that is conditioned on all other rows.
    """

    def __init__(self, inputs: FloatArray, target: FloatArray, weights: FloatArray) -> None:
        self._training_inputs = inputs
        self._target_mean = np.average(target, weights=weights)
        self._target_std = target.std()
        standardized_target = (target - self._target_mean) / self._target_std
        self._linear, self._warped = self._transform_inputs(inputs)
        rows = slice(_PARAMETER_ROW_COUNT)
        self._parameters = _fit_parameters(
            self._linear[:, rows], self._warped[:, rows], standardized_target[rows], weights[rows]
        )
        noise_variances = self._parameters[0] / weights + _MIN_NOISE_VARIANCE
        precision, _ = _invert_matrix(self._compute_kernel(inputs) + np.diag(noise_variances))
        self._coefficients = precision @ standardized_target
        self.leave_one_out_residuals = self._target_std * self._coefficients / precision.diagonal()

    def predict(self, inputs: FloatArray) -> FloatArray:
        """Return the posterior mean at each row of `inputs`."""
        return self._target_mean + self._target_std * (self._compute_kernel(inputs) @ self._coefficients)

    def _transform_inputs(self, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return `inputs` standardized, and also warped towards their ranks. An indicator's values are 2 apart."""
        linear = np.empty_like(inputs)
        warped = np.empty_like(inputs)
        for index, (values, training_values) in enumerate(zip(inputs, self._training_inputs, strict=True)):
            distinct_values, first_rows = np.unique(training_values, return_index=True)
            if len(distinct_values) == 2:
                linear[index] = warped[index] = 2 * (values - training_values.mean()) / np.ptp(distinct_values)
                continue
            linear[index] = (values - training_values.mean()) / training_values.std()
            ranks = rankdata(training_values)
            standardized_ranks = np.interp(values, distinct_values, (ranks[first_rows] - ranks.mean()) / ranks.std())
            warped[index] = (1 - _RANK_WEIGHT) * linear[index] + _RANK_WEIGHT * standardized_ranks
        return linear, warped

    def _compute_kernel(self, inputs: FloatArray) -> FloatArray:
        """Compute the covariance of each row of `inputs` with each training row."""
        linear, warped = self._transform_inputs(inputs)
        linear_variances, additive_variances, relevances = self._parameters[2:].reshape(3, -1)
        scales = np.sqrt(relevances)
        kernel = self._parameters[1] * _compute_matern(cdist(warped.T * scales, self._warped.T * scales))
        kernel += (linear.T * linear_variances) @ self._linear + 1
        for values, training_values, variance in zip(warped, self._warped, additive_variances, strict=True):
            distinct_values, inverse = np.unique(values, return_inverse=True)
            kernel += (variance * _compute_matern(abs(distinct_values[:, None] - training_values)))[inverse]
        return kernel


def _compute_matern(distances: np.ndarray) -> np.ndarray:
    """Compute the Matérn correlation of order 3/2."""
    return (1 + distances) * np.exp(-distances)


def _invert_matrix(matrix: FloatArray) -> tuple[FloatArray, float]:
    """Return the inverse of a symmetric `matrix` and its log determinant, infinite unless it is positive definite."""
    factor, failure = dpotrf(matrix, lower=True)
    if failure:
        return np.eye(len(matrix)), math.inf
    lower_triangle, _ = dpotri(factor, lower=True)
    return lower_triangle + np.tril(lower_triangle, -1).T, 2 * np.log(factor.diagonal()).sum()


def _fit_parameters(linear: FloatArray, warped: FloatArray, target: FloatArray, weights: FloatArray) -> FloatArray:
    """Maximize the posterior of the kernel's parameters, which are in the order of `_PRIOR_CENTERS`."""
    input_count, row_count = linear.shape
    distances = abs(warped[:, :, None] - warped[:, None, :]).reshape(input_count, -1).astype(np.float32)
    additive_kernels = _compute_matern(distances)
    squared_distances = distances**2
    centers = np.r_[_PRIOR_CENTERS[:2], np.repeat(_PRIOR_CENTERS[2:], input_count) / input_count]

    def compute_loss(log_ratios: FloatArray) -> tuple[float, FloatArray]:
        parameters = centers * np.exp(log_ratios.clip(-_MAX_LOG_DEVIATION, _MAX_LOG_DEVIATION))
        noise_variance, joint_variance = parameters[:2].tolist()
        linear_variances, additive_variances, relevances = parameters[2:].reshape(3, -1).astype(np.float32)
        joint_distances = np.sqrt(relevances @ squared_distances)
        decays = np.exp(-joint_distances)
        joint_kernel = (1 + joint_distances) * decays
        kernel = (linear.T * linear_variances) @ linear + 1
        kernel += (additive_variances @ additive_kernels + joint_variance * joint_kernel).reshape(row_count, -1)
        kernel.flat[:: row_count + 1] += noise_variance / weights + _MIN_NOISE_VARIANCE
        precision, log_determinant = _invert_matrix(kernel)
        coefficients = precision @ target

        kernel_gradient = (precision - np.outer(coefficients, coefficients)) / 2
        flat_gradient = kernel_gradient.ravel().astype(np.float32)
        gradient = np.r_[
            kernel_gradient.diagonal() @ (1 / weights),
            flat_gradient @ joint_kernel,
            ((linear @ kernel_gradient) * linear).sum(axis=1),
            additive_kernels @ flat_gradient,
            -joint_variance / 2 * (squared_distances @ (decays * flat_gradient)),
        ]
        prior_gradient = _apply_prior_precision(log_ratios, _INPUT_PRIOR_STD * row_count**0.25)
        loss = (target @ coefficients + log_determinant + log_ratios @ prior_gradient) / 2
        return float(loss), parameters * gradient + prior_gradient

    options = {"maxfun": _MAX_EVALUATIONS, "maxiter": _MAX_EVALUATIONS}
    result = minimize(compute_loss, np.zeros(len(centers)), jac=True, method="L-BFGS-B", options=options)
    return centers * np.exp(result.x.clip(-_MAX_LOG_DEVIATION, _MAX_LOG_DEVIATION))


def _apply_prior_precision(log_ratios: FloatArray, input_std: float) -> FloatArray:
    """Multiply `log_ratios` by the precision matrix of a prior that pulls each group's inputs towards their mean."""
    groups = log_ratios[2:].reshape(3, -1)
    means = groups.mean(axis=1, keepdims=True)
    group_products = means / groups.shape[1] / _GROUP_PRIOR_STD**2 + (groups - means) / input_std**2
    return np.r_[log_ratios[:2] / _GROUP_PRIOR_STD**2, group_products.ravel()]
