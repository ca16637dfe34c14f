"""The report of `learnscape fit`."""

import re
from dataclasses import asdict, replace
from functools import partial

import pandas as pd

from learnscape import viz
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.signatures import list_defaults
from learnscape.agents._base.validation import resolve_seed
from learnscape.agents.catalogue import TASKS
from learnscape.agents.tasks.base import Task
from learnscape.analysis.priors.parameters.fitting import fit_parameters
from learnscape.analysis.priors.parameters.task_family import TaskFamily, TaskFamilyLike
from learnscape.runs.options.fit import FitOptions
from learnscape.runs.readers.files import is_file_path
from learnscape.runs.readers.user_code.definitions import load_definition
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.runs.reports.chains import load_learners_task, read_chains
from learnscape.runs.reports.report import Report

__all__ = ["build_fit_report"]

_BOUNDS_PATTERN = re.compile(r"([^=]+)=([^,:]+)[,:]([^,:]+)")


def build_fit_report(options: FitOptions) -> Report:
    """Read the table and the task that `options` names, and report the result of `fit_parameters`."""
    options = replace(options, seed=resolve_seed(options.seed))
    bounds = _parse_bounds(options.bounds or [])
    task = _load_task_family(options)
    hypotheses = TaskFamily(task, bounds, bottleneck=options.bottleneck, rule=options.rule).example_task.features
    fit = fit_parameters(
        task,
        read_chains(options, [options.state], hypotheses),
        options.chain,
        options.generation,
        options.state,
        bounds=bounds,
        condition=options.condition,
        bottleneck=options.bottleneck,
        rule=options.rule,
        seed=options.seed,
    )
    statistics = {name: getattr(fit, name) for name in ("log_likelihood", "parameter_count", "aic", "p_value")}
    differences = {} if fit.differences is None else {"differences": fit.differences}
    return Report(
        "fit",
        asdict(options),
        title=f"{options.task} fitted to {options.state} in {options.table.name}",
        tables={"estimates": fit.table, **differences, "model": pd.DataFrame([statistics])},
        metadata=statistics | {"unidentified": fit.unidentified, "at_bound": fit.at_bound},
        notes=fit.notes,
        saved_tables={"transitions": fit.transitions, "profiles": fit.profiles},
        figures={"fit": lambda: viz.fit_overview(fit)},
    )


def _parse_bounds(texts: list[str]) -> dict[str, tuple]:
    bounds = {}
    for text in texts:
        match = _BOUNDS_PATTERN.fullmatch(text)
        if match is None:
            raise InputError(f'bounds must be NAME=LOW,HIGH, as in error=0.001,0.4, not "{text}".', parameter="bounds")
        name, *limits = map(str.strip, match.groups())
        if name in bounds:
            raise InputError(f"{name} has bounds twice. Keep one.", parameter="bounds")
        bounds[name] = tuple(limits)
    return bounds


def _load_task_family(options: FitOptions) -> TaskFamilyLike:
    if is_code_spec(options.task):
        definition = load_definition(options.task, base_class=Task)
        if not callable(definition.value):
            return definition.get_object()
        defaults = list_defaults(definition.value, 0, definition.parameters)
        return partial(definition.value, **definition.match_parameters(defaults))
    if is_file_path(options.task, TASKS):
        return load_learners_task(options.task, options.bottleneck, options.file_format)
    return options.task
