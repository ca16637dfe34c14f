import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import simulate_word_chains

from learnscape.agents import InputError
from learnscape.analysis import estimate_prior, measure_chains


def build_chain(*generations):
    """Each generation is a mapping from item to signal, or a list of signals."""
    rows = [
        (1, generation, item, signal)
        for generation, signals in enumerate(generations)
        for item, signal in (signals.items() if isinstance(signals, dict) else enumerate(signals))
    ]
    return pd.DataFrame(rows, columns=["chain", "generation", "item", "state"])


def compute_edit_distance(first, second):
    row = list(range(len(second) + 1))
    for index, letter in enumerate(first, 1):
        previous_row, row = row, [index]
        for column, other in enumerate(second, 1):
            row.append(min(row[-1] + 1, previous_row[column] + 1, previous_row[column - 1] + (letter != other)))
    return row[-1] / max(len(first), len(second))


WORD_LISTS = st.lists(st.text("abж字😀", min_size=1, max_size=5), min_size=1, max_size=5)


@settings(max_examples=15)
@given(WORD_LISTS, WORD_LISTS)
def test_measures_match_their_definitions(first, second):
    table = build_chain(first, second)
    by_item = measure_chains(table, item="item").measures.iloc[1]
    assert by_item["transmission_error"] == pytest.approx(np.mean(list(map(compute_edit_distance, first, second))))
    assert by_item["distinct_count"] == len(set(second))
    assert by_item["mean_length"] == pytest.approx(np.mean(list(map(len, second))))
    nearest = [min(compute_edit_distance(word, other) for other in second) for word in first]
    assert measure_chains(table).measures["transmission_error"][1] == pytest.approx(np.mean(nearest))


@pytest.mark.parametrize(
    ("first", "second", "error", "length"),
    [
        ("the cat sat down", "the  dog\nsat", 2 / 4, 3),
        ("我喜欢猫", "我喜欢狗", 1 / 4, 4),
        ("кот спит", "кот спит", 0, 2),
        ("café noir", unicodedata.normalize("NFD", " café noir "), 0, 2),
    ],
)
def test_words_are_the_unit_in_any_script(first, second, error, length):
    row = measure_chains(build_chain([first], [second]), unit="word").measures.iloc[1]
    assert (row["transmission_error"], row["mean_length"]) == pytest.approx((error, length))


def test_missing_responses_and_changed_items_are_excluded_with_notes():
    table = build_chain({"a": "kiki", "b": "bouba", "c": None}, {"a": "kika", "b": " ", "c": "zu", "d": "zu"})
    result = measure_chains(table, item="item")
    assert result.measures.iloc[1].to_dict() == {
        **{"chain": 1, "generation": 1, "transmission_error": 0.25, "distinct_count": 2, "mean_length": 8 / 3},
        **{"response_count": 3, "matched_count": 1},
    }
    assert "Rows that have no signal, and were excluded: 2." in result.notes
    assert any(note.endswith("for their item: 2.") for note in result.notes)


@pytest.mark.parametrize("item", ["item", None])
@pytest.mark.parametrize("absent_signals", [[], [None]])
def test_error_does_not_span_a_missing_generation(item, absent_signals):
    result = measure_chains(build_chain(["aa"], ["ab"], absent_signals, ["bb"], ["bb"]), item=item)
    assert result.measures.set_index("generation")["transmission_error"].dropna().to_dict() == {1: 0.5, 4: 0}
    assert any("3 of chain 1" in note for note in result.notes)


def test_results_do_not_depend_on_the_order_of_rows_or_on_column_types():
    table = simulate_word_chains(4, 1).assign(condition=lambda rows: np.where(rows["chain"] < 2, "a", "b"))
    options = {"signal": "word", "item": "item", "meaning": "size", "seed": 1}
    expected = measure_chains(table, **options)
    shuffled = table.sample(frac=1, random_state=1).astype({"word": "category", "generation": str, "size": "Int64"})
    result = measure_chains(shuffled.set_index(["chain", "generation"]), **options)
    for name in ("measures", "trends", "contrasts", "attractors"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name))


def test_chain_names_may_restart_in_each_condition():
    table = pd.concat([build_chain(["aa"], ["ab"]).assign(arm="x"), build_chain(["cc"], ["cc"]).assign(arm="y")])
    errors = measure_chains(table, item="item", condition="arm").measures["transmission_error"]
    np.testing.assert_array_equal(errors, [np.nan, 0.5, np.nan, 0])
    with pytest.raises(InputError, match=r'item "0" is repeated in chain "1", generation "0".*condition='):
        measure_chains(table, item="item")


def test_compositional_language_has_perfect_structure():
    table = build_chain(["ax", "ay", "bx", "by", "zz"], ["aa"] * 5).assign(
        shape=["circle", "circle", "square", "square", None] * 2, size=[10, 30, 10, 30, 20] * 2
    )
    result = measure_chains(table, meaning=["shape", "size"])
    assert result.measures["mantel_r"].tolist() == pytest.approx([1, np.nan], nan_ok=True)
    assert "Meanings were compared by shape as a label, size as a number." in result.notes
    assert any(note.endswith("meaning is missing: 2.") for note in result.notes)


def test_measures_go_into_estimate_prior():
    measures = measure_chains(simulate_word_chains(6, 1, item_count=4), signal="word", item="item").measures
    assert set(estimate_prior(measures, state="distinct_count", seed=1).table.index) == set(measures["distinct_count"])


def test_single_row_has_measures_and_no_estimates():
    result = measure_chains(build_chain(["aa"]), meaning="item")
    assert result.measures["mean_length"].tolist() == [2]
    assert result.trends["slope"].isna().all()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"signal": "word"}, 'Unknown column "word"'),
        ({}, {"unit": "syllable"}, 'Unknown unit "syllable"'),
        ({}, {"item": "chain"}, '"chain" is given for two parameters'),
        ({"state": ""}, {}, "contains no signals"),
        ({"state": 0.5}, {}, "must contain text, but it has 0.5"),
        ({"generation": [0, 0.5]}, {}, 'integers, but it contains "0.5"'),
        ({"item": [1, None]}, {"item": "item"}, 'generation "1" and the signal "ab" has no "item"'),
    ],
)
def test_invalid_input_is_refused(changes, options, message):
    with pytest.raises(InputError, match=message):
        measure_chains(build_chain(["aa"], ["ab"]).assign(**changes), **options)


def test_generation_above_the_pairwise_limit_is_refused():
    with pytest.raises(InputError, match="5,001 responses"):
        measure_chains(build_chain(["a"] * 5001))
