import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import example, given
from hypothesis import strategies as st

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.analysis import MarkovChain
from learnscape.analysis.markov import spectrum
from learnscape.analysis.markov.spectrum import EIGENVALUE_TOLERANCE


def build_walk(state_count, step_probabilities, *, is_absorbing=False):
    """A random walk whose steps are clipped to the states. With `is_absorbing`, it never leaves state 0."""
    matrix = np.zeros((state_count, state_count))
    states = np.arange(state_count)
    for step, probability in step_probabilities.items():
        np.add.at(matrix, (states, (states + step).clip(0, state_count - 1)), probability)
    if is_absorbing:
        matrix[0] = states == 0
    return matrix


def build_success_run(state_count, success_probability=0.9):
    return build_walk(state_count, {1: success_probability, -state_count: 1 - success_probability})


def compute_second_eigenvalue(matrix):
    """Shuffle the states first, because an eigensolver can be exact on a matrix that is already triangular."""
    order = np.random.default_rng(1).permutation(len(matrix))
    return MarkovChain(matrix[np.ix_(order, order)]).second_eigenvalue


def approximate_eigenvalue(expected):
    return pytest.approx(expected, abs=EIGENVALUE_TOLERANCE)


def test_gamblers_ruin_matches_closed_form():
    matrix = build_walk(300, {-1: 0.9, 1: 0.1}, is_absorbing=True)
    assert compute_second_eigenvalue(matrix) == pytest.approx(0.59997, abs=5e-6)


def test_biased_walk_whose_stationary_shares_underflow_matches_closed_form():
    matrix = build_walk(800, {-1: 0.5, 0: 0.45, 1: 0.05})
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(
        0.45 + 2 * math.sqrt(0.025) * math.cos(math.pi / 800)
    )


@pytest.mark.parametrize("holding_probability", [0, 0.3])
def test_success_run_has_only_its_holding_probability(holding_probability):
    matrix = holding_probability * np.eye(200) + (1 - holding_probability) * build_success_run(200)
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(holding_probability)


def test_biased_walk_with_restarts_matches_closed_form():
    matrix = build_walk(200, {1: 0.8, -1: 0.05, -200: 0.15})
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(0.4 * math.cos(math.pi / 200))


def test_shift_register_has_the_eigenvalue_of_its_input():
    bit_matrix = np.array([[0.5, 0.5], [0.49, 0.51]])
    matrix = np.zeros((256, 256))
    for state in range(256):
        matrix[state, [2 * state % 256, 2 * state % 256 + 1]] = bit_matrix[state % 2]
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(0.01)


def test_irreversible_drift_matches_perron_root_by_high_precision_bisection():
    matrix = build_walk(150, {-1: 0.95, 2: 0.05}, is_absorbing=True)

    def exceeds_perron_root(shift):
        """shift·I − Q is an M-matrix exactly if its pivots are positive. Q has one subdiagonal."""
        rows = shift * np.eye(149, dtype=object) - matrix[1:, 1:]
        for k in range(148):
            if rows[k, k] <= 0:
                return False
            rows[k + 1, k : k + 3] -= rows[k, k : k + 3] * (rows[k + 1, k] / rows[k, k])
        return rows[-1, -1] > 0

    modulus = compute_second_eigenvalue(matrix)
    with mpmath.workdps(50):
        assert exceeds_perron_root(mpmath.mpf(modulus + EIGENVALUE_TOLERANCE))
        assert not exceeds_perron_root(mpmath.mpf(modulus - EIGENVALUE_TOLERANCE))


@given(st.integers(0, 10**6), st.integers(2, 7))
@example(seed=12576, state_count=5)
def test_random_sparse_chain_matches_exact_polynomial_or_is_refused_at_a_repeated_root(seed, state_count):
    rng = np.random.default_rng(seed)
    counts = np.array([rng.multinomial(4, rng.dirichlet(np.full(state_count, 0.5))) for _ in range(state_count)])
    _, factors = (sympy.Matrix(counts) / 4).charpoly().sqf_list()
    moduli = sorted(abs(complex(root)) for factor, count in factors for root in factor.nroots(maxsteps=500) * count)
    try:
        assert MarkovChain(counts / 4).second_eigenvalue == approximate_eigenvalue(moduli[-2])
    except NoExactSolutionError:
        repeated_roots = [root for factor, count in factors if count > 1 for root in factor.nroots(maxsteps=500)]
        assert approximate_eigenvalue(moduli[-2]) in [abs(complex(root)) for root in repeated_roots]


def build_defective_matrix(state_count):
    """A positive matrix with a Jordan block of `state_count` − 1 zeros, in a random basis."""
    basis, _ = np.linalg.qr(np.c_[np.ones(state_count), np.random.default_rng(0).normal(size=(state_count,) * 2)])
    nilpotent = basis[:, 1:-1] @ basis[:, 2:].T
    return (1 + 0.9 * nilpotent / np.abs(nilpotent).max()) / state_count


def test_ill_conditioned_eigenvalue_is_refused_and_mixing_time_is_not():
    chain = MarkovChain(build_defective_matrix(30))
    with pytest.raises(NoExactSolutionError, match="too ill-conditioned"):
        _ = chain.second_eigenvalue
    assert chain.mixing_time() == 1


def test_ill_conditioned_class_is_harmless_below_a_larger_eigenvalue():
    matrix = np.pad(build_defective_matrix(30), (0, 1))
    matrix[-1, [0, -1]] = 0.1, 0.9
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(0.9)


def test_subprocesses_give_the_same_result(monkeypatch):
    matrix = build_walk(60, {-1: 0.95, 2: 0.05}, is_absorbing=True)
    expected = compute_second_eigenvalue(matrix)
    monkeypatch.setattr(spectrum, "MAX_IN_PROCESS_STATE_COUNT", 10)
    assert compute_second_eigenvalue(matrix) == pytest.approx(expected, abs=1e-12)


def test_mixing_time_of_success_run_matches_closed_form():
    # The worst start reaches state 198 without a failure. Its distance after t steps is 0.99^t · (1 − π[198]).
    expected = math.ceil(math.log(0.25 / (1 - 0.01 * 0.99**198)) / math.log(0.99))
    assert MarkovChain(build_success_run(200, 0.99)).mixing_time() == expected


@pytest.mark.parametrize("structure", ["irreversible", "reversible", "lazy", "smoothed", "absorbing"])
@pytest.mark.parametrize("seed", range(2))
def test_large_sparse_chain_matches_lapack_without_a_cubic_solver(structure, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    weights = (rng.random((520, 520)) < 0.01) + np.roll(np.eye(520), 1, axis=1)
    if structure == "reversible":
        weights += weights.T
    elif structure == "lazy":
        weights += 50 * np.eye(520)
    elif structure == "smoothed":
        weights += 0.01
    elif structure == "absorbing":
        weights[0] = np.arange(520) == 0
    matrix = weights / weights.sum(axis=1, keepdims=True)
    expected = np.sort(np.abs(np.linalg.eigvals(matrix)))[-2]
    monkeypatch.setattr(spectrum, "_solve_general_block", None)
    assert MarkovChain(matrix).second_eigenvalue == pytest.approx(expected, abs=1e-9)


def test_large_ill_conditioned_chains_match_closed_forms():
    assert compute_second_eigenvalue(build_success_run(600)) == approximate_eigenvalue(0)
    matrix = build_walk(600, {1: 0.8, -1: 0.05, -600: 0.15})
    assert compute_second_eigenvalue(matrix) == approximate_eigenvalue(0.4 * math.cos(math.pi / 600))
