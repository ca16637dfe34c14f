import numpy as np
import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.analysis import ContextRegressor
from learnscape.viz.contexts import context_overview, plot_context_law, plot_contexts


@pytest.mark.parametrize(
    "column",
    [
        np.arange(60.0),
        pd.date_range("2020", periods=60),
        np.repeat(["$p", "q"], 30),
        pd.timedelta_range(0, periods=60, freq="20min"),
    ],
)
def test_overview_has_a_point_per_row_and_a_stripe_per_formula_that_is_opaque_in_its_context(column):
    X = pd.DataFrame({"_$x": column, "z": np.arange(60) % 7})
    y = np.where(X.index < 30, X.z, 50 - X.z**2)
    model = ContextRegressor(random_state=1).fit(X, y)
    overview = context_overview(model, X, y)
    overview.draw_without_rendering()
    scatter_ax, *law_axes, domains_ax = overview.axes
    assert [len(line.get_xdata()) for line in scatter_ax.lines if line.get_marker() == "o"] == [30, 30]
    for context_index, law in zip(model.context_of(X)[[0, -1]], [lambda z: z, lambda z: 50 - z**2], strict=True):
        ax = law_axes[context_index]
        points, curve = ax.lines
        assert len(points.get_xdata()) == 30
        assert curve.get_ydata() == pytest.approx(law(curve.get_xdata()))
        assert len(ax.collections) == 1  # the band
    assert len(domains_ax.collections) == sum(len(context.models) for context in model.contexts_)
    first_stripe_opacities = domains_ax.collections[0].get_array()[0, :, 3]
    assert first_stripe_opacities.tolist() == [1] * 30 + [0] * 30
    assert len(domains_ax.patches) == 2


def test_model_saved_without_rows_plots_the_given_data_and_never_its_synthetic_rows(tmp_path):
    X = pd.DataFrame({"x": np.arange(60.0)})
    y = np.where(X.x < 30, 1.0, 5.0)
    ContextRegressor(random_state=1).fit(X, y).save(tmp_path / "model.json")
    model = ContextRegressor.load(tmp_path / "model.json")
    with pytest.raises(InputError, match="Give X and y"):
        plot_contexts(model)
    assert plot_contexts(model, X, y).get_title() == "60 rows, by context"
    model.partial_fit(X[:10], y[:10]).save(tmp_path / "model.json", include_rows=True)
    assert plot_contexts(ContextRegressor.load(tmp_path / "model.json")).get_title() == "10 rows, by context"


def test_constant_model_is_plotted_against_the_values_of_a_column():
    X = pd.DataFrame({"x": np.arange(20.0)})
    y = np.full(20, 3.0)
    ax = plot_contexts(ContextRegressor(random_state=1).fit(X, y), X, y)
    assert sorted(ax.lines[0].get_xdata()) == list(X.x)


def test_law_of_two_inputs_is_drawn_against_the_stronger_with_a_band_around_90_percent_of_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (1000, 2)), columns=["weak", "strong"])
    model = ContextRegressor(random_state=1).fit(X, rng.normal(X.weak + 5 * X.strong, 0.1))
    ax = plot_context_law(model, 0)
    assert ax.get_xlabel() == "strong"
    is_in_band = ax.collections[0].get_paths()[0].contains_points(ax.lines[0].get_xydata())
    assert is_in_band.mean() == pytest.approx(0.9, abs=3 * np.sqrt(0.9 * 0.1 / 1000))
    with pytest.raises(InputError, match="context_index must be at most 0"):
        plot_context_law(model, 1)
