import numpy as np
import pytest

from learnscape.runs.reproductions.interaction import integrate_mean_field


def test_mean_field_limit_has_the_reference_shares_and_tipping_point():
    shares = integrate_mean_field(np.array([0.05, 0.08, 0.09, 0.097, 0.099]))
    assert shares[:3] == pytest.approx([0.886, 0.790, 0.741], abs=0.0006)
    assert shares[3] > 0.5 > 1e-6 > shares[4]
