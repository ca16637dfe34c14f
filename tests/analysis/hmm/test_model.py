import numpy as np
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.analysis import HiddenMarkovModel


def test_error_locates_impossible_symbol():
    model = HiddenMarkovModel([1, 0], [[0, 1], [1, 0]], np.eye(2), symbols="ab")
    assert model.log_likelihood("abba") == -np.inf
    for method in (model.viterbi, model.posteriors):
        with pytest.raises(InputError, match='"b" at position 3 of sequence 2'):
            method([list("ab"), list("abbab")])


def test_empty_sequences_give_empty_results(regime_model):
    assert [len(path) for path in regime_model.viterbi([[], ["a"], []])] == [0, 1, 0]
    assert regime_model.posteriors([]).shape == (0, 2)
    assert regime_model.log_likelihood([]) == 0


def test_integer_labels_are_not_interpreted_as_indices():
    model = HiddenMarkovModel([0.5] * 2, [[0.5] * 2] * 2, np.eye(2), states=[2, 1], symbols=[1, 2])
    assert model.viterbi(np.array([1, 2])).tolist() == [2, 1]


@pytest.mark.parametrize(("symbols", "unknown_symbol"), [([1, 2], 0), (None, 2), (None, -1)])
def test_error_names_unknown_symbol(symbols, unknown_symbol):
    model = HiddenMarkovModel([0.5] * 2, [[0.5] * 2] * 2, np.eye(2), symbols=symbols)
    with pytest.raises(InputError, match=f"Unknown symbol {unknown_symbol}"):
        model.viterbi(np.array([1, unknown_symbol]))


@pytest.mark.parametrize("transitions", [[[0.5, 0.4], [0, 1]], [[0.5, 0.5]]])
def test_error_in_transition_matrix_names_transitions_parameter(transitions):
    with pytest.raises(InputError, match=r"^transitions") as error_info:
        HiddenMarkovModel([1, 0], transitions, np.eye(2))
    assert error_info.value.parameter == "transitions"


def test_non_numeric_unseen_is_rejected():
    with pytest.raises(InputError, match="unseen must"):
        HiddenMarkovModel([1], [[1]], [[1]], unseen={"": ["rare"]})
