"""The SQLite database in a sweep's output directory, which stores each finished run.

Every other output file is generated from the database. A commit is atomic even if the process is killed. The exclusive
lock keeps a second sweep out of the directory, and is released when the process ends.
"""

import json
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.validation import format_list
from learnscape.runs.reports.output_directory import reject_directory, remove_abandoned_files, translate_write_errors
from learnscape.runs.reports.report import get_installed_versions
from learnscape.runs.sweeps.database import connect_exclusively, query_value, upgrade_schema
from learnscape.runs.sweeps.identity import CODE_KEY_PREFIX, is_content_hash
from learnscape.runs.sweeps.plan import Run, SweepPlan
from learnscape.runs.sweeps.provenance.repetition import add_code_hashes, find_changed_behavior
from learnscape.runs.sweeps.simulations import EXACT_PREFIX, MIXED_MEASURE, RunResult

__all__ = ["RunStore", "open_run_store"]

_SERIES_DTYPE = "<f8"
# A run that is repeated for its exact values keeps its series, and the reverse.
_SAVE_STATEMENT = """
INSERT OR REPLACE INTO runs
SELECT :condition, :replicate, :measures, coalesce(:exact, old.exact), coalesce(nullif(:every, 0), old.every, 0),
    coalesce(:names, old.names), coalesce(:series, old.series), :installation
FROM (SELECT NULL) LEFT JOIN runs AS old ON old.condition = :condition AND old.replicate = :replicate
"""


@contextmanager
def open_run_store(output_directory: Path, plan: SweepPlan) -> Iterator["RunStore"]:
    """Open or create the store for `plan` in `output_directory`, and lock it until the block ends."""
    with translate_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
    with connect_exclusively(output_directory) as connection:
        yield RunStore(output_directory, connection, plan)


