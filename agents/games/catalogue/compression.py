"""Compression and communication in the cultural evolution of linguistic structure."""

import collections
import functools
import itertools
import math

import numpy as np

from learnscape.agents import Game, check_integer, check_number, sample_index

MEANINGS = ("02", "03", "12", "13")
SIGNALS = ("aa", "ab", "ba", "bb")
#: A language has a signal for each meaning.
LANGUAGES = np.array(list(itertools.product(range(len(SIGNALS)), repeat=len(MEANINGS))))
CLASS_NAMES = ("degenerate", "holistic", "mixed", "compositional")
DEGENERATE, HOLISTIC, MIXED, COMPOSITIONAL = range(len(CLASS_NAMES))
#: A floor on posterior probabilities, so that a learner who persists never reaches an irreversible zero.
MIN_PROBABILITY = 1e-200


def classify_language(language):
    if len(set(language)) == 1:
        return DEGENERATE
    if len(set(language)) < len(MEANINGS):
        return MIXED
    # Each letter encodes one feature if meanings that differ in both features differ in both letters.
    return COMPOSITIONAL if language[0] ^ language[3] == 0b11 else HOLISTIC


def compute_code_length(language):
    """Return the bits in a grammar such as S02,03aa.S12,13ab, under its own letter frequencies."""
    meanings_by_signal = collections.defaultdict(list)
    for meaning, signal in zip(MEANINGS, language, strict=True):
        meanings_by_signal[SIGNALS[signal]].append(meaning)
    grammar = ".".join(f"S{','.join(meanings)}{signal}" for signal, meanings in meanings_by_signal.items())
    return -sum(count * math.log2(count / len(grammar)) for count in collections.Counter(grammar).values())


@functools.cache
def describe_languages():
    """Return the class and the code length of each language."""
    return np.array(list(map(classify_language, LANGUAGES))), np.array(list(map(compute_code_length, LANGUAGES)))


class CompressionGame(Game):
    """Bayesian learners with a prior for compressible languages talk, and each generation learns from that talk.

    The published model has two nodes. The scalar fields are the posterior probabilities of the four classes of
    language. The first generation learns from a holistic language.

    Args:
        pragmatic: Whether a speaker tries its signal on a literal listener, and says a random one if that fails.
        turnover: Whether each generation has new learners.
        bottleneck: The number of utterances that a learner hears from the last generation's talk at its node.
        generation_steps: The number of steps in a generation. With two nodes, 10 steps are 20 rounds.
        error: The probability that a speaker says another signal.
        compositional_bits: The code length of a compositional language.

    References:
        Kirby, Tamariz, Cornish and Smith (2015), as simplified in Edinburgh's course Simulating Language.
    """

    state_fields = {
        **dict.fromkeys(CLASS_NAMES, 0.0),
        "posterior": np.zeros(len(LANGUAGES)),
        "utterance_counts": np.zeros(len(MEANINGS) * len(SIGNALS), int),
    }
    pragmatic: bool = True
    turnover: bool = True
    bottleneck: int = 20
    generation_steps: int = 10
    error: float = 0.05
    compositional_bits: float = 55.2

    def __post_init__(self):
        check_integer("bottleneck", self.bottleneck, 0, 100_000)
        check_integer("generation_steps", self.generation_steps, 1, 10**9)
        check_number("error", self.error, 0, 1, strict=True)
        check_number("compositional_bits", self.compositional_bits, 0, 500)
        self.classes, code_lengths = describe_languages()
        weights = 2.0 ** -np.where(self.classes == COMPOSITIONAL, self.compositional_bits, code_lengths)
        self.prior = weights / weights.sum()
        is_correct = LANGUAGES.T[:, None, :] == np.arange(len(SIGNALS))[:, None]
        likelihood = np.where(is_correct, 1 - self.error, self.error / (len(SIGNALS) - 1))
        #: A row for each utterance, which is meaning × 4 + signal.
        self.likelihood = likelihood.reshape(-1, len(LANGUAGES))

    def initialize_agents(self, agents, rng):
        language = LANGUAGES[rng.choice(np.flatnonzero(self.classes == HOLISTIC))]
        utterances = rng.choice(np.arange(len(MEANINGS)) * len(SIGNALS) + language, (len(agents), self.bottleneck))
        for agent, heard in zip(agents, utterances, strict=True):
            log_posterior = np.log(self.prior) + np.log(self.likelihood[heard]).sum(axis=0)
            weights = np.exp(log_posterior - log_posterior.max())
            agent.posterior = weights / weights.sum()
        for language_class, name in enumerate(CLASS_NAMES):
            agents[name] = agents.posterior[:, self.classes == language_class].sum(axis=1)

    def run_interaction(self, speaker, hearer, rng):
        language = LANGUAGES[sample_index(speaker.posterior, rng)]
        meaning = rng.integers(len(MEANINGS))
        signal = language[meaning]
        if rng.random() < self.error:
            signal = (signal + rng.integers(1, len(SIGNALS))) % len(SIGNALS)
        if self.pragmatic and self.guess_meaning(language, signal, rng) != meaning:
            signal = rng.integers(len(SIGNALS))
        success = self.guess_meaning(LANGUAGES[sample_index(hearer.posterior, rng)], signal, rng) == meaning
        utterance = meaning * len(SIGNALS) + signal
        speaker.utterance_counts[utterance] += 1
        hearer.utterance_counts[utterance] += 1
        self.update_posterior(hearer, utterance)
        self.measure_classes(hearer)
        return success

    def update_population(self, agents, graph, step, rng):
        if step % self.generation_steps:
            return
        for agent in agents:
            if self.turnover:
                agent.posterior = self.prior
            if agent.utterance_counts.any():
                for _ in range(self.bottleneck):
                    self.update_posterior(agent, sample_index(agent.utterance_counts, rng))
            agent.utterance_counts = 0
            self.measure_classes(agent)

    def guess_meaning(self, language, signal, rng):
        """Return a literal listener's guess: a meaning that has this signal, or any meaning if none has."""
        has_signal = signal in language
        while True:
            meaning = rng.integers(len(MEANINGS))
            if language[meaning] == signal or not has_signal:
                return meaning

    def update_posterior(self, agent, utterance):
        posterior = agent.posterior
        likelihood = self.likelihood[utterance]
        total = 0.0
        for index in range(len(posterior)):
            total += posterior[index] * likelihood[index]
        scale = 1 / total
        for index in range(len(posterior)):
            posterior[index] = max(posterior[index] * likelihood[index] * scale, MIN_PROBABILITY)

    def measure_classes(self, agent):
        totals = np.zeros(len(CLASS_NAMES))
        for index, probability in enumerate(agent.posterior):
            totals[self.classes[index]] += probability
        agent.degenerate, agent.holistic, agent.mixed, agent.compositional = totals

    def is_converged(self, agents, graph):
        """Return False, because a language can always change."""
        return False
