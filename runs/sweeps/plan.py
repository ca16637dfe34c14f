"""An experiment with its inputs loaded and its seeds determined, which can be sent to any worker."""

import random
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from pickle import PicklingError
from typing import Any, NamedTuple, NoReturn

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.pickling import dump_with_user_code
from learnscape.agents._base.user_code import format_user_traceback, unwrap_error
from learnscape.agents.tasks.language_models.calls import forbid_calls
from learnscape.runs.readers.user_code.files import share_python_files
from learnscape.runs.sweeps.experiment import Experiment, read_experiment_file
from learnscape.runs.sweeps.identity import derive_run_seed
from learnscape.runs.sweeps.input_resolver import InputResolver
from learnscape.runs.sweeps.language_models import count_calls
from learnscape.runs.sweeps.provenance.baseline import Baseline
from learnscape.runs.sweeps.simulations import RunConfig, RunResult

__all__ = ["ExperimentSource", "Run", "RunFailure", "RunOutcome", "SweepPlan", "load_plan"]

#: A worker returns its results after this time, which bounds the finished work that an interruption loses.
MAX_BATCH_SECONDS = 0.25
#: A value that fails in this many conditions, and works in none, is not tried in any more.
MAX_TRIALS_PER_VALUE = 40
_TRIAL_CONFIG = RunConfig(seed=0, step_count=1)


class Run(NamedTuple):
    """The position of one run in the grid."""

    condition_index: int
    replicate: int


class RunFailure(NamedTuple):
    """Why a run did not finish.

    Attributes:
        message: The text for failures.csv.
        is_input_error: Whether the world rejected its arguments, as opposed to failing for any other reason.
        traceback: The traceback of the user's code, if that raised the exception.
    """

    message: str
    is_input_error: bool = False
    traceback: str = ""


RunOutcome = RunResult | RunFailure
ExperimentSource = str | Path | Mapping[str, Any]


