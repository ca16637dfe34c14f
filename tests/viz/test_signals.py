import numpy as np
import pytest
from signals import simulate_word_chains

from learnscape.agents import InputError
from learnscape.analysis import measure_chains
from learnscape.viz import plot_signal_measure, signal_overview


def test_plot_shows_each_chain_their_mean_and_the_attractor():
    result = measure_chains(simulate_word_chains(8, 1), signal="word", item="item")
    lines = plot_signal_measure(result, "distinct_count").lines
    np.testing.assert_array_equal(lines[0].get_ydata(), result.measures.query("chain == 0")["distinct_count"])
    np.testing.assert_allclose(lines[8].get_ydata(), result.means["distinct_count"])
    attractor = result.attractors.set_index("measure").loc["distinct_count"]
    assert list(lines[9].get_ydata()) == [attractor["low"], attractor["high"]]
    assert len(signal_overview(result).axes) == 3
    with pytest.raises(InputError, match='Unknown measure "mantel_r"'):
        plot_signal_measure(result, "mantel_r")
