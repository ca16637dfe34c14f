"""A compiled `rng` gives numpy's draws."""

import numpy as np
import pytest

from learnscape.agents import Game, GameError, sample_index
from learnscape.worlds import InteractionWorld

PROBABILITIES = np.array([0.1, 0.0, 0.45, 0.25, 0.2])


class IntegerDraws(Game):
    state_fields = {"draws": np.zeros(16, int)}

    def run_interaction(self, speaker, hearer, rng):
        draws = hearer.draws
        draws[0] = rng.integers(3)
        draws[1] = rng.integers(-5, 5)
        draws[2] = rng.integers(1)
        draws[3] = rng.integers(2**40) + rng.integers(2**32) + rng.integers(3_000_000_000)
        draws[4] = rng.integers(1, 6, endpoint=True)
        draws[5:8] = rng.integers(10, size=3)
        draws[8] = rng.binomial(10, 0.3) + 100 * rng.binomial(1000, 0.7) + rng.poisson(3.0)
        draws[9] = sample_index(PROBABILITIES, rng)
        draws[11:] = rng.multinomial(500, PROBABILITIES)
        rng.shuffle(draws)
        draws[:3] += rng.permutation(3) + rng.binomial(4, 0.5, size=3)


class ChoiceDraws(Game):
    state_fields = {"draws": np.zeros(17, int), "large_sample": np.zeros(300, int)}

    def run_interaction(self, speaker, hearer, rng):
        draws = hearer.draws
        draws[0] = rng.choice(7)
        draws[1] = rng.choice(5, p=PROBABILITIES)
        draws[2] = rng.choice([10, 20, 30], p=[0.2, 0.3, 0.5])
        draws[3] = rng.choice(speaker.draws)
        draws[4:8] = rng.choice(6, 4, replace=False)
        draws[8:11] = rng.choice(5, size=3, p=PROBABILITIES)
        draws[11:15] = rng.choice(5, size=4, replace=False, p=PROBABILITIES)
        draws[15:] = rng.choice(speaker.draws, 2)
        hearer.large_sample = rng.choice(10_001, 300, replace=False)


class FloatDraws(Game):
    state_fields = {"draws": np.zeros(8)}

    def run_interaction(self, speaker, hearer, rng):
        hearer.draws[:3] = rng.dirichlet([0.5, 2.0, 7.0])
        hearer.draws[3:6] = rng.dirichlet(np.array([0.01, 0.05, 0.02]))
        hearer.draws[6] = rng.normal(1.0, 2.0)
        hearer.draws[7] = rng.uniform(-1.0, 1.0) + rng.beta(2.0, 3.0)


@pytest.mark.parametrize("game", [IntegerDraws, ChoiceDraws, FloatDraws])
def test_compiled_draws_equal_those_of_numpy(game):
    compiled, plain = (InteractionWorld(game, size=50, compiled=flag, seed=1).run(10) for flag in (True, False))
    for name in game.state_fields:
        assert np.asarray(compiled.agent_array[name]) == pytest.approx(np.asarray(plain.agent_array[name]), rel=1e-15)
    assert len(np.unique(compiled.agent_array.draws)) > 5


class InvalidDraw(Game):
    state_fields = {"value": 0}
    case: int = 0

    def run_interaction(self, speaker, hearer, rng):
        if self.case == 0:
            rng.integers(0)
        elif self.case == 1:
            rng.choice(2, p=[0.5, 0.6])
        elif self.case == 2:
            rng.choice(3, p=[0.5, 0.5])
        elif self.case == 3:
            rng.choice(2, 3, replace=False)
        elif self.case == 4:
            rng.multinomial(3, [0.8, 0.8, 0.1])
        elif self.case == 5:
            rng.dirichlet([1.0, -1.0])
        elif self.case == 6:
            rng.binomial(3, 1.5)
        elif self.case == 7:
            sample_index([0.0, 0.0], rng)
        elif self.case == 8:
            rng.normal(0, -1.0)
        elif self.case == 9:
            rng.poisson(-1.0)
        else:
            sample_index([2.0, -1.0], rng)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("case", range(11))
def test_invalid_distribution_is_an_error_at_its_line(case, compiled):
    with pytest.raises(GameError, match=r"test_generator.py, line \d+: .*\n    (rng\.|sample_index)"):
        InteractionWorld(InvalidDraw(case), size=2, compiled=compiled).run(1)
