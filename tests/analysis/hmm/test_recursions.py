import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from learnscape.agents._base import progress
from learnscape.analysis import HiddenMarkovModel


def sample_model(rng, state_count, symbol_count=4, exponent=1, zero_share=0.0):
    def sample_rows(row_count, column_count):
        shape = (row_count, column_count)
        weights = rng.random(shape) ** exponent * (rng.random(shape) >= zero_share)
        weights[range(row_count), rng.integers(column_count, size=row_count)] += 0.1  # no row is all zero
        return weights / weights.sum(axis=1, keepdims=True)

    return HiddenMarkovModel(
        initial=sample_rows(1, state_count)[0],
        transitions=sample_rows(state_count, state_count),
        emissions=sample_rows(state_count, symbol_count),
    )


def compute_log_joint(model, path, symbols):
    factors = [model.initial[path[0]], *model.transitions[path[:-1], path[1:]], *model.emissions[path, symbols]]
    with np.errstate(divide="ignore"):
        return np.log(factors).sum()


@pytest.mark.parametrize("state_count", [1, 2, 3, 4, 5, 6, 9, 17, 40])
def test_inference_and_reestimation_match_hmmlearn(state_count):
    hmmlearn = pytest.importorskip("hmmlearn.hmm")
    model = sample_model(np.random.default_rng(state_count), state_count)
    reference = hmmlearn.CategoricalHMM(state_count, n_features=4, init_params="", n_iter=3, tol=-np.inf)
    reference.startprob_ = model.initial
    reference.transmat_ = model.transitions
    reference.emissionprob_ = model.emissions
    lengths = [1, 30, 2, 200]
    sequences = [model.sample(length, seed=length)[0] for length in lengths]
    observations = np.concatenate(sequences)[:, None]

    assert model.log_likelihood(sequences) == pytest.approx(reference.score(observations, lengths), rel=1e-12)
    expected_posteriors = reference.predict_proba(observations, lengths)
    assert_allclose(np.concatenate(model.posteriors(sequences)), expected_posteriors, atol=1e-10)
    viterbi_log_joint = sum(
        compute_log_joint(model, path, symbols)
        for path, symbols in zip(model.viterbi(sequences), sequences, strict=True)
    )
    assert viterbi_log_joint == pytest.approx(reference.decode(observations, lengths)[0], rel=1e-12)

    refined = model.refine(sequences, iterations=3, tolerance=0)
    reference.fit(observations, lengths)
    assert_allclose(refined.initial, reference.startprob_, atol=1e-10)
    assert_allclose(refined.transitions, reference.transmat_, atol=1e-10)
    assert_allclose(refined.emissions, reference.emissionprob_, atol=1e-10)


@given(st.integers(0, 10**6), st.sampled_from([1, 100, 400]), st.sampled_from([0, 0.4]))
def test_inference_matches_path_enumeration_with_tiny_probabilities(seed, exponent, zero_share):
    rng = np.random.default_rng(seed)
    model = sample_model(rng, state_count=3, symbol_count=3, exponent=exponent, zero_share=zero_share)
    symbols = rng.integers(3, size=5)
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    log_joints = np.array([compute_log_joint(model, path, symbols) for path in paths])
    assert model.log_likelihood(symbols) == pytest.approx(logsumexp(log_joints), rel=1e-10, abs=1e-10)
    if log_joints.max() == -np.inf:
        return
    assert compute_log_joint(model, model.viterbi(symbols), symbols) == pytest.approx(log_joints.max())
    path_posteriors = np.exp(log_joints - logsumexp(log_joints))
    indicators = np.eye(3)[paths]  # indexed by [path, position, state]
    assert_allclose(model.posteriors(symbols), np.einsum("p,pti->ti", path_posteriors, indicators), atol=1e-10)
    expected_counts = np.einsum("p,pti,ptj->ij", path_posteriors, indicators[:, :-1], indicators[:, 1:])
    refined_transitions = model.refine(symbols, iterations=1).transitions
    assert_allclose(refined_transitions * expected_counts.sum(axis=1, keepdims=True), expected_counts, atol=1e-10)


def test_underflowed_state_becomes_most_probable_after_opposite_evidence():
    model = HiddenMarkovModel([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    symbols = [0] * 400 + [1] * 401
    assert model.log_likelihood(symbols) == pytest.approx(-963.8713906, abs=1e-6)
    assert_allclose(model.posteriors(symbols), [[0.1, 0.9]] * 801, rtol=1e-9)
    assert set(model.viterbi(symbols)) == {1}
    assert_allclose(model.refine(symbols, iterations=1).emissions, [[400 / 801, 401 / 801]] * 2)


def test_underflowed_state_becomes_certain_after_symbol_that_only_it_emits():
    model = HiddenMarkovModel([0.5, 0.5], np.eye(2), [[1, 0], [0.1, 0.9]])
    symbols = [0] * 1000 + [1]
    assert model.log_likelihood(symbols) == pytest.approx(np.log(0.45) + 1000 * np.log(0.1))
    assert_allclose(model.posteriors(symbols), [[0, 1]] * 1001)


def test_viterbi_breaks_ties_toward_earlier_state():
    assert HiddenMarkovModel([0.5] * 2, [[0.5] * 2] * 2, [[1]] * 2).viterbi([0] * 4).tolist() == [0] * 4
    assert HiddenMarkovModel([0.5] * 2, [[0, 1], [1, 0]], [[1]] * 2).viterbi([0] * 2).tolist() == [1, 0]


def test_viterbi_path_is_possible_when_posterior_modes_are_not():
    model = HiddenMarkovModel([0.4, 0.3, 0.3], [[1, 0, 0], [0, 1, 0], [0, 1, 0]], [[1]] * 3)
    assert model.posteriors([0, 0]).argmax(axis=1).tolist() == [0, 1]
    assert model.viterbi([0, 0]).tolist() == [0, 0]


@pytest.mark.parametrize("chunk_cost", [1, 100, 1000])
def test_chunks_give_identical_results(regime_model, monkeypatch, chunk_cost):
    underflowing_model = HiddenMarkovModel([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]], symbols="ab")
    sequences = [list("ab"), list("a" * 400 + "b" * 401), [], ["b"], list("abba" * 9)]
    stages = set()

    def compute_results(model):
        with progress.observe_progress(lambda stage, *_: stages.add(stage)):
            refined = model.refine(sequences, iterations=2)
            decoded = model.log_likelihood(sequences), model.posteriors(sequences), model.viterbi(sequences)
        return refined.initial, refined.transitions, refined.emissions, decoded

    expected = [compute_results(regime_model), compute_results(underflowing_model)]
    monkeypatch.setattr(progress, "MAX_CHUNK_COST", chunk_cost)
    np.testing.assert_equal([compute_results(regime_model), compute_results(underflowing_model)], expected)
    assert stages == {"Baum–Welch iterations", "Forward pass", "Backward pass", "Viterbi path"}
