"""Axelrod's model of the dissemination of culture."""

import numpy as np

from learnscape.agents import Game, check_integer


class AxelrodGame(Game):
    """Neighbors interact with probability equal to their similarity, and the hearer copies a differing feature.

    Success is that similarity: the share of features in which they agree.

    Args:
        feature_count: The number of features in a culture.
        trait_count: The number of traits that each feature can have. They start at random.

    References:
        Axelrod (1997), "The dissemination of culture".
    """

    default_initiator = "hearer"
    feature_count: int = 5
    trait_count: int = 10

    def __post_init__(self):
        check_integer("feature_count", self.feature_count, 1, 10_000)
        check_integer("trait_count", self.trait_count, 1, 10**9)

    @property
    def state_fields(self):
        return {"culture": np.zeros(self.feature_count, int)}

    def initialize_agents(self, agents, rng):
        agents.culture = rng.integers(self.trait_count, size=agents.culture.shape)

    def run_interaction(self, speaker, hearer, rng):
        shared_count = 0
        for feature in range(self.feature_count):
            shared_count += speaker.culture[feature] == hearer.culture[feature]
        similarity = shared_count / self.feature_count
        if 0 < similarity < 1 and rng.random() < similarity:
            feature = rng.integers(self.feature_count)
            while speaker.culture[feature] == hearer.culture[feature]:
                feature = rng.integers(self.feature_count)
            hearer.culture[feature] = speaker.culture[feature]
        return similarity

    def compute_measures(self, agents, graph):
        cultures = agents.culture.view(f"V{agents.culture[0].nbytes}")  # one value for each row
        counts = np.unique(cultures, return_counts=True)[1]
        return {"distinct cultures": len(counts), "largest culture": counts.max() / len(agents)}

    def is_converged(self, agents, graph):
        """Return whether the run is frozen: all neighbors share either every feature or none."""
        sources, targets = graph.get_edges()
        shared_counts = (agents.culture[sources] == agents.culture[targets]).sum(axis=1)
        return (shared_counts % self.feature_count == 0).all()
