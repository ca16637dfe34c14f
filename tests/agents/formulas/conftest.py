import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def positive_table():
    """Random columns a, b and c, with more rows than one block of the evaluator."""
    return pd.DataFrame(np.random.default_rng(0).uniform(0.5, 3, (700, 3)), columns=["a", "b", "c"])
