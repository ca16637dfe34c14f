import numpy as np
import pytest

from learnscape.analysis.contexts.schema import Column
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder


def test_oblique_direction_is_found_among_more_columns_than_rows():
    table = np.random.default_rng(0).random((600, 400))
    columns = [Column(f"x{index}", "number") for index in range(len(table))]
    gains = np.where(table[70] + 2 * table[500] > 1.5, 5.0, -5.0)
    template = next(SplitFinder(columns, range(len(columns))).iter_oblique_templates(table, gains))
    assert template.column_indices == (70, 500)
    assert template.weights == pytest.approx((1, 2), rel=0.05)
