"""Iterated learning in numpy: all nodes at once, with no Python loop over them.

`VectorizedModel` has the usual layout, with a row for each node. `TunedVectorizedModel` has a column for each, so that
numpy's inner loops run over the nodes, and is the fastest that we could write. Both sample real utterances.
"""

import numpy as np


class VectorizedModel:
    """Synchronous samplers with one teacher, which collect the share of each hypothesis at every step.

    Args:
        task: A finite task, which supplies only its prior and its likelihood.
        adjacency: A CSR matrix whose row v has the teachers of node v.
        bottleneck: The number of utterances that a learner receives.
        seed: The seed.
    """

    def __init__(self, task, adjacency, bottleneck, seed):
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self.prior = task.prior
        self.likelihood = task.likelihood
        self.likelihood_by_utterance = task.likelihood.T.copy()
        self.cumulative_emissions = task.likelihood.cumsum(axis=1)[:, :-1].copy()
        self.thresholds_by_utterance = self.cumulative_emissions.T.copy()
        self.row_starts = adjacency.indptr[:-1].astype(np.intp)
        self.neighbors = adjacency.indices.astype(np.intp)
        self.degrees = np.diff(adjacency.indptr)
        self.bottleneck = bottleneck
        self.hypotheses = self.rng.choice(len(task.prior), len(self.degrees), p=task.prior)
        self.shares = []

    def run(self, step_count):
        """Run `step_count` generations."""
        node_count = len(self.degrees)
        for _ in range(step_count):
            edges = self.row_starts + (self.rng.random(node_count) * self.degrees).astype(np.intp)
            self.hypotheses = self.sample_hypotheses(self.hypotheses.take(self.neighbors.take(edges)))
            self.shares.append(np.bincount(self.hypotheses, minlength=len(self.prior)) / node_count)

    def sample_hypotheses(self, teacher_hypotheses):
        """Sample utterances from each of `teacher_hypotheses`, and then a hypothesis from their posterior."""
        node_count = len(teacher_hypotheses)
        thresholds = self.cumulative_emissions[teacher_hypotheses]
        utterances = (self.rng.random((node_count, self.bottleneck, 1)) >= thresholds[:, None]).sum(axis=2)
        cumulative_weights = (self.prior * self.likelihood_by_utterance[utterances].prod(axis=1)).cumsum(axis=1)
        return (self.rng.random((node_count, 1)) * cumulative_weights[:, -1:] >= cumulative_weights[:, :-1]).sum(axis=1)


class TunedVectorizedModel(VectorizedModel):
    """The same model with the nodes on the last axis, for at most 256 hypotheses and utterances."""

    def sample_hypotheses(self, teacher_hypotheses):
        """Sample utterances from each of `teacher_hypotheses`, and then a hypothesis from their posterior."""
        uniforms = self.rng.random((self.bottleneck + 1, len(teacher_hypotheses)))
        thresholds = self.thresholds_by_utterance.take(teacher_hypotheses, axis=1)
        utterances = (uniforms[1:] >= thresholds[:, None]).sum(axis=0, dtype=np.uint8)
        weights = self.prior[:, None] * self.likelihood.take(utterances[0], axis=1)
        for utterance in utterances[1:]:
            weights *= self.likelihood.take(utterance, axis=1)
        for hypothesis in range(1, len(weights)):  # `cumsum` is slower along the first axis
            weights[hypothesis] += weights[hypothesis - 1]
        return (uniforms[0] * weights[-1] >= weights[:-1]).sum(axis=0, dtype=np.uint8)
