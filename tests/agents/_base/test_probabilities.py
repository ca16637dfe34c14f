import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.agents._base.probabilities import build_alias_tables, check_probabilities


@given(st.lists(st.sampled_from([0, 0, 1e-300, 1e-17, 0.1, 1 / 3, 1, 7]), min_size=1, max_size=30).filter(any))
def test_alias_tables_encode_the_distribution(weights):
    weights = np.array(weights, float)
    thresholds, aliases = build_alias_tables(weights)
    thresholds = thresholds.clip(0, 1)
    probabilities = (thresholds + np.bincount(aliases, 1 - thresholds, len(weights))) / len(weights)
    assert probabilities == pytest.approx(weights / weights.sum(), abs=1e-12)
    assert not probabilities[weights == 0].any()


def test_rounded_row_is_rescaled():
    assert check_probabilities("row", [0.333] * 3) == pytest.approx([1 / 3] * 3)
    assert check_probabilities("row", [0.17] * 6) == pytest.approx([1 / 6] * 6)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.4]], 'row "b" sums to 0.9, not 1'),
        ([[0.5, 0.5], [0.499, 0.49]], 'row "b" sums to 0.989'),
        ([[0.9, 0.3], [0.1, 0.7]], "columns sum to 1"),
        ([[1.5, -0.5], [0.5, 0.5]], 'row "a" contains -0.5'),
        ([[1, 0], [np.nan, 1]], 'row "b" contains nan'),
        ([[1], [0.5, 0.5]], "equal length"),
        ([], "at least one"),
    ],
)
def test_invalid_rows_raise_an_error_that_names_the_row(rows, message):
    with pytest.raises(InputError, match=message):
        check_probabilities("table", rows, ["a", "b"])
