"""The coevolution of a learning bias and a language."""

import numpy as np

from learnscape.agents import Game, check_integer, check_number, sample_index


class EvolvingPriorsGame(Game):
    """Genes set each learner's prior for language 1, and agents who share their neighbors' language reproduce.

    A step is a generation. Success is the share of interactions in which both agents have the same language. Each
    child has a parent from its node or the neighbors, and learns from one neighbor of the last generation.

    Args:
        maximize: Whether learners take the most probable language (MAP). Otherwise they sample from the posterior.
        bottleneck: The number of utterances that a learner hears.
        error: The probability that an utterance is from the other language.
        gene_count: The number of binary genes, whose mean is the prior. Half of them start at 1.
        mutation: The probability that a gene flips.

    References:
        Thompson, Kirby and Smith (2016), "Culture shapes the evolution of cognition".
    """

    field_labels = {"language": [0, 1]}
    default_initiator = "hearer"
    maximize: bool = True
    bottleneck: int = 2
    error: float = 0.2
    gene_count: int = 100
    mutation: float = 0.001

    def __post_init__(self):
        check_integer("bottleneck", self.bottleneck, 0, 100)
        check_number("error", self.error, 0.001, 0.5)
        check_integer("gene_count", self.gene_count, 1, 100_000)
        check_number("mutation", self.mutation, 0, 1)

    @property
    def state_fields(self):
        genes = np.arange(self.gene_count) % 2 == 1
        return {"language": 0, "prior": genes.mean(), "genes": genes}

    def initialize_agents(self, agents, rng):
        agents.language = rng.integers(2, size=len(agents))

    def run_interaction(self, speaker, hearer, rng):
        return speaker.language == hearer.language

    def update_population(self, agents, graph, step, rng):
        adults = agents.copy()
        fitness = np.zeros(len(adults))
        for adult in adults:
            for index in graph.get_neighbors(adult.node_index):
                fitness[adult.node_index] += adults.language[index] == adult.language
        for child in agents:
            if graph.get_degree(child.node_index) > 0:
                self.inherit_genes(child, adults[self.sample_parent(child.node_index, fitness, graph, rng)], rng)
                self.learn_language(child, adults[graph.sample_neighbor(child.node_index, rng)], rng)

    def sample_parent(self, index, fitness, graph, rng):
        neighbors = graph.get_neighbors(index)
        weights = np.empty(len(neighbors) + 1)
        for position, neighbor in enumerate(neighbors):
            weights[position] = fitness[neighbor]
        weights[-1] = fitness[index]
        position = sample_index(weights, rng) if weights.any() else rng.integers(len(weights))
        return neighbors[position] if position < len(neighbors) else index

    def inherit_genes(self, child, parent, rng):
        one_count = 0
        for gene in range(self.gene_count):
            child.genes[gene] = parent.genes[gene] != (rng.random() < self.mutation)
            one_count += child.genes[gene]
        child.prior = one_count / self.gene_count

    def learn_language(self, child, teacher, rng):
        lead = 0  # the utterances from language 1, less those from language 0
        for _ in range(self.bottleneck):
            lead += 1 if (teacher.language == 1) != (rng.random() < self.error) else -1
        weight = child.prior * ((1 - self.error) / self.error) ** lead
        posterior = weight / (weight + 1 - child.prior)
        if self.maximize and abs(posterior - 0.5) > 1e-9:  # a tie is broken at random
            child.language = int(posterior > 0.5)
        else:
            child.language = int(rng.random() < posterior)

    def is_converged(self, agents, graph):
        """Return False, because mutation and errors never end."""
        return False
