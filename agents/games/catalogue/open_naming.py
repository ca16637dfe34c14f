"""The minimal naming game with an open vocabulary."""

import numpy as np

from learnscape.agents import Game, check_integer


class OpenNamingGame(Game):
    """A speaker says a word from its inventory, or invents one if that is empty.

    A hearer adds an unknown word. After a success, both keep only that word.

    Args:
        capacity: The size of an inventory. A full one is an error. On a complete graph of N nodes the largest
            inventory has about 1.5 √N words.

    References:
        Baronchelli et al. (2006), "Sharp transition towards shared vocabularies in multi-agent systems".
    """

    capacity: int = 128

    def __post_init__(self):
        check_integer("capacity", self.capacity, 1, 100_000)

    @property
    def state_fields(self):
        return {"word_count": 0, "words": np.zeros(self.capacity, int)}

    def run_interaction(self, speaker, hearer, rng):
        if speaker.word_count == 0:
            self.add_word(speaker, speaker.node_index)  # an agent invents at most once, so its index is a new word
        word = speaker.words[rng.integers(speaker.word_count)]
        for index in range(hearer.word_count):
            if hearer.words[index] == word:
                speaker.words[0] = hearer.words[0] = word
                speaker.word_count = hearer.word_count = 1
                return True
        self.add_word(hearer, word)
        return False

    def add_word(self, agent, word):
        if agent.word_count == self.capacity:
            raise OverflowError("an inventory is full. Increase the game's capacity.")
        agent.words[agent.word_count] = word
        agent.word_count += 1

    def compute_measures(self, agents, graph):
        max_count = agents.word_count.max()
        is_held = np.arange(max_count) < agents.word_count[:, None]
        return {"distinct words": len(np.unique(agents.words[:, :max_count][is_held]))}

    def is_converged(self, agents, graph):
        return (agents.word_count == 1).all() and (agents.words[:, 0] == agents.words[0, 0]).all()
