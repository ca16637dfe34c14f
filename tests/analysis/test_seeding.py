import numpy as np
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.analysis.seeding import create_rng


def test_generator_is_returned_without_being_advanced():
    rng = np.random.default_rng(1)
    assert create_rng(rng) is rng
    assert rng.random() == create_rng(1).random()


def test_negative_seed_is_rejected():
    with pytest.raises(InputError, match="seed must be at least 0"):
        create_rng(-1)
