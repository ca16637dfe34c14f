import pandas as pd
import pytest

from learnscape.analysis import fit_parameters
from learnscape.viz import fit_overview


def test_overview_shows_the_profile_and_the_observed_beside_the_fitted_transitions():
    chains = pd.DataFrame({"chain": 1, "generation": range(41), "state": [0, 0, 0, 0, 0, 0, 1, 1] * 5 + [0]})
    fit = fit_parameters("two-languages", chains, bounds={"prior": (0.01, 0.99)})
    profile_ax, transitions_ax = fit_overview(fit).axes
    values, deviances = profile_ax.lines[0].get_data()
    plausible_values = values[deviances <= profile_ax.lines[-1].get_ydata()[0]]
    assert plausible_values[[0, -1]] == pytest.approx(fit.table.loc["prior", ["low", "high"]].to_numpy(), abs=0.01)
    observed_line, fitted_line = transitions_ax.lines
    assert observed_line.get_xdata() == pytest.approx([5 / 6, 1 / 6, 0.5, 0.5])
    assert fitted_line.get_xdata().tolist() == fit.transitions["fitted"].tolist()
