"""Conformist transmission."""

from learnscape.agents import Game, check_number

MODEL_COUNT = 3


class ConformityGame(Game):
    """A learner observes three neighbors, sampled with replacement, and adopts a variant that one of them has.

    Args:
        strength: D. A majority of two is adopted with probability 2/3 + D/3, so 0 is unbiased copying, and a negative
            value is anti-conformity.
        initial_share: The share of agents that start with variant B.

    References:
        Boyd and Richerson (1985), "Culture and the Evolutionary Process".
    """

    state_fields = {"variant": 0}
    field_labels = {"variant": ["A", "B"]}
    default_initiator = "hearer"
    strength: float = 0.2
    initial_share: float = 0.5

    def __post_init__(self):
        check_number("strength", self.strength, -2, 1)
        check_number("initial_share", self.initial_share, 0, 1)
        majority_probability = (2 + self.strength) / 3
        #: The probability of adopting B, by the number of models that have it.
        self.adoption_probabilities = [0.0, 1 - majority_probability, majority_probability, 1.0]

    def initialize_agents(self, agents, rng):
        agents.variant[rng.choice(len(agents), round(self.initial_share * len(agents)), replace=False)] = 1

    def update_agent(self, agents, index, graph, rng):
        if graph.get_degree(index) > 0:
            count = 0
            for _ in range(MODEL_COUNT):
                count += agents[graph.sample_neighbor(index, rng)].variant
            agents[index].variant = int(rng.random() < self.adoption_probabilities[count])
