import numpy as np
import pandas as pd
import pytest

from learnscape.agents import FiniteTask
from learnscape.worlds import TransmissionWorld


@pytest.fixture(scope="session")
def three_state_task():
    return FiniteTask([0.6, 0.3, 0.1], 0.7 * np.eye(3) + 0.1, hypotheses="abc")


@pytest.fixture(scope="session")
def build_chains():
    """A function that builds a table with one chain for each sequence of states."""

    def build_table(*sequences):
        rows = [
            (chain, generation, state)
            for chain, states in enumerate(sequences)
            for generation, state in enumerate(states)
        ]
        return pd.DataFrame(rows, columns=["chain", "generation", "state"])

    return build_table


@pytest.fixture(scope="session")
def simulate_chains():
    """A function that returns the history of a seeded world."""

    def run_world(task, chain_count, generation_count, start="rarest", **world_options):
        world = TransmissionWorld(task, size=chain_count, start=start, record=True, seed=1, **world_options)
        return world.run(generation_count).history()

    return run_world


@pytest.fixture(scope="session")
def simulate_experiments(simulate_chains):
    """A function that returns a history for each of several replicates."""

    def run_replicates(task, chain_count, generation_count, *, replicate_count, **world_options):
        history = simulate_chains(task, chain_count * replicate_count, generation_count, **world_options)
        return [rows for _, rows in history.groupby(history["chain"] // chain_count)]

    return run_replicates


@pytest.fixture(scope="session")
def assert_estimates_near():
    """A function that asserts that the true values are within twice the intervals, or about four standard errors."""

    def assert_near(table, expected):
        estimates = table.iloc[:, 0]
        assert ((2 * table["low"] - estimates <= expected) & (expected <= 2 * table["high"] - estimates)).all(), table

    return assert_near
