import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.utils.estimator_checks import check_estimator

from learnscape.agents import Formula
from learnscape.agents._base.errors import InputError
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.regressor import ContextInputWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOW_EFFORT = {"random_state": 1, "effort": 0.1}


def compute_piecewise_target(X):
    return np.where(X.a > 1.6, X.b * X.c, 2 * np.sin(2 * X.b) - X.a)


@pytest.fixture(scope="module")
def piecewise_model(sample_inputs, add_noise):
    X = sample_inputs()
    return ContextRegressor(random_state=1).fit(X, add_noise(compute_piecewise_target(X)))


@pytest.mark.parametrize(
    ("assign_regimes", "regime_count"),
    [
        (lambda X: np.where(X.a > 1.6, 1, 0), 2),
        (lambda X: np.where(X.a < 1.4, 0, np.where(X.b > 1.8, 2, 1)), 3),
        (lambda X: np.where(X.a + 2 * X.b > 5, 1, 0), 2),
        (lambda X: np.where(X.a.between(1.3, 2.1), 1, 0), 2),
        (lambda X: X.group.map({"p": 0, "q": 1, "r": 0, "s": 2}), 3),
        (lambda X: np.where(X.day > "2021-03-14", 1, 0), 2),
    ],
    ids=["threshold", "nested", "oblique", "recurring", "category", "date"],
)
def test_fit_finds_the_regimes_and_the_printed_model_reproduces_predictions(
    sample_inputs, add_noise, assign_regimes, regime_count
):
    def sample_rows(seed):
        rng = np.random.default_rng(seed + 10)
        days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(800, size=1000), "D")
        X = sample_inputs(1000, seed=seed).assign(group=rng.choice(list("pqrs"), 1000), day=days)
        return X, np.choose(assign_regimes(X), [X.b * X.c, 2 * np.sin(2 * X.b), X.c**2 - 6])

    X_train, y_train = sample_rows(seed=0)
    X_test, y_test = sample_rows(seed=1)
    model = ContextRegressor(random_state=1).fit(X_train, add_noise(y_train))
    context_indices = model.context_of(X_test)
    predictions = model.predict(X_test)
    assert len(model.contexts_) == regime_count
    assert np.mean(abs(predictions - y_test) < 0.02) > 0.98
    for context_index, line in enumerate(str(model).splitlines()):
        condition, formula = line.removeprefix("when ").split(": y = ")
        rows = X_test.query(condition)
        assert list(rows.index) == list(np.flatnonzero(context_indices == context_index))
        assert (Formula.parse(formula)(rows) == predictions[rows.index]).all()


def test_each_context_has_a_simple_first_model_and_three_distinct_accurate_models(piecewise_model, sample_inputs):
    lower_formula, upper_formula = (str(context.models[0]) for context in piecewise_model.contexts_)
    assert lower_formula in ("2*sin(2*b) - a", "2 - a - 4*cos(b + 0.785)**2")  # equivalent, and of similar length
    assert upper_formula == "b*c"
    for context in piecewise_model.contexts_:
        X = sample_inputs(seed=5).query(context.condition)
        assert context.noise == pytest.approx(0.02, rel=0.15)
        assert len({sympy.simplify(formula.to_sympy()) for formula in context.models}) == 3
        assert all(np.median(abs(formula(X) - compute_piecewise_target(X))) < 0.01 for formula in context.models)


def test_difference_in_noise_alone_creates_no_context(sample_inputs, add_noise):
    X = sample_inputs()
    noise = add_noise(np.zeros(len(X)), 1) * np.where(X.a > 1.5, 0.05, 0.005)
    y = X.a * np.exp(-X.b) + X.c + noise
    assert str(ContextRegressor(random_state=1).fit(X, y)).startswith("One law is enough")


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_one_constant(sample_inputs, add_noise, seed):
    y = add_noise(np.full(300, 5), 1, seed=seed + 9)
    model = ContextRegressor(random_state=seed).fit(sample_inputs(300, seed=seed), y)
    assert [context.models[0].size for context in model.contexts_] == [1]


def test_noiseless_data_with_outliers_is_fitted_exactly(sample_inputs):
    X = sample_inputs()
    y = compute_piecewise_target(X)
    y[::50] += 40
    assert np.median(abs(ContextRegressor(random_state=1).fit(X, y).predict(X) - y)) < 1e-12


def test_rows_with_a_rare_label_are_not_treated_as_outliers(sample_inputs, add_noise):
    X = sample_inputs(100).assign(group=["rare"] * 3 + ["common"] * 97)
    y = 2 * X.a + np.where(X.group == "rare", 5, 0)
    assert ContextRegressor(random_state=1).fit(X, add_noise(y)).predict(X) == pytest.approx(y, abs=0.05)


def test_over_limits_the_columns_in_conditions(sample_inputs, add_noise):
    X = sample_inputs(300)
    model = ContextRegressor(over="b", **LOW_EFFORT).fit(X, add_noise(compute_piecewise_target(X)))
    for context in model.contexts_:
        assert "a" not in context.condition.replace("always", "").replace("and", "")


def test_one_context_is_a_less_accurate_global_baseline(piecewise_model, sample_inputs, add_noise):
    X = sample_inputs(300)
    y = add_noise(compute_piecewise_target(X))
    baseline = ContextRegressor(max_contexts=1, **LOW_EFFORT).fit(X, y)
    assert len(baseline.contexts_) == 1
    assert 0.5 < baseline.score(X, y) < piecewise_model.score(X, y)