class RunStore:
    """The finished runs of a plan, which may extend an earlier plan with more values or replicates.

    A stored run is complete if it has the exact values and the time series that the plan requests. An incomplete run
    is executed again.

    Args:
        output_directory: The directory of the database.
        connection: A connection that has locked the database.
        plan: The plan whose runs are stored.

    Raises:
        InputError: The database has a run that is not in `plan`. It is then left unchanged.
    """

    def __init__(self, output_directory: Path, connection: sqlite3.Connection, plan: SweepPlan) -> None:
        self.output_directory = output_directory
        self._connection = connection
        self._plan = plan
        self._experiment = plan.experiment
        self._completeness_clause = self._build_completeness_clause()
        # A commit does not wait for the disk. A power failure can lose the last runs, but cannot corrupt the database.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        with connection:
            connection.execute("BEGIN")
            previous_format = upgrade_schema(connection, output_directory)
            if self._query_value("SELECT EXISTS (SELECT * FROM runs)"):
                self._check_settings()
                if previous_format == 1:
                    add_code_hashes(connection, plan)
                self._check_conditions()
                self._check_package_versions()
            else:
                self._register_settings()
            self._condition_ids = self._register_plan()
            self._installation_id = self._register_installation()
            if changed_names := find_changed_behavior(connection, plan, self._installation_id):
                self._reject_different_experiment(
                    f"results that the code for {format_list(changed_names)} no longer gives "
                    "(a file or a library that it uses has changed)"
                )
        remove_abandoned_files(output_directory)

    def count_complete_runs(self) -> int:
        """Return the number of runs that need not be executed again."""
        return self._query_value(f"SELECT count(*) FROM runs WHERE {self._completeness_clause}")

    def count_runs_by_versions(self) -> list[tuple[dict[str, str], int]]:
        """Return the versions of each installation that has executed a stored run, oldest first, and its run count."""
        query = "SELECT versions, count(*) FROM runs JOIN installations ON installation = id GROUP BY id ORDER BY id"
        return [(json.loads(versions), run_count) for versions, run_count in self._connection.execute(query)]

    def iter_pending_runs(self) -> Iterator[Run]:
        """Yield the runs that are absent or incomplete, in grid order."""
        query = f"SELECT replicate FROM runs WHERE condition = ? AND {self._completeness_clause}"
        for condition_index, condition_id in enumerate(self._condition_ids):
            is_pending = np.ones(self._experiment.replicate_count, bool)
            for (replicate,) in self._connection.execute(query, [condition_id]):
                is_pending[replicate] = False
            for replicate in range(len(is_pending)):
                if is_pending[replicate]:
                    yield Run(condition_index, replicate)

    def save_runs(self, results: Iterable[tuple[Run, RunResult]]) -> None:
        """Store `results` in one transaction."""
        rows = [self._serialize_run(run, result) for run, result in results]
        with self._connection:
            self._connection.executemany(_SAVE_STATEMENT, rows)

    def iter_measures(self) -> Iterator[tuple[Run, dict[str, float]]]:
        """Yield each complete run in grid order, with its measures followed by any requested exact values."""
        for run, (measures_json, exact_json) in self._iter_complete_rows("measures, exact"):
            measures = json.loads(measures_json)
            measures.pop(MIXED_MEASURE, None)
            if self._experiment.include_exact:
                measures.update({EXACT_PREFIX + name: value for name, value in json.loads(exact_json).items()})
            yield run, measures

    def iter_series(self) -> Iterator[tuple[Run, dict[str, NDArray]]]:
        """Yield each complete run in grid order, with the columns of its time series."""
        for run, (names_json, series_bytes) in self._iter_complete_rows("names, series"):
            names = json.loads(names_json)
            columns = np.frombuffer(series_bytes, _SERIES_DTYPE).reshape(len(names), -1)
            yield run, dict(zip(names, columns, strict=True))

    def find_unmixed_conditions(self) -> list[int]:
        """Return the indices of the conditions whose first replicate failed the check for mixing."""
        first_runs = self._connection.execute("SELECT condition, measures FROM runs WHERE replicate = 0")
        unmixed_ids = {
            condition_id
            for condition_id, measures_json in first_runs
            if json.loads(measures_json).get(MIXED_MEASURE) == 0
        }
        return [index for index, condition_id in enumerate(self._condition_ids) if condition_id in unmixed_ids]

    def _build_completeness_clause(self) -> str:
        terms = ["TRUE"]
        if self._experiment.include_exact:
            terms.append("exact IS NOT NULL")
        if self._experiment.series_interval:
            terms.append(f"every = {self._experiment.series_interval}")
        return " AND ".join(terms)

    def _query_value(self, query: str) -> Any:
        return query_value(self._connection, query)

    def _serialize_settings(self) -> dict[str, str]:
        """Return the settings that all runs in a directory share, by column of the table `study`."""
        experiment = self._experiment
        return {"world": experiment.world, "steps": str(experiment.step_count), "seed": str(experiment.seed)}

    def _check_settings(self) -> None:
        for name, value in self._serialize_settings().items():
            stored_value = self._query_value(f"SELECT {name} FROM study")
            if value != stored_value:
                self._reject_different_experiment(f"{name} = {stored_value}, not {value}")

    def _check_conditions(self) -> None:
        """Raise InputError unless every stored run is a run of the plan."""
        planned_identities = set(self._plan.identities)
        query = "SELECT identity, max(replicate) FROM runs JOIN conditions ON condition = id GROUP BY condition"
        for identity, last_replicate in self._connection.execute(query).fetchall():
            if identity not in planned_identities:
                self._reject_different_experiment(_describe_unplanned_condition(identity, self._plan))
            if last_replicate >= self._experiment.replicate_count:
                self._reject_different_experiment(f"more replicates than {self._experiment.replicate_count}")

    def _check_package_versions(self) -> None:
        query = f"""SELECT versions, min({self._completeness_clause}) FROM runs
            JOIN installations ON installation = id GROUP BY id"""
        for versions_json, are_runs_complete in self._connection.execute(query).fetchall():
            release = json.loads(versions_json)["learnscape"]
            if release == self._plan.package_version:
                continue
            origin = f"{self.output_directory} was created by learnscape {release}"
            if not are_runs_complete:
                reject_directory(
                    f"{origin}. Adding exact or series would repeat its runs and replace them, and this release may "
                    "draw other random numbers."
                )
            warnings.warn(f"{origin}, whose runs are kept.", stacklevel=1)

    def _reject_different_experiment(self, difference: str) -> NoReturn:
        reject_directory(f"{self.output_directory} contains a different experiment, which has runs with {difference}.")

    def _register_settings(self) -> None:
        """Start the sweep again, in a database that has no runs."""
        row = self._serialize_settings() | {"version": self._plan.package_version}
        self._connection.execute("DELETE FROM inputs")
        self._connection.execute("DELETE FROM study")
        self._connection.execute("INSERT INTO study VALUES (:world, :steps, :seed, :version, NULL, 2)", row)

    def _register_plan(self) -> list[int]:
        """Store the plan's defaults, inputs and conditions, and return the ID of each condition in grid order."""
        connection = self._connection
        connection.execute("UPDATE study SET defaults = ?", [json.dumps(self._plan.default_values)])
        while self._plan.new_snapshots:  # emptied, because workers do not need them
            connection.execute("INSERT OR IGNORE INTO inputs VALUES (?, ?)", self._plan.new_snapshots.popitem())
        identity_rows = [(identity,) for identity in self._plan.identities]
        connection.executemany("INSERT OR IGNORE INTO conditions VALUES (NULL, ?)", identity_rows)
        ids_by_identity = dict(connection.execute("SELECT identity, id FROM conditions"))
        return [ids_by_identity[identity] for identity in self._plan.identities]

    def _register_installation(self) -> int:
        """Store the installed versions, and return their ID."""
        row = [json.dumps(get_installed_versions())]
        self._connection.execute("INSERT OR IGNORE INTO installations VALUES (NULL, ?)", row)
        return self._connection.execute("SELECT id FROM installations WHERE versions = ?", row).fetchone()[0]

    def _serialize_run(self, run: Run, result: RunResult) -> dict[str, Any]:
        """Return the row of the table `runs` for `run`."""
        names_json = None
        series_bytes = None
        if result.series is not None:
            names_json = json.dumps(list(result.series))
            series_bytes = np.array(list(result.series.values()), _SERIES_DTYPE).tobytes()
        return {
            "condition": self._condition_ids[run.condition_index],
            "replicate": run.replicate,
            "measures": json.dumps(result.measures),
            "exact": None if result.exact_measures is None else json.dumps(result.exact_measures),
            "every": self._experiment.series_interval,
            "names": names_json,
            "series": series_bytes,
            "installation": self._installation_id,
        }

    def _iter_complete_rows(self, columns: str) -> Iterator[tuple[Run, list]]:
        query = (
            f"SELECT replicate, {columns} FROM runs WHERE condition = ? AND {self._completeness_clause} "
            "ORDER BY replicate"
        )
        for condition_index, condition_id in enumerate(self._condition_ids):
            for replicate, *values in self._connection.execute(query, [condition_id]):
                yield Run(condition_index, replicate), values


