import pandas as pd

from learnscape.analysis import estimate_prior
from learnscape.viz.priors import plot_estimate, prior_overview
from learnscape.worlds import TransmissionWorld


def test_overview_labels_numeric_axes_with_the_column_name():
    history = TransmissionWorld("magnitudes", size=20, start="rarest", record=True, seed=1).run(10).history()
    history = history.rename(columns={"state": "slope"}).assign(condition="x")
    chains_ax, estimate_ax = prior_overview(estimate_prior(history, state="slope", numeric=True)).axes
    assert chains_ax.get_ylabel() == "slope"
    assert estimate_ax.get_xlabel() == "slope"


def test_overview_has_a_row_for_unobserved_states():
    history = pd.DataFrame({"chain": 0, "generation": range(7), "state": list("aabaaba")})
    _, estimate_ax = prior_overview(estimate_prior(history)).axes
    assert [label.get_text() for label in estimate_ax.get_yticklabels()] == ["a", "b", "unobserved"]


def test_estimate_shows_the_interval_of_each_rule():
    history = TransmissionWorld("two-languages", size=200, rule="map", record=True, seed=1).run(5).history()
    estimate = estimate_prior(history, task="two-languages", seed=1)
    lines = {collection.get_label(): collection for collection in plot_estimate(estimate).collections}
    for rule, label in {"sample": "under sampling (rejected)", "map": "under MAP"}.items():
        limits = [segment[:, 0].tolist() for segment in lines[label].get_segments()]
        assert limits == estimate.table[[f"{rule}_low", f"{rule}_high"]].to_numpy().tolist()
