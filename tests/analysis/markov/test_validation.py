import pandas as pd
import pytest
from numpy.testing import assert_allclose

from learnscape.agents._base.errors import InputError
from learnscape.analysis import MarkovChain


def test_rounded_rows_are_rescaled():
    assert_allclose(MarkovChain([[0.333] * 3] * 3).matrix, 1 / 3)


@pytest.mark.parametrize(
    ("matrix", "states", "message"),
    [
        ([[0.5, 0.5], [0.2, 0.7]], "ab", r'row "b" sums to 0\.9'),
        ([[0.75, 0.75], [0.25, 0.25]], None, "columns sum to 1"),
        ([[0.5, 0.5]], None, "one row and one column"),
    ],
)
def test_invalid_matrix_is_rejected(matrix, states, message):
    with pytest.raises(InputError, match=message):
        MarkovChain(matrix, states)


def test_data_frame_is_aligned_by_label():
    frame = pd.DataFrame([[0.1, 0.9], [0.7, 0.3]], index=["a", "b"], columns=["b", "a"])
    assert_allclose(MarkovChain(frame).matrix, [[0.9, 0.1], [0.3, 0.7]])
    with pytest.raises(InputError, match='columns for "b", "c"'):
        MarkovChain(frame.rename(columns={"b": "c"}))
