"""Two published models that are not in the catalogue, written with only what docs/interaction.md describes."""

import numpy as np

from learnscape.agents import Game


class BoundedConfidence(Game):
    """Agents whose opinions are close move closer. About 1 / (2 × threshold) clusters remain (Deffuant et al. 2000)."""

    state_fields = {"opinion": 0.0}
    threshold: float = 0.2
    rate: float = 0.5

    def initialize_agents(self, agents, rng):
        agents.opinion = rng.random(len(agents))

    def run_interaction(self, speaker, hearer, rng):
        difference = speaker.opinion - hearer.opinion
        if abs(difference) >= self.threshold:
            return False
        hearer.opinion += self.rate * difference
        speaker.opinion -= self.rate * difference
        return True

    def compute_measures(self, agents, graph):
        gaps = np.flatnonzero(np.diff(np.sort(agents.opinion)) > self.threshold / 2)
        cluster_sizes = np.diff([0, *(gaps + 1), len(agents)])
        return {"large clusters": (cluster_sizes > 0.1 * len(agents)).sum()}


class SpatialDilemma(Game):
    """Each agent plays its neighbors and itself, and all then imitate the best nearby (Nowak and May 1992).

    On a lattice with eight neighbors and a temptation from 1.8 to 2, the share of cooperators settles near 0.318.
    """

    state_fields = {"cooperates": True}
    temptation: float = 1.85

    def initialize_agents(self, agents, rng):
        agents.cooperates = rng.random(len(agents)) < 0.9

    def update_agent(self, agents, index, graph, rng):
        pass

    def update_population(self, agents, graph, step, rng):
        previous = agents.copy()
        payoffs = np.zeros(len(agents))
        for index, agent in enumerate(previous):
            cooperator_count = previous.cooperates[graph.get_neighbors(index)].sum() + agent.cooperates
            payoffs[index] = cooperator_count * (1 if agent.cooperates else self.temptation)
        for index in range(len(agents)):
            best_index = index
            for neighbor in graph.get_neighbors(index):
                if payoffs[neighbor] > payoffs[best_index]:
                    best_index = neighbor
            agents[index] = previous[best_index]
