"""Language models in sweeps: their name in an experiment file, and the number of calls that a run makes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from learnscape.agents.tasks.language_models.task import LanguageModelTask
from learnscape.runs.readers.user_code.definitions import Definition
from learnscape.worlds.graphs.network import Network
from learnscape.worlds.transmission import defaults

__all__ = ["LANGUAGE_MODEL_NAME", "count_calls", "define_language_model"]

#: It is not in `TASKS`, whose members a page in the browser can create.
LANGUAGE_MODEL_NAME = "language-model"


def define_language_model(parameters: Mapping[str, Any], base_directory: str) -> Definition:
    """Return the definition of a `LanguageModelTask` with `parameters`, whose paths start from `base_directory`."""
    parameters = dict(parameters)
    if "cache_path" in parameters:
        parameters["cache_path"] = str(base_directory / Path(str(parameters["cache_path"])).expanduser())
    if "model" in parameters and "base_url" not in parameters:
        directory = Path(base_directory, str(parameters["model"]))
        parameters["model"] = str(directory) if directory.is_dir() else parameters["model"]
    return Definition(LANGUAGE_MODEL_NAME, LanguageModelTask, parameters)


def count_calls(arguments: Mapping[str, Any], step_count: int) -> int:
    """Return the greatest number of calls in `step_count` steps of a world with `arguments`."""
    task = arguments.get("task")
    tasks = [member for member, _ in task] if isinstance(task, list) else [task]
    models = [member for member in (*tasks, arguments.get("minority")) if isinstance(member, LanguageModelTask)]
    if all(model.has_exact_probabilities for model in models):
        return sum(len(model.choices) for model in models)
    graph, size = arguments.get("graph", defaults.GRAPH), arguments.get("size", defaults.SIZE)
    return step_count * Network(graph, size, np.random.default_rng(0)).size
