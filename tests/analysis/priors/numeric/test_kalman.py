import numpy as np
import pytest
from scipy.linalg import sqrtm

from learnscape.analysis.priors.numeric.kalman import ChainGroup, StateSpaceModels, compute_gram_matrices


def test_sum_of_squares_matches_gaussian_conditioning():
    transition = np.array([[0.8, -0.2], [0.1, 0.4]])
    loading = np.array([0.7, 0.5])
    alpha, beta, mean, start_variance = np.array([0.3, -1]), np.array([0.5, 0.2]), 2, 0.6
    times = np.array([1, 2, 5, 6])
    values = np.random.default_rng(1).normal(size=(9, 1 + len(times)))

    start_root = sqrtm(np.eye(2) - np.outer(loading, loading))
    starts = -mean * loading / (loading @ loading) + start_root @ alpha
    starts = starts + np.outer(values[:, 0], loading + start_root @ beta)
    responses = np.array([loading @ np.linalg.matrix_power(transition, time) for time in times])
    lags = np.abs(times[:, None] - times)
    covariance = np.array(
        [[loading @ np.linalg.matrix_power(transition, lag) @ loading for lag in row] for row in lags]
    )
    np.fill_diagonal(covariance, 1)
    covariance -= responses @ (np.eye(2) - start_variance * start_root @ start_root) @ responses.T
    factor = np.linalg.cholesky(covariance)
    errors = np.linalg.solve(factor / factor.diagonal(), (values[:, 1:] - mean - starts @ responses.T).T)

    intervals = np.diff(times, prepend=0)
    triangle = np.linalg.qr(np.column_stack([np.ones(len(values)), values]), mode="r")
    models = StateSpaceModels(transition[None], loading[None], np.array([start_variance]))
    (gram,), (expected_sum,) = compute_gram_matrices(models, [ChainGroup(intervals, triangle.T.copy())])
    vector = np.array([*-alpha, *-beta, -mean, 1])
    assert vector @ (gram + np.tril(gram, -1).T) @ vector == pytest.approx((errors[intervals == 1] ** 2).sum())
    assert expected_sum == pytest.approx(len(values) * (factor.diagonal()[intervals == 1] ** 2).sum())