def test_formulas_use_the_original_column_names_and_units(sample_inputs, add_noise):
    X = sample_inputs(columns=["E", "lambda", "température (°C)"]) * [1e-6, 1e6, 1] + [0, 0, 2000]
    y = pd.Series(add_noise(3e12 * X["E"] / X["lambda"] + X["température (°C)"] - 2000) * 1e-9, name="sin")
    model = ContextRegressor(random_state=1).fit(X, y)
    assert str(model) == "One law is enough: sin = 3000*E/`lambda` + 1e-09*(`température (°C)` - 2000)"


@pytest.mark.parametrize(("row_count", "tolerance"), [(1, 2), (2, 2), (5, 1e-9), (40, 1e-9)])
def test_fit_handles_tiny_tables_constant_columns_and_constant_targets(sample_inputs, row_count, tolerance):
    X = sample_inputs(row_count).assign(c=7.0, name=[f"row {index}" for index in range(row_count)])
    with pytest.warns(ContextInputWarning, match="Ignored name"):
        constant_model = ContextRegressor(**LOW_EFFORT).fit(X, np.full(row_count, 2.5))
    assert (constant_model.predict(sample_inputs(9).assign(name="x")) == 2.5).all()
    linear_model = ContextRegressor(**LOW_EFFORT).fit(X.drop(columns="name"), 2 * X.a)
    assert linear_model.predict(X) == pytest.approx(2 * X.a, abs=tolerance)


def test_seed_reproduces_the_fit_without_changing_the_global_random_state(sample_inputs, add_noise):
    X = sample_inputs(100)
    y = add_noise(compute_piecewise_target(X), 0.5)
    global_state = np.random.get_state()[1].copy()
    first_model = ContextRegressor(effort=0.2).fit(X, y)
    second_model = ContextRegressor(effort=0.2, random_state=first_model.seed_).fit(X, y)
    assert first_model.contexts_ == second_model.contexts_
    assert (np.random.get_state()[1] == global_state).all()


def test_threshold_is_refitted_to_all_rows_of_a_large_table(sample_inputs, add_noise):
    X = sample_inputs(30_000)
    model = ContextRegressor(random_state=1).fit(X, add_noise(np.where(X.a > 1.23456, X.b, -X.c)))
    assert np.mean(model.context_of(X) != (X.a > 1.23456)) == 0


@pytest.mark.parametrize(
    ("corrupt_inputs", "message"),
    [
        (lambda X: X.assign(b=X.b.mask(X.index == 3)), r'"b" has a missing value \(NaN\) in row 3'),
        (lambda X: X.assign(b=X.b.astype(object).mask(X.index == 3, "n/a")), 'row 3 contains "n/a"'),
        (lambda X: X.assign(b=X.b * 1e200), "Change its units"),
        (lambda X: X.set_axis(list("aab"), axis=1), 'Two columns are named "a"'),
        (lambda X: X[:5], "5 rows and y has 20"),
        (lambda X: X.a.to_numpy(), "Expected 2D array"),
    ],
)
def test_invalid_inputs_raise_input_error_with_the_cause(sample_inputs, corrupt_inputs, message):
    with pytest.raises(InputError, match=message):
        ContextRegressor().fit(corrupt_inputs(sample_inputs(20)), np.arange(20))


def test_predict_rejects_numbers_in_a_date_column():
    model = ContextRegressor(**LOW_EFFORT).fit(pd.DataFrame({"day": pd.date_range("2020", periods=20)}), np.arange(20))
    with pytest.raises(InputError, match='"day" must contain dates'):
        model.predict(pd.DataFrame({"day": [43831]}))


def test_predict_reads_columns_by_name(piecewise_model, sample_inputs):
    X = sample_inputs(20)
    reordered = X[["c", "b", "a"]].assign(other="x")
    assert (piecewise_model.predict(reordered) == piecewise_model.predict(X.to_numpy())).all()
    with pytest.raises(InputError, match='needs the column "c"'):
        piecewise_model.predict(X[["a", "b"]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_regressor_passes_scikit_learn_estimator_checks():
    check_estimator(ContextRegressor(effort=0.005))


def test_loaded_pickled_and_copied_models_behave_identically(piecewise_model, sample_inputs, add_noise, tmp_path):
    piecewise_model.save(tmp_path / "model.json", include_rows=True)
    loaded = ContextRegressor.load(tmp_path / "model.json")
    unpickled = pickle.loads(pickle.dumps(piecewise_model))
    X = sample_inputs(200, seed=3)
    y = add_noise(np.where(X.a > 1.6, X.b + X.c, compute_piecewise_target(X)))
    for model in (loaded, unpickled, copy.deepcopy(piecewise_model)):
        assert model.diagnose(X, X.b).equals(piecewise_model.diagnose(X, X.b))
        model.partial_fit(X, y)
    assert loaded.contexts_ == unpickled.contexts_ != piecewise_model.contexts_
    assert loaded.events_.equals(unpickled.events_)


def test_notebook_displays_the_contexts_and_the_boundaries_as_tables(piecewise_model):
    html = piecewise_model._repr_mimebundle_()["text/html"]
    assert html.count("<table") == 2
    assert "<td>b*c</td>" in html
    assert "<td>a &gt; 1.6</td>" in html
