import numpy as np
import pytest

from learnscape.agents import Formula
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.noise import NoiseModel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_aliased_sinusoid_has_infinite_description_length():
    days = np.arange(70.0) % 7
    dataset = ScaledDataset(
        ("day",), days[None], np.cos(141 * days**2), np.ones(70), NoiseModel(target_scale=1.0, min_std=1e-3)
    )
    assert dataset.score_formula(Formula.parse("cos(141*day**2)")).description_length == np.inf
    assert dataset.score_formula(Formula.parse("cos(0.9*day)")).description_length < np.inf
