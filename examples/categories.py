"""A small model of how many categories a language has, which docs/fitting.md fits to human chains."""

import numpy as np

from learnscape.agents import FiniteTask

CATEGORY_COUNTS = np.arange(1, 5)


def categories(simplicity=0.0, confusion=0.05):
    """A learner perceives the teacher's number of categories, perhaps wrongly, and may prefer to use few."""
    prior = np.exp(-simplicity * CATEGORY_COUNTS)
    distances = abs(CATEGORY_COUNTS[:, None] - CATEGORY_COUNTS)
    emissions = confusion**distances
    emissions /= emissions.sum(axis=1, keepdims=True)
    return FiniteTask(prior / prior.sum(), emissions, CATEGORY_COUNTS, name="categories")
