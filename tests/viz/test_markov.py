import numpy as np
import pytest

from learnscape.analysis import HiddenMarkovModel, MarkovChain
from learnscape.viz.markov import plot_convergence, plot_posteriors, plot_transitions
from learnscape.viz.style import figure


def test_plot_transitions_marks_zero_tiny_and_unknown_probabilities():
    ax = plot_transitions(MarkovChain([[1, 1e-12], [0, 1]]), figure().add_subplot())
    assert [text.get_text() for text in ax.texts] == ["1", "≈ 0", "", "1"]
    with pytest.warns(UserWarning, match="No transition"):
        fitted = MarkovChain.fit("aab")
    ax = plot_transitions(fitted, figure().add_subplot())
    assert [text.get_text() for text in ax.texts] == ["0.5", "0.5", "?", "?"]


def test_plot_posteriors_draws_viterbi_path():
    hmm = HiddenMarkovModel([1, 0], [[0.5, 0.5], [0, 1]], [[0.9, 0.1], [0.1, 0.9]], states="AB", symbols="ab")
    ax = plot_posteriors(hmm=hmm, sequence="aabb", ax=figure().add_subplot())
    assert list(ax.lines[0].get_ydata()) == [0, 0, 1, 1]


def test_plot_convergence_continues_until_convergence_although_second_eigenvalue_is_zero():
    countdown = MarkovChain(np.eye(40)[np.maximum(np.arange(40) - 1, 0)])
    ax = plot_convergence(countdown, 39, ax=figure().add_subplot())
    assert list(ax.lines[0].get_ydata()) == [0] * 39 + [1]
