"""The Lewis signalling game with reinforcement learning."""

import numpy as np

from learnscape.agents import Game, check_integer, check_number, sample_index


class SignallingGame(Game):
    """The speaker sees a random state and sends a signal, and the hearer guesses the state.

    Each chooses in proportion to its weights. After a correct guess, both add a reward to the weight that they used.

    Args:
        state_count: The number of states, which are equally likely.
        signal_count: The number of signals.
        reward: What a success adds to a weight. Weights start at 1.
        target_success: A run has converged when the expected success between neighbors reaches this.

    References:
        Skyrms (2010), "Signals: Evolution, Learning, and Information".
    """

    state_count: int = 2
    signal_count: int = 2
    reward: float = 1.0
    target_success: float = 0.95

    def __post_init__(self):
        check_integer("state_count", self.state_count, 1, 1000)
        check_integer("signal_count", self.signal_count, 1, 1000)
        check_number("reward", self.reward, 0, 10**9)
        check_number("target_success", self.target_success, 0, 1)

    @property
    def state_fields(self):
        return {
            "signal_weights": np.ones((self.state_count, self.signal_count)),
            "guess_weights": np.ones((self.signal_count, self.state_count)),
        }

    def run_interaction(self, speaker, hearer, rng):
        state = rng.integers(self.state_count)
        signal = sample_index(speaker.signal_weights[state], rng)
        success = sample_index(hearer.guess_weights[signal], rng) == state
        if success:
            speaker.signal_weights[state, signal] += self.reward
            hearer.guess_weights[signal, state] += self.reward
        return success

    def is_converged(self, agents, graph):
        sending = agents.signal_weights / agents.signal_weights.sum(axis=2, keepdims=True)
        guessing = agents.guess_weights / agents.guess_weights.sum(axis=2, keepdims=True)
        edge_weights = graph.to_matrix()
        hearers_guessing = edge_weights @ guessing.transpose(0, 2, 1).reshape(len(agents), -1)
        success_sum = np.vdot(sending, hearers_guessing) / self.state_count
        return success_sum >= self.target_success * edge_weights.sum()
