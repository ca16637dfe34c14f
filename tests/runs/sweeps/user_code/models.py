"""A user's file, with each type of code that a sweep accepts."""

import networkx as nx
import numpy as np
from weights import get_threshold, halve

from learnscape.agents import FiniteTask, Game, Learner


def coin(error=0.2):
    return FiniteTask([0.5, 0.5], [[1 - error, error], [error, 1 - error]])


class Stubborn(Learner):
    strength = 0.5

    def learn(self, utterances):
        return self.hypothesis if self.rng.random() < get_threshold(self.strength) else super().learn(utterances)


def sparse_graph(size, rng, density=0.3):
    return nx.compose(nx.cycle_graph(size), nx.gnp_random_graph(size, density, seed=rng))


def stubborn_share(world):
    return np.mean([isinstance(agent, Stubborn) and agent.hypothesis == 0 for agent in world.agents])


class Averaging(Game):
    state_fields = {"opinion": 0.0}
    rate: float = 0.5

    def run_interaction(self, speaker, hearer, rng):
        hearer.opinion += halve(self.rate) * (speaker.opinion - hearer.opinion) + rng.normal()


def opinion_range(world):
    return np.ptp(world.agent_array.opinion)


def soft_sign(x):
    return halve(x) / (1 + abs(x))
