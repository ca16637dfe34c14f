"""For each of Edmonds' principles, a case in which it applies and one in which it must not."""

import copy

import numpy as np
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.principles import apply_abstraction
from learnscape.analysis.contexts.search.model_building import SearchConfig


def test_formation_and_content_addition_apply_to_two_regimes(model, get_applied_principles):
    assert {"formation", "content addition"} <= get_applied_principles(model)
    assert not {"specialisation", "abstraction", "removal"} & get_applied_principles(model)
    assert list(model.events_.columns) == ["batch", "principle", "context", "detail"]


def test_formation_does_not_apply_to_one_regime(two_regimes, get_applied_principles):
    model = ContextRegressor(random_state=1).fit(*two_regimes.sample_rows(threshold=0))
    assert get_applied_principles(model) == {"content addition"}


@pytest.mark.parametrize("outlier_count", [0, 15])
def test_no_principle_applies_to_unchanged_data_or_isolated_outliers(
    model, original_model, two_regimes, get_applied_principles, outlier_count
):
    X, y = two_regimes.sample_rows()
    assert (model.diagnose(X, y).verdict == "ok").mean() > 0.98
    y[:outlier_count] += 5
    assert model.partial_fit(X, y).contexts_ == original_model.contexts_
    assert not get_applied_principles(model)


@pytest.mark.parametrize("threshold", [1.2, 2.0])
def test_moved_boundary_restricts_one_context_and_expands_the_other(
    model, original_model, two_regimes, get_applied_principles, threshold
):
    X, y = two_regimes.sample_rows(threshold=threshold)
    changed_regime = X.a.between(*sorted([1.6, threshold]))
    verdicts = model.diagnose(X, y).verdict
    assert (verdicts[changed_regime] == "context").mean() > 0.95
    assert (verdicts[~changed_regime] == "ok").mean() > 0.98

    model.partial_fit(X, y)
    assert get_applied_principles(model) == {"restriction", "expansion"}
    for context, original_context in zip(model.contexts_, original_model.contexts_, strict=True):
        assert context.models == original_context.models
    assert two_regimes.is_solved_by(model, threshold=threshold)


@pytest.mark.parametrize(
    ("model_index", "wrong_formula"), [(0, "1.3*b*c"), (0, "exp(a)"), (1, "b*c + 0.5*a"), (2, "log(-a)")]
)
def test_content_correction_changes_only_the_wrong_model(
    model, two_regimes, get_applied_principles, model_index, wrong_formula
):
    X, y = two_regimes.sample_rows()
    original_lower, original_upper = copy.deepcopy(model.contexts_)
    model.contexts_[1].models[model_index] = Formula.parse(wrong_formula)
    assert (model.diagnose(X, y).verdict[X.a > 1.6] == "content").mean() > 0.95

    model.partial_fit(X, y)
    assert get_applied_principles(model) - {"content addition"} == {"content correction"}
    assert model.contexts_[0] == original_lower
    assert model.contexts_[1].condition == original_upper.condition
    del original_upper.models[model_index]
    assert len(model.contexts_[1].models) == 3
    assert set(original_upper.models) < set(model.contexts_[1].models)
    assert (model.diagnose(X, y).verdict == "ok").mean() > 0.98


@pytest.mark.parametrize("upper", ["c**2 + b", "b*c + 0.04"], ids=["replaced", "drifted"])
def test_changed_formula_forms_a_new_context_and_removes_the_old_one(
    model, original_model, two_regimes, get_applied_principles, upper
):
    model.partial_fit(*two_regimes.sample_rows(upper=upper))
    assert {"restriction", "removal", "formation"} <= get_applied_principles(model)
    assert len(model.contexts_) == 2
    assert model.contexts_[0].models == original_model.contexts_[0].models
    assert two_regimes.is_solved_by(model, upper=upper)


def test_context_that_expands_to_all_rows_removes_the_other(model, two_regimes, get_applied_principles):
    model.partial_fit(*two_regimes.sample_rows(threshold=0))
    assert {"expansion", "removal"} <= get_applied_principles(model)
    assert [context.condition for context in model.contexts_] == ["always"]


@pytest.mark.parametrize(
    ("lower", "expected_events"),
    [("b*c", [("abstraction", "always")]), ("b*c + 0.2*a", [])],
    ids=["shared", "different"],
)
def test_abstraction_merges_contexts_only_if_they_share_a_model(model, two_regimes, lower, expected_events):
    X, y = two_regimes.sample_rows(lower=lower)
    config = SearchConfig(
        condition_column_indices=[0, 1, 2],
        function_names=["add", "multiply"],
        max_contexts=12,
        effort=1,
        rng=np.random.default_rng(1),
    )
    state = config.create_state(model.fitted_model_.schema, Observations(X.to_numpy().T, y, np.ones(len(y))))
    state.tree = model.fitted_model_.tree
    state.contexts = [state.create_context(np.flatnonzero(mask)) for mask in (X.a <= 1.6, X.a > 1.6)]
    for context in state.contexts:
        state.improve_context(context)
    assert apply_abstraction(state, *state.contexts, generations=12) == bool(expected_events)
    assert [(event.principle, event.context) for event in state.events] == expected_events


def test_specialization_splits_a_context_with_two_regimes(model, two_regimes, get_applied_principles):
    X, y = two_regimes.sample_rows(1000)
    y = np.where(X.a > 1.6, np.where(X.b > 1.7, y - 12, y + X.c**2), y)
    model.partial_fit(X, y)
    assert "specialisation" in get_applied_principles(model)
    assert len(model.contexts_) == 3
    assert model.score(X, y) > 0.999


def test_out_of_range_rows_are_outside_until_expansion_covers_them(model, two_regimes, get_applied_principles):
    X, y = two_regimes.sample_rows(100, a_range=(4, 5))
    assert (model.diagnose(X, y).verdict == "outside").all()
    assert (model.partial_fit(X, y).diagnose(X, y).verdict == "ok").all()
    assert get_applied_principles(model) == {"expansion"}