def _describe_unplanned_condition(stored_identity: str, plan: SweepPlan) -> str:
    """List the stored values that differ from those of the most similar condition in `plan`."""
    stored_values = json.loads(stored_identity)
    differences = (_find_differing_names(stored_values, json.loads(identity)) for identity in plan.identities)
    parameters = plan.experiment.simulation.parameters
    phrases = []
    for name in min(differences, key=len):
        if name.startswith(CODE_KEY_PREFIX):
            phrases.append(
                f"other code for {name.removeprefix(CODE_KEY_PREFIX)} (it, a function or value that it uses, or the "
                "version of Python has changed)"
            )
        elif is_content_hash(stored_values.get(name)):
            phrases.append(f"other content for {name}")
        elif name in stored_values:
            phrases.append(f"{name} = {json.dumps(stored_values[name])}")
        elif name in parameters and parameters[name].has_derived_default:
            phrases.append(f'the default {name} (to keep them, list "default" among its values)')
        elif name in parameters and parameters[name].first_default is not None:
            phrases.append(f"{name} = {json.dumps(parameters[name].first_default)}")
        else:
            phrases.append(f"the default {name}")
    return format_list(phrases)


def _find_differing_names(first_values: Mapping[str, Any], second_values: Mapping[str, Any]) -> list[str]:
    return [name for name in {**first_values, **second_values} if first_values.get(name) != second_values.get(name)]
