"""Checking the user's code by repeating a stored run, where a hash of that code cannot show a change."""

import json
import math
import sqlite3
from collections.abc import Mapping

import numpy as np

from learnscape.runs.sweeps.identity import CODE_KEY_PREFIX
from learnscape.runs.sweeps.plan import Run, RunOutcome, SweepPlan
from learnscape.runs.sweeps.simulations import MIXED_MEASURE, RunResult

__all__ = ["add_code_hashes", "find_changed_behavior"]

#: The measures of a repeated run may differ by rounding errors of this size.
REPEAT_TOLERANCE = 1e-9
_FIRST_RUN_QUERY = """
SELECT id, replicate, measures FROM runs JOIN conditions ON condition = id
WHERE identity = ? AND installation = ? ORDER BY replicate LIMIT 1
"""
_FORMAT_1_INSTALLATION_ID = 0


def add_code_hashes(connection: sqlite3.Connection, plan: SweepPlan) -> None:
    """Add the hash of the user's code, which format 1 lacks, to each stored condition whose first run it reproduces."""
    for condition_index, (identity, seed_identity) in enumerate(
        zip(plan.identities, plan.seed_identities, strict=True)
    ):
        if identity == seed_identity:
            continue
        if row := connection.execute(_FIRST_RUN_QUERY, [seed_identity, _FORMAT_1_INSTALLATION_ID]).fetchone():
            condition_id, replicate, measures_json = row
            if _has_measures(plan.repeat_run(Run(condition_index, replicate)), json.loads(measures_json)):
                connection.execute("UPDATE conditions SET identity = ? WHERE id = ?", [identity, condition_id])


def find_changed_behavior(connection: sqlite3.Connection, plan: SweepPlan, installation_id: int) -> list[str]:
    """Return the parameters whose code is unchanged but gives other results, as after an edit of a file that it reads.

    One stored run of the installation `installation_id` is repeated for each value that contains the user's code.
    """
    checked_values: set[str] = set()
    for condition_index, identity in enumerate(plan.identities):
        if identity == plan.seed_identities[condition_index]:
            continue
        parts = json.loads(identity)
        names = [key.removeprefix(CODE_KEY_PREFIX) for key in parts if key.startswith(CODE_KEY_PREFIX)]
        values = {json.dumps([name, parts.get(name), parts[CODE_KEY_PREFIX + name]]) for name in names}
        if values <= checked_values:
            continue
        if row := connection.execute(_FIRST_RUN_QUERY, [identity, installation_id]).fetchone():
            checked_values |= values
            _, replicate, measures_json = row
            if _has_changed(plan, Run(condition_index, replicate), json.loads(measures_json)):
                return names
    return []


def _has_changed(plan: SweepPlan, run: Run, stored_measures: Mapping[str, float]) -> bool:
    outcome = plan.repeat_run(run)
    if not isinstance(outcome, RunResult) or _has_measures(outcome, stored_measures):
        return False
    return _has_measures(plan.repeat_run(run), outcome.measures)  # code that ignores its generator never repeats


def _has_measures(outcome: RunOutcome, expected_measures: Mapping[str, float]) -> bool:
    if not isinstance(outcome, RunResult):
        return False
    names = list(expected_measures.keys() - {MIXED_MEASURE})
    values = [outcome.measures.get(name, math.nan) for name in names]
    expected_values = [expected_measures[name] for name in names]
    return np.allclose(values, expected_values, rtol=REPEAT_TOLERANCE, atol=REPEAT_TOLERANCE, equal_nan=True)
