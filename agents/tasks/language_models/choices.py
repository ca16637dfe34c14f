"""The transition matrix of a local model that chooses among a few replies."""

import json
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, softmax

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.progress import report_progress
from learnscape.agents._base.validation import check_integer
from learnscape.agents.tasks.language_models.pool import CallPool
from learnscape.agents.tasks.language_models.replies import compute_choice_key
from learnscape.agents.tasks.language_models.updates import ModelLearner
from learnscape.agents.tasks.transitions import TransitionTask

__all__ = ["check_choices", "measure_transitions"]

MAX_CHOICE_COUNT = 500


def check_choices(choices: Sequence[object]) -> tuple[str, ...]:
    """Return `choices` as texts, or raise InputError unless a reply can match only one of them."""
    if isinstance(choices, str | set) or not np.iterable(choices):
        raise InputError(f"choices must be a list of texts, not {choices!r:.60}.", parameter="choices")
    texts = tuple(str(choice).strip() for choice in choices)
    check_integer("The number of choices", len(texts), 2, MAX_CHOICE_COUNT)
    if not all(texts):
        raise InputError("choices contains an empty text.", parameter="choices")
    keys = list(map(compute_choice_key, texts))
    for index, key in enumerate(keys):
        for other_index, other_key in enumerate(keys):
            is_prefix = index != other_index and other_key.startswith(key)
            if is_prefix and (other_key == key or unicodedata.category(other_key[len(key)]).startswith("P")):
                raise InputError(
                    f'choices: the reply "{texts[other_index]}" would also count as "{texts[index]}". Reword one.',
                    parameter="choices",
                )
    return texts


def measure_transitions(name: str, learner: ModelLearner, choices: tuple[str, ...]) -> TransitionTask:
    """Return the task `name`, with `learner`'s probability of each of `choices` after each: one call for each."""
    scorer = learner._replace(template=learner.template._replace(choices=choices, max_tokens=0))
    log_probabilities = np.empty((len(choices), len(choices)))
    with CallPool() as pool:
        for index, choice in enumerate(choices):
            scorer.submit_texts(pool, index, [choice], seed=0)
        for completed_count, (index, reply) in enumerate(pool.iterate_replies(), 1):
            log_probabilities[index] = json.loads(reply.text)
            report_progress("Choices", completed_count, len(choices))
    totals = np.exp(logsumexp(log_probabilities, axis=1))
    caveat = (
        "The probabilities are conditional on a reply that is one of the choices. Those replies have "
        f"{totals.min():.2g} to {totals.max():.2g} of the model's probability. The prior is where one chain settles."
    )
    return TransitionTask(softmax(log_probabilities, axis=1), choices, name=name, caveat=caveat)
