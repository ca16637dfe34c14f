import numpy as np
import pytest

from learnscape.agents._base.uniforms import MIN_COMPILED_COUNT, sample_uniforms


@pytest.mark.parametrize("bit_generator_class", [np.random.SFC64, np.random.PCG64])
def test_stream_and_final_state_equal_numpys(bit_generator_class):
    rng, reference_rng = (np.random.Generator(bit_generator_class(7)) for _ in range(2))
    for count in (0, 3, MIN_COMPILED_COUNT, 10_001):
        np.testing.assert_array_equal(sample_uniforms(rng, count), reference_rng.random(count))
        assert rng.integers(9, dtype=np.int32) == reference_rng.integers(9, dtype=np.int32)  # buffers half a word
    np.testing.assert_equal(rng.bit_generator.state, reference_rng.bit_generator.state)
