"""The learner, the topology and the reporter of docs/sweeps.md."""

import networkx as nx
import numpy as np

from learnscape.agents import Learner


class Conformist(Learner):
    """Sometimes adopts the most frequent utterance, and otherwise learns as a Bayesian."""

    strength = 0.5  # a parameter

    def learn(self, utterances):
        """Return the index of a language."""
        counts = np.bincount(utterances, minlength=2)[:2]  # utterance 2 is ambiguous
        if counts[0] != counts[1] and self.rng.random() < self.strength:
            return counts.argmax()
        return super().learn(utterances)


def caves(size, rng, members=5):
    """Cliques of `members` nodes, joined in a ring."""
    return nx.connected_caveman_graph(size // members, members)


def majority(world):
    """The share of the most frequent language."""
    return np.bincount(world.hypotheses).max() / len(world.hypotheses)
