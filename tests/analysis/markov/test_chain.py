import math

import numpy as np
import pytest
import quantecon
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from learnscape.agents._base.errors import InputError, NoExactSolutionError
from learnscape.analysis import MarkovChain

COMPLEX_SPECTRUM_MATRIX = [[0.1, 0.9, 0], [0, 0.2, 0.8], [0.7, 0, 0.3]]


@pytest.mark.parametrize(
    ("matrix", "red_share", "period", "second_eigenvalue"),
    [([[0, 1], [1, 0]], 0.5, 2, 1), ([[0.25, 0.75], [0.75, 0.25]], 0.5, 1, 0.5), ([[0.75, 0.25]] * 2, 0.75, 1, 0)],
)
def test_two_state_chains_have_known_long_run_properties(matrix, red_share, period, second_eigenvalue):
    chain = MarkovChain(matrix, states=["red", "blue"])
    assert chain.stationary["red"] == pytest.approx(red_share)
    assert chain.period == period
    assert chain.second_eigenvalue == pytest.approx(second_eigenvalue)


def test_second_eigenvalue_is_modulus_of_complex_pair():
    chain = MarkovChain(COMPLEX_SPECTRUM_MATRIX)
    assert_allclose(chain.stationary, np.array([56, 63, 72]) / 191)
    assert chain.second_eigenvalue == pytest.approx(math.sqrt(np.linalg.det(COMPLEX_SPECTRUM_MATRIX)))


@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from([0, 0.1, 0.3, 1]))
def test_long_run_properties_match_quantecon(sample_transition_matrix, seed, state_count, density):
    matrix = sample_transition_matrix(seed, state_count, density)
    chain = MarkovChain(matrix)
    reference = quantecon.MarkovChain(matrix)
    assert chain.classes == sorted(map(list, reference.communication_classes))
    assert chain.closed_classes == sorted(map(list, reference.recurrent_classes))
    assert chain.period == reference.period
    expected_distributions = sorted(reference.stationary_distributions, key=lambda row: (row > 0).argmax())
    assert_allclose(chain.stationary_distributions, expected_distributions, rtol=1e-12)
    moduli = np.sort([0, *abs(np.linalg.eigvals(matrix))])
    assert chain.second_eigenvalue == pytest.approx(moduli[-2], abs=1e-4)


def test_reducible_chain_has_no_unique_stationary_distribution():
    chain = MarkovChain([[1, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 0, 0, 1], [0, 0, 1, 0]], states="abcd")
    with pytest.raises(NoExactSolutionError, match=r'\{"a"\}, \{"c", "d"\}') as error_info:
        _ = chain.stationary
    assert error_info.value.closed_classes == [["a"], ["c", "d"]]
    assert chain.period == 2
    assert chain.second_eigenvalue == 1
    assert chain.mixing_time() == math.inf
    assert_allclose(chain.distribution(10**18 + 1, "b"), [0.5, 0, 0.5, 0])
    with pytest.raises(InputError, match="Set start="):
        chain.simulate(3)


def test_integer_labels_are_not_interpreted_as_indices():
    chain = MarkovChain(np.roll(np.eye(3), 1, axis=1), states=[1, 2, 3])
    assert chain.simulate(4, start=1).tolist() == [1, 2, 3, 1]
    assert chain.distribution(1, {3: 0.25, 1: 0.75}).to_dict() == {1: 0.25, 2: 0.75, 3: 0}
    with pytest.raises(InputError, match="Unknown state 0"):
        chain.simulate(4, start=0)


def test_fit_recovers_matrix_from_simulation():
    chain = MarkovChain(COMPLEX_SPECTRUM_MATRIX, states="xyz")
    path = chain.simulate(100_000, seed=1)
    assert (path == chain.simulate(100_000, seed=1)).all()
    fitted = MarkovChain.fit(path)
    row_counts = fitted.counts.sum(axis=1).to_numpy()[:, None]
    standard_errors = np.sqrt(chain.matrix * (1 - chain.matrix) / row_counts)
    assert (abs(fitted.matrix - chain.matrix) <= 4 * standard_errors).all()


def test_fit_counts_no_transition_between_sequences():
    fitted = MarkovChain.fit([["10", "2", "10"], [], ["2", "2"]])
    assert fitted.states == ["2", "10"]
    assert fitted.counts.to_numpy().tolist() == [[1, 1], [1, 0]]


def test_state_without_outgoing_transition_has_unknown_row():
    message = 'No transition from "c"'
    with pytest.warns(UserWarning, match=message):
        fitted = MarkovChain.fit("ababc")
    assert fitted.unknown == ["c"]
    assert np.isnan(fitted.matrix[2]).all()
    with pytest.raises(InputError, match=message):
        _ = fitted.stationary
    with pytest.raises(InputError, match=message):
        _ = fitted.period
    with pytest.raises(InputError, match=message):
        fitted.simulate(5, "a")
    assert_allclose(MarkovChain.fit("ababc", smoothing=1).matrix[2], 1 / 3)


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ([], "no states"),
        ([["a"], ["b"]], "no transition"),
        (["a", None], "position 1 is missing"),
        ([["a"], "b"], "mixture"),
    ],
)
def test_fit_rejects_invalid_sequences(sequences, message):
    with pytest.raises(InputError, match=message):
        MarkovChain.fit(sequences)
