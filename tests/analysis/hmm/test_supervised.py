import numpy as np
import pytest
from numpy.testing import assert_allclose

from learnscape.analysis import HiddenMarkovModel


def test_from_labelled_recovers_model_from_sample(regime_model):
    symbols, states = regime_model.sample(60_000, seed=1)
    estimate = HiddenMarkovModel.from_labelled(symbols=symbols, states=states, smoothing=0)
    max_standard_error = np.sqrt(0.25 / np.bincount(states).min())
    assert_allclose(estimate.transitions, regime_model.transitions, atol=4 * max_standard_error)
    assert_allclose(estimate.emissions, regime_model.emissions, atol=4 * max_standard_error)


@pytest.mark.parametrize(
    ("sentence", "expected_tags"),
    [
        ("The actors performed in a play", "DET NOUN VERB ADP DET NOUN"),
        ("The children play in the sand", "DET NOUN VERB ADP DET NOUN"),
        ("the glorps snarfed blithely", "DET NOUN VERB ADV"),
    ],
)
def test_tagger_tags_ambiguous_and_unknown_words(trained_tagger, sentence, expected_tags):
    assert trained_tagger.viterbi(sentence.split()).tolist() == expected_tags.split()
