"""The Moran process on a graph."""

from learnscape.agents import Game, check_integer, check_number


class MoranGame(Game):
    """In each update a parent is sampled in proportion to fitness, and its offspring replaces one of its neighbors.

    Args:
        fitness: The fitness of a mutant, relative to a resident.
        mutant_count: The number of mutants at the start, at random nodes.

    References:
        Lieberman, Hauert and Nowak (2005), "Evolutionary dynamics on graphs".
    """

    state_fields = {"mutant": False}
    fitness: float = 1.1
    mutant_count: int = 1

    def __post_init__(self):
        check_number("fitness", self.fitness, 0.001, 1000)

    def initialize_agents(self, agents, rng):
        mutant_count = check_integer("mutant_count", self.mutant_count, 0, len(agents))
        agents.mutant[rng.choice(len(agents), mutant_count, replace=False)] = True

    def update_agent(self, agents, index, graph, rng):
        parent = self.sample_parent(agents, rng)  # selection, and not the schedule, decides who reproduces
        if graph.get_degree(parent.node_index) > 0:
            agents[graph.sample_neighbor(parent.node_index, rng)] = parent

    def sample_parent(self, agents, rng):
        """Sample by rejection, which takes no pass over the population."""
        max_fitness = max(self.fitness, 1.0)
        while True:
            candidate = agents[rng.integers(len(agents))]
            if rng.random() * max_fitness < (self.fitness if candidate.mutant else 1.0):
                return candidate
