"""Iterated learning as a Mesa user would write it, which is the baseline for every ratio against Mesa.

There is one object for each agent, draws use numpy's `rng.choice`, and a `DataCollector` collects every step.
`TunedLearner` draws with `random.choices` instead. None of the work goes through learnscape, whose tasks only supply
their parameters.
"""

import mesa
import networkx as nx
import numpy as np

from learnscape.agents.catalogue import resolve_task
from learnscape.agents.tasks.curves import X_GRID
from learnscape.agents.tasks.function_learning import GAUSSIAN_PROCESSES


class BaseLearner(mesa.Agent):
    """An agent of `model` that starts with `hypothesis`, and is updated synchronously."""

    def __init__(self, model, hypothesis):
        super().__init__(model)
        self.hypothesis, self.neighbors = hypothesis, [self]

    def step(self):
        teacher = self.neighbors[self.rng.choice(len(self.neighbors))]
        self.next_hypothesis = self.learn(teacher.speak(self.model.bottleneck))

    def advance(self):
        self.hypothesis = self.next_hypothesis


class FiniteLearner(BaseLearner):
    def speak(self, n):
        """Sample `n` utterances."""
        likelihood = self.model.task.likelihood
        return self.rng.choice(likelihood.shape[1], size=n, p=likelihood[self.hypothesis])

    def learn(self, utterances):
        """Sample from the posterior after `utterances`."""
        task = self.model.task
        posterior = task.prior * task.likelihood[:, utterances].prod(axis=1)
        return self.rng.choice(len(posterior), p=posterior / posterior.sum())


class TunedLearner(BaseLearner):
    def step(self):
        model = self.model
        teacher = self.random.choice(self.neighbors)
        utterances = self.random.choices(
            model.utterances, cum_weights=model.get_likelihood_parameters[teacher.hypothesis], k=model.bottleneck
        )
        posterior = model.task.prior * model.task.likelihood[:, utterances].prod(axis=1)
        self.next_hypothesis = self.random.choices(range(len(posterior)), posterior.tolist())[0]


class ProportionLearner(BaseLearner):
    def speak(self, n):
        """Sample `n` variants."""
        return self.rng.choice(2, size=n, p=[self.hypothesis, 1 - self.hypothesis])

    def learn(self, utterances):
        """Sample from the Beta posterior after `utterances`."""
        return self.rng.beta(*(self.model.task.alpha + np.bincount(utterances, minlength=2)))


class GaussianLearner(BaseLearner):
    def speak(self, n):
        """Sample `n` noisy measurements."""
        task = self.model.task
        return self.rng.normal(task.design @ np.atleast_1d(self.hypothesis), task.noise, (n, len(task.design)))

    def learn(self, utterances):
        """Sample from the Gaussian posterior after `utterances`."""
        offset, gain, cholesky_factor = self.model.coefficients
        return offset + gain @ utterances.mean(axis=0) + cholesky_factor @ self.rng.standard_normal(len(offset))


class FunctionLearner(BaseLearner):
    def speak(self, n):
        """Sample `n` / 2 noisy pairs, and repeat each."""
        grid_indices = self.rng.choice(len(X_GRID), n // 2, replace=False)
        return np.tile(
            np.column_stack([grid_indices, self.rng.normal(self.hypothesis[grid_indices], self.model.task.noise)]),
            (2, 1),
        )

    def learn(self, utterances):
        """Sample a family and a function from the posterior after `utterances`."""
        task = self.model.task
        (means, scaled_bases, _, covariances) = GAUSSIAN_PROCESSES
        pairs = self.rng.choice(np.unique(utterances, axis=0), task.memory, replace=False)
        x = pairs[:, 0].astype(int)
        y = pairs[:, 1]
        gram_matrices = covariances[:, x][:, :, x] + task.noise**2 * np.eye(len(x))
        residuals = y - means[:, x]
        squared_distances = (residuals * np.linalg.solve(gram_matrices, residuals[..., None])[..., 0]).sum(axis=1)
        weights = task.prior * np.exp(-squared_distances / 2) / np.sqrt(np.linalg.det(gram_matrices))
        family = self.rng.choice(len(weights), p=weights / weights.sum())
        curve = means[family] + self.rng.standard_normal(scaled_bases.shape[1]) @ scaled_bases[family]
        return (
            curve
            + np.linalg.solve(gram_matrices[family], self.rng.normal(y - curve[x], task.noise)) @ covariances[family, x]
        )


def compute_shares(model):
    """Return the shares of the first 16 hypotheses."""
    hypotheses = [agent.hypothesis for agent in model.agents]
    return np.bincount(hypotheses, minlength=len(model.task.prior))[:16] / len(hypotheses)


def compute_moments(model):
    """Return the mean and the standard deviation of the hypotheses."""
    hypotheses = np.array([np.atleast_1d(agent.hypothesis)[: len(X_GRID)] for agent in model.agents])
    return hypotheses.mean(axis=0), hypotheses.std(axis=0)


class IdiomaticModel(mesa.Model):
    """Synchronous samplers with one teacher.

    Args:
        task: A task or its name.
        size: The number of agents.
        degree: The degree of a small world, or 0 for independent chains.
        bottleneck: The number of utterances that a learner receives.
        tuned: Whether to use `TunedLearner`.
        rng: The seed.
    """

    def __init__(self, task="two-languages", size=1000, degree=8, bottleneck=5, tuned=False, rng=None):
        super().__init__(rng=rng)
        self.task = resolve_task(task)
        self.bottleneck = bottleneck
        is_finite = hasattr(self.task, "likelihood")
        if is_finite:
            learner_class = TunedLearner if tuned else FiniteLearner
            self.get_likelihood_parameters = self.task.likelihood.cumsum(axis=1).tolist() if tuned else None
            self.utterances = range(self.task.likelihood.shape[1])
        elif hasattr(self.task, "design"):
            from learnscape.agents.rules import Rule

            learner_class = GaussianLearner
            self.coefficients = self.task.compute_update_coefficients(bottleneck, Rule())
        else:
            learner_class = ProportionLearner if hasattr(self.task, "alpha") else FunctionLearner
        agents = [learner_class(self, hypothesis) for hypothesis in self.task.draw(size, self.rng)]
        if degree:
            for node, neighbor_nodes in nx.watts_strogatz_graph(size, degree, 0.1, seed=self.random).adjacency():
                agents[node].neighbors = [agents[neighbor] for neighbor in neighbor_nodes]
        self.datacollector = mesa.DataCollector(
            {"shares": compute_shares} if is_finite else {"moments": compute_moments}
        )
        self.datacollector.collect(self)

    def step(self):
        self.agents.do("step")
        self.agents.do("advance")
        self.datacollector.collect(self)
