import pandas as pd
import pytest

from learnscape.agents import InputError
from learnscape.analysis import estimate_prior


def test_no_transition_crosses_a_missing_generation(build_chains):
    history = build_chains(["a", "a", None, "b", "b", "a"], "aabb").drop(index=8)
    estimate = estimate_prior(history)
    assert estimate.counts.to_numpy().tolist() == [[2, 0], [1, 1]]
    assert "excludes 2 pairs" in estimate.notes[0]


def test_empty_string_is_a_missing_generation(build_chains):
    estimate = estimate_prior(build_chains(["a", "b", "", "b", "a"]))
    assert estimate.counts.to_dict() == {"a": {"a": 0, "b": 1}, "b": {"a": 1, "b": 0}}


@pytest.mark.parametrize("with_task", [False, True])
def test_every_third_generation_recovers_the_prior(three_state_task, simulate_chains, assert_estimates_near, with_task):
    history = simulate_chains(three_state_task, 2000, 6).query("generation % 3 == 0")
    estimate = estimate_prior(history, task=three_state_task if with_task else None, seed=1)
    assert_estimates_near(estimate.table, three_state_task.prior)
    assert "transitions of 3 generations" in estimate.notes[0]


def test_index_columns_float_states_and_a_large_stride_are_accepted(build_chains):
    history = build_chains([0, 1, None, 1, 1, 0, 0])
    history["generation"] *= 10**7
    estimate = estimate_prior(history.set_index(["chain", "generation"]), task="two-languages", rule="sample", seed=1)
    assert estimate.table["share"].tolist() == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("replaced_columns", "options", "message"),
    [
        ({}, {"state": "stat"}, 'Did you mean "state"'),
        ({}, {"state": "chain"}, "given as chain and state"),
        ({"generation": [0, 0.5, 1]}, {}, 'contains "0.5"'),
        ({"generation": pd.date_range("2024", periods=3)}, {}, "with integers"),
        ({"chain": [0, None, 0]}, {}, 'generation 1, state b has a state but no "chain"'),
    ],
)
def test_invalid_columns_are_rejected(build_chains, replaced_columns, options, message):
    with pytest.raises(InputError, match=message):
        estimate_prior(build_chains("aba").assign(**replaced_columns), **options)


def test_duplicate_column_names_are_rejected(build_chains):
    history = build_chains("aba")
    with pytest.raises(InputError, match='Several columns are named "state"'):
        estimate_prior(pd.concat([history, history["state"]], axis=1))
