"""The game of docs/interaction.md."""

from learnscape.agents import Game

BOTH = 2


class NamingGame(Game):
    """Agents agree on one of two words. The committed ones always hold A."""

    state_fields = {"word": 1, "committed": False}  # each agent's state, with its initial value
    field_labels = {"word": ["A", "B", "both"]}  # names for the values 0, 1 and 2, whose shares are measured
    minority: float = 0.1  # a parameter, as in a dataclass

    def initialize_agents(self, agents, rng):
        indices = rng.choice(len(agents), round(self.minority * len(agents)), replace=False)
        agents.committed[indices] = True
        agents.word[indices] = 0

    def run_interaction(self, speaker, hearer, rng):
        word = rng.integers(2) if speaker.word == BOTH else speaker.word
        success = hearer.word in (word, BOTH)
        if not hearer.committed:
            hearer.word = word if success else BOTH
        if success and not speaker.committed:
            speaker.word = word
        return success  # from 0 to 1

    def is_converged(self, agents, graph):
        return (agents.word == 0).all()
