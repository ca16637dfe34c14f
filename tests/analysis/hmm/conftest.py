import pytest

from learnscape.analysis import HiddenMarkovModel
from learnscape.analysis.tagged_sentences import load_tagged_sentences


@pytest.fixture
def regime_model():
    return HiddenMarkovModel(
        initial=[0.5, 0.5],
        transitions=[[0.95, 0.05], [0.1, 0.9]],
        emissions=[[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]],
        symbols="abc",
    )


@pytest.fixture
def trained_tagger():
    return HiddenMarkovModel.from_labelled(*load_tagged_sentences())
