"""The voter model."""

from learnscape.agents import Game, check_integer


class VoterGame(Game):
    """The hearer takes the speaker's opinion. Success is agreement beforehand.

    Args:
        opinion_count: The number of opinions, which start at random.
    """

    state_fields = {"opinion": 0}
    opinion_count: int = 2

    def __post_init__(self):
        self.field_labels = {"opinion": range(check_integer("opinion_count", self.opinion_count, 2, 1000))}

    def initialize_agents(self, agents, rng):
        agents.opinion = rng.integers(self.opinion_count, size=len(agents))

    def run_interaction(self, speaker, hearer, rng):
        agreed = speaker.opinion == hearer.opinion
        hearer.opinion = speaker.opinion
        return agreed

    def is_converged(self, agents, graph):
        """Return whether all neighbors agree, which is consensus unless the graph is disconnected."""
        sources, targets = graph.get_edges()
        return (agents.opinion[sources] == agents.opinion[targets]).all()
