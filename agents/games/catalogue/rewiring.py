"""The voter model on a graph that changes."""

from learnscape.agents import VoterGame, check_number


class RewiringVoterGame(VoterGame):
    """At a disagreement, the hearer either takes the speaker's opinion or replaces the speaker with a stranger.

    Args:
        opinion_count: The number of opinions, which start at random.
        rewire: The probability that the hearer moves the edge instead of copying.
        homophily: Whether the stranger must agree with the hearer. The edge stays if there is no such stranger.

    References:
        Vazquez, Eguíluz and San Miguel (2008), "Generic absorbing transition in coevolution dynamics".
    """

    rewire: float = 0.5
    homophily: bool = True

    def __post_init__(self):
        super().__post_init__()
        check_number("rewire", self.rewire, 0, 1)

    def update_agent(self, agents, index, graph, rng):
        if graph.get_degree(index) == 0:
            return None
        partner_index = graph.sample_neighbor(index, rng)
        speaker_index = index if graph.speaker_initiates else partner_index
        hearer_index = partner_index if graph.speaker_initiates else index
        if agents[speaker_index].opinion == agents[hearer_index].opinion or rng.random() >= self.rewire:
            return self.run_interaction(agents[speaker_index], agents[hearer_index], rng)
        stranger_index = self.sample_stranger(agents, hearer_index, graph, rng)
        if stranger_index >= 0:
            graph.add_edge(stranger_index, hearer_index, graph.get_weight(speaker_index, hearer_index))
            graph.remove_edge(speaker_index, hearer_index)
        return False

    def sample_stranger(self, agents, hearer_index, graph, rng):
        """Return a random agent that could become a speaker to the hearer, or −1 if there is none."""
        stranger_index = -1
        candidate_count = 0
        for attempt in range(2 * len(agents)):  # rejection sampling, and if that fails, one pass over all agents
            is_pass = attempt >= len(agents)
            index = attempt - len(agents) if is_pass else rng.integers(len(agents))
            agrees = agents[index].opinion == agents[hearer_index].opinion
            if index != hearer_index and (agrees or not self.homophily) and not graph.has_edge(index, hearer_index):
                if not is_pass:
                    return index
                candidate_count += 1
                if rng.integers(candidate_count) == 0:
                    stranger_index = index
        return stranger_index


def create_voter_game(opinion_count=2, rewire=0.0, homophily=True):
    """Return the game that the name "voter" stands for. Without rewiring, it is the faster `VoterGame`."""
    game = RewiringVoterGame(opinion_count, rewire, homophily)
    return game if game.rewire else VoterGame(opinion_count)
