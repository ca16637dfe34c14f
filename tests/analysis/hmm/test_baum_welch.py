import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from learnscape.agents._base.progress import observe_progress
from learnscape.analysis import HiddenMarkovModel
from learnscape.analysis.hmm import baum_welch


def test_fit_converges_monotonically_and_reproducibly_with_sorted_states(regime_model):
    symbols, _ = regime_model.sample(5000, seed=1)
    fitted = HiddenMarkovModel.fit(symbols, 2, restarts=3, seed=1)
    same_seed_fit = HiddenMarkovModel.fit(symbols, 2, restarts=3, seed=1)
    other_seed_fit = HiddenMarkovModel.fit(symbols, 2, restarts=3, seed=2)
    assert fitted.training.converged
    assert np.diff(fitted.training.log_likelihoods).min() > -1e-8
    assert fitted.log_likelihood(symbols) > regime_model.log_likelihood(symbols)
    assert (fitted.emissions == same_seed_fit.emissions).all()
    assert_allclose(fitted.emissions, other_seed_fit.emissions, atol=0.003)
    assert_allclose(fitted.emissions, regime_model.emissions, atol=0.05)


def test_fit_to_long_data_reaches_fixed_point_and_keeps_symbol_outside_subsample(regime_model):
    symbols, _ = regime_model.sample(50_000, seed=1)
    symbols[400] = "z"
    sequences = symbols.reshape(-1, 100)
    fitted = HiddenMarkovModel.fit(sequences, 2, restarts=3, seed=1)
    assert np.diff(fitted.training.log_likelihoods).min() > -1e-8
    assert_allclose(fitted.refine(sequences, iterations=50).emissions, fitted.emissions, atol=1e-3)
    assert_allclose(fitted.emissions[:, :3], regime_model.emissions, atol=0.02)
    assert fitted.emissions[:, 3].max() > 1 / len(symbols)


def test_unvisited_state_keeps_valid_rows():
    model = HiddenMarkovModel([1, 0], np.eye(2), [[0.5, 0.5], [0.3, 0.7]]).refine([0, 0, 0, 1])
    assert_allclose(model.emissions, [[0.75, 0.25], [0.3, 0.7]])
    assert_allclose(HiddenMarkovModel.fit([["a"], ["b"]], 4, seed=1).transitions.sum(axis=1), 1)


def test_refine_raises_likelihood_of_unknown_words(trained_tagger):
    words = ["we", "snarfed", "3", "plays"]
    assert trained_tagger.refine(words, iterations=2).log_likelihood(words) > trained_tagger.log_likelihood(words)


def test_interruption_stops_running_and_pending_restarts(regime_model, monkeypatch):
    symbols, _ = regime_model.sample(5000, seed=1)
    monkeypatch.setattr(baum_welch, "MAX_RESTART_ITERATIONS", 10**9)
    monkeypatch.setattr(baum_welch, "RESTART_TOLERANCE", 0)
    thread_count = threading.active_count()

    def interrupt_after_progress(stage, completed, total):
        assert (stage, total) == ("Random restarts", 20)
        if completed:
            raise KeyboardInterrupt

    # With no tolerance, a restart that is not stopped runs all of its iterations.
    with observe_progress(interrupt_after_progress), pytest.raises(KeyboardInterrupt):
        HiddenMarkovModel.fit(symbols, 5, restarts=20, iterations=10**9, tolerance=0, seed=1)
    assert threading.active_count() == thread_count
