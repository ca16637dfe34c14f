"""The naming game with two words and a committed minority."""

from learnscape.agents import Game, check_number

BOTH = 2


class NamingGame(Game):
    """An agent holds word A, word B or both. A hearer adds an unknown word; after a success both keep only that word.

    Args:
        committed_share: The share of agents that always hold A alone. The others then start with B. With no
            committed agents, everyone starts with a random word.
        bias: The probability that an agent with both words says A.

    References:
        Xie et al. (2011), "Social consensus through the influence of committed minorities".
    """

    state_fields = {"word": 1, "committed": False}
    field_labels = {"word": ["A", "B", "both"]}
    committed_share: float = 0.0
    bias: float = 0.5

    def __post_init__(self):
        check_number("committed_share", self.committed_share, 0, 1)
        check_number("bias", self.bias, 0, 1)

    def initialize_agents(self, agents, rng):
        if self.committed_share == 0:
            agents.word = rng.integers(2, size=len(agents))
        committed_indices = rng.choice(len(agents), round(self.committed_share * len(agents)), replace=False)
        agents.committed[committed_indices] = True
        agents.word[committed_indices] = 0

    def run_interaction(self, speaker, hearer, rng):
        word = speaker.word if speaker.word != BOTH else int(rng.random() >= self.bias)
        success = hearer.word == word or hearer.word == BOTH
        if not hearer.committed:
            hearer.word = word if success else BOTH
        if success and not speaker.committed:
            speaker.word = word
        return success

    def is_converged(self, agents, graph):
        return agents.word[0] != BOTH and (agents.word == agents.word[0]).all()