class SweepPlan:
    """The runs of an experiment, with everything that a worker needs to execute them.

    Args:
        experiment: The experiment to run.
        base_directory: The directory that its relative paths start from.
        baseline: The defaults and inputs of the runs that have already finished, if any have.

    Attributes:
        experiment: The experiment, with a label in place of each Python object.
        package_version: The release of learnscape that created the plan.
        identities: The identity of each condition, in grid order.
        seed_identities: The same identities without the hashes of the user's code.
        call_counts: For each condition, the greatest number of calls of language models in one run.
        default_values: The default of each parameter of the world when the sweep began.
        new_snapshots: The archive of each file that the baseline does not have yet, by key.
        notes: The readers' notes, and a sentence for each default that differs from that of this release.
        ignored_counts: For each pair of a parameter name and the circumstances in which it has no effect, the
            number of conditions concerned.

    Raises:
        InputError: An input cannot be loaded, or two conditions have the same identity.
    """

    def __init__(self, experiment: Experiment, base_directory: Path, baseline: Baseline | None = None) -> None:
        if baseline is None or baseline.world != experiment.world:  # the store rejects another world
            baseline = Baseline()
        self.package_version = version("learnscape")
        self._resolver = InputResolver(experiment.simulation, base_directory, baseline)
        self.experiment = replace(
            experiment,
            series_interval=experiment.series_interval or baseline.series_interval,
            fixed_values=self._label_objects(experiment.fixed_values),
            varied_values=self._label_objects(experiment.varied_values),
        )
        self.ignored_counts: Counter[tuple[str, str]] = Counter()
        self.seed_identities: list[str] = []
        self.call_counts: list[int] = []
        indices_by_identity: dict[str, int] = {}
        for condition_index in range(experiment.condition_count):
            values = self.experiment.get_condition_values(condition_index)
            arguments, identity, seed_identity = self._resolver.resolve_condition(values)
            if identity in indices_by_identity:
                self._reject_duplicate_conditions(indices_by_identity[identity], condition_index)
            indices_by_identity[identity] = condition_index
            self.seed_identities.append(seed_identity)
            self.call_counts.append(count_calls(arguments, experiment.step_count))
            self.ignored_counts.update(experiment.simulation.find_ignored_parameters(arguments).items())
        self.identities = list(indices_by_identity)
        self.default_values = self._resolver.default_values
        self.new_snapshots, self.notes = self._resolver.finish_loading()

    def derive_seed(self, run: Run) -> int:
        """Return the seed of `run`, which depends only on the experiment's seed, the condition and the replicate."""
        return derive_run_seed(self.experiment.seed, self.seed_identities[run.condition_index], run.replicate)

    def validate_values(self) -> None:
        """Run one step with each value, and raise InputError for a value that the world rejects in every condition.

        A value that is rejected only in some conditions is accepted, and the runs of those conditions fail. So do runs
        that raise any other exception. The trials also compile the kernels, once for all workers on this machine.
        """
        valid_values: set[tuple[str, int]] = set()
        rng = random.Random(0)
        with self._resolver.ignore_side_effects():
            if not self.experiment.varied_values:
                _raise_if_input_error(self._run_trial({}))
            for name, values in self.experiment.varied_values.items():
                for value_index in range(len(values)):
                    if (name, value_index) not in valid_values:
                        valid_values.update(self._find_working_condition(name, value_index, rng).items())

    def repeat_run(self, run: Run) -> RunOutcome:
        """Execute `run` in this process, for its measures alone."""
        config = RunConfig(seed=self.derive_seed(run), step_count=self.experiment.step_count)
        with self._resolver.ignore_side_effects():
            return self._execute_run(self.experiment.get_condition_values(run.condition_index), config)

    def execute_batch(self, batch: Sequence[Run]) -> list[RunOutcome]:
        """Return the outcomes of the first runs in `batch`: at least one, and those started in `MAX_BATCH_SECONDS`."""
        experiment = self.experiment
        deadline = time.monotonic() + MAX_BATCH_SECONDS
        outcomes = []
        for run in batch:
            config = RunConfig(
                seed=self.derive_seed(run),
                step_count=experiment.step_count,
                series_interval=experiment.series_interval,
                include_exact=experiment.include_exact,
                check_mixing=run.replicate == 0,  # the check can take half as long as the run
            )
            outcomes.append(self._execute_run(experiment.get_condition_values(run.condition_index), config))
            if time.monotonic() > deadline:
                break
        return outcomes

    def serialize_with_code(self) -> bytes:
        """Return this plan for `load_with_user_code`, in a process that has none of the user's files."""
        try:
            return dump_with_user_code(self)
        except (TypeError, PicklingError) as error:
            raise InputError(
                f"Your code cannot be sent to the workers: {error}. Create such an object, or open such a file, in "
                "the function that uses it."
            ) from error

    def _label_objects(self, section: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._resolver.replace_objects_with_labels(name, value) for name, value in section.items()}

    def _reject_duplicate_conditions(self, first_index: int, second_index: int) -> NoReturn:
        experiment = self.experiment
        first_indices = experiment.get_value_indices(first_index)
        second_indices = experiment.get_value_indices(second_index)
        name = next(name for name in first_indices if first_indices[name] != second_indices[name])
        first_value = experiment.varied_values[name][first_indices[name]]
        second_value = experiment.varied_values[name][second_indices[name]]
        if experiment.simulation.get_parameter(name).is_reader_option and first_value != second_value:
            raise InputError(
                f"[vary] {name} is {first_value!r} and {second_value!r}, which give the same run where it changes "
                "no file. Use a separate sweep for each value.",
                parameter=name,
            )
        raise InputError(
            f"[vary] {name} has the same value twice: {first_value!r} and {second_value!r}. Keep one.", parameter=name
        )

    def _find_working_condition(self, name: str, value_index: int, rng: random.Random) -> dict[str, int]:
        """Return the value indices of a condition that works with one value of the parameter `name`.

        If none is found, the result is empty, or InputError is raised if that was the most frequent failure.
        """
        value_counts = {other_name: len(values) for other_name, values in self.experiment.varied_values.items()}
        max_trial_count = min(MAX_TRIALS_PER_VALUE, self.experiment.condition_count // value_counts[name])
        # Starting on the diagonal of the grid lets one trial validate a new value of every parameter.
        value_indices = {other_name: value_index % count for other_name, count in value_counts.items()}
        failures: dict[tuple[int, ...], RunFailure] = {}
        while len(failures) < max_trial_count:
            trial_key = tuple(value_indices.values())
            if trial_key not in failures:
                outcome = self._run_trial(value_indices)
                if isinstance(outcome, RunResult):
                    return value_indices
                failures[trial_key] = outcome
            value_indices = {other_name: rng.randrange(count) for other_name, count in value_counts.items()}
            value_indices[name] = value_index
        _raise_if_input_error(statistics.mode(failures.values()))
        return {}

    def _run_trial(self, value_indices: Mapping[str, int]) -> RunOutcome:
        with warnings.catch_warnings(action="ignore"), forbid_calls():
            return self._execute_run(self.experiment.select_values(value_indices), _TRIAL_CONFIG)

    def _execute_run(self, values: Mapping[str, Any], config: RunConfig) -> RunOutcome:
        arguments = self._resolver.prepare_arguments(values)
        try:
            return self.experiment.simulation.run_world(arguments, config)
        except Exception as caught_error:  # one failed run must not stop the others
            error = unwrap_error(caught_error)
            is_input_error = isinstance(error, InputError)
            message = str(error) if is_input_error else f"{type(error).__name__}: {error}"
            return RunFailure(message, is_input_error, format_user_traceback(error))


def load_plan(
    source: ExperimentSource, *, series_interval: int | None = None, baseline: Baseline | None = None
) -> SweepPlan:
    """Load and validate `source`, an experiment's path or its keys. `series_interval` overrides the key `series`."""
    if isinstance(source, Mapping):
        return _build_plan(source, Path(), series_interval, baseline)
    path = Path(source)
    document = read_experiment_file(path)
    try:
        return _build_plan(document, path.parent, series_interval, baseline)
    except InputError as error:
        # A remedy refers to keys of the file. Formatting it here stops the command line from showing them as options.
        raise InputError(f"{path.name}: {error}", parameter=error.parameter) from None


def _build_plan(
    document: Mapping[str, Any], base_directory: Path, series_interval: int | None, baseline: Baseline | None
) -> SweepPlan:
    if series_interval is not None:
        document = {**document, "series": series_interval}
    with share_python_files():
        plan = SweepPlan(Experiment.from_document(document), base_directory, baseline)
    if any(plan.call_counts) and "steps" not in document:
        raise InputError("A sweep of a language model must set steps, because calls cost time and money.")
    plan.validate_values()
    return plan


def _raise_if_input_error(outcome: RunOutcome) -> None:
    if isinstance(outcome, RunFailure) and outcome.is_input_error:
        raise InputError(f"{outcome.message}\n{outcome.traceback}".rstrip())
