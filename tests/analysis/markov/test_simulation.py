import numpy as np

from learnscape.analysis import MarkovChain
from learnscape.analysis.markov.simulation import build_simulation_tables, sample_next_state


def test_draws_at_column_boundaries_never_select_impossible_state():
    tables = build_simulation_tables(MarkovChain([[0, *[0.1] * 10, 0]] * 12).matrix)
    boundaries = np.arange(1, 13) / 12
    draws = np.concatenate([[0], np.nextafter(boundaries, 0), boundaries[:-1]])
    assert {sample_next_state(*tables, np.uint64(1), draw) for draw in draws} <= set(range(1, 11))
