import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def build_piecewise_table():
    """A function that builds a table in which y is b*c where a > 1.6, and b - c elsewhere."""

    def build_table(row_count=600):
        table = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 3, (row_count, 3)), columns=["a", "b", "c"])
        return table.assign(y=np.where(table.a > 1.6, table.b * table.c, table.b - table.c))

    return build_table
