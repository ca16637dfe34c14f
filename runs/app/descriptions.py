"""What a student needs to know about each task to read its figures, and descriptions taken from docstrings."""

import inspect
import re

from learnscape.agents._base.validation import match_choice, parse_spec
from learnscape.agents.catalogue import TASKS

__all__ = ["TASK_DESCRIPTIONS", "describe_parameters", "describe_task", "get_summary"]

TASK_DESCRIPTIONS = {
    "two-languages": "Each learner infers which of two languages, first or second, its teacher speaks, from "
    "utterances that can be ambiguous or wrong.",
    "telephone": "Each learner hears a word, which can be mistaken for a similar one, and passes on its guess. "
    "The prior favours common words.",
    "concepts": "A concept is an interval of numbered objects, such as 3 to 6. Each learner infers its teacher's "
    "interval from examples.",
    "compositionality": "A language gives a two-bit signal to each two-bit meaning. In a compositional one each bit "
    "of the signal stands for one bit of the meaning; a holistic one is any mapping.",
    "regularity": "A language puts four meanings into classes, and a label shows which share one: aaaa has a single "
    "class (fully regular), aaab one exception, aabb two pairs, aabc three classes, and abcd four (fully irregular).",
    "proportions": "Each learner counts how often its teacher uses each variant of a word, and adopts frequencies "
    "of its own.",
    "magnitudes": "Each learner sees noisy observations of its teacher's number, and passes on its own estimate.",
    "lines": "Each learner fits a straight line, an intercept and a slope, to noisy values of its teacher's line.",
    "functions": "Each learner sees a few (x, y) pairs of its teacher's function. The prior favours a rising line "
    "over a falling, a quadratic or a wiggly one.",
    "letter-spacing": "Each learner sees where its teacher placed the letters of a word, and places them again from "
    "a noisy memory.",
}


def describe_task(spec: str) -> str:
    """Return a sentence on the task that the valid `spec` names."""
    name = match_choice("task", parse_spec(spec)[0], TASKS)
    return TASK_DESCRIPTIONS.get(name) or get_summary(TASKS[name])


def get_summary(documented: object) -> str:
    """Return the docstring of `documented` up to its first section, on one line."""
    return " ".join(re.split(r"\n\s*\w+:\n", documented.__doc__ or "")[0].split())


def describe_parameters(documented: object) -> dict[str, str]:
    """Return the description of each parameter in the Google-style docstring of `documented`."""
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(documented) or "", re.MULTILINE)
    return {name: " ".join(description.split()) for name, description in entries}
