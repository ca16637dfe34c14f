import copy

import numpy as np
import pandas as pd
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.fitted_model import Context, FittedModel
from learnscape.analysis.contexts.regressor import ContextInputWarning
from learnscape.analysis.contexts.schema import UNSEEN_LABEL, Column, Schema

TARGETS = {"boost": 30.0, "eco": 3.0, "Sox2": 12.0, "SOX2": 12.0, "0011": 3.0}


@pytest.fixture(scope="module")
def label_model():
    X = pd.DataFrame({"mode": list(TARGETS) * 20})
    return ContextRegressor(random_state=1).fit(X, X["mode"].map(TARGETS).to_numpy())


@pytest.mark.parametrize("spelling", ["Boost", " BOOST ", "boost.", "ｂｏｏｓｔ"])
def test_unambiguous_spelling_is_matched_and_reported(label_model, spelling):
    with pytest.warns(ContextInputWarning, match='as "boost", in 1 of 2 rows'):
        assert label_model.predict(pd.DataFrame({"mode": [spelling, "eco"]})) == pytest.approx([30, 3])


@pytest.mark.parametrize("label", ["turbo", "sox2", "011", None])
def test_new_or_ambiguous_label_gets_the_mean_over_known_labels_and_is_counted(label_model, label):
    X = pd.DataFrame({"mode": [label, "eco", label]})
    with pytest.warns(ContextInputWarning, match="has not seen in 2 of 3 rows"):
        diagnosis = label_model.diagnose(X, [0, 3, 0])
    assert diagnosis.prediction.tolist() == pytest.approx([12, 3, 12])
    assert diagnosis.verdict.tolist() == ["outside", "ok", "outside"]


def test_row_with_a_new_label_is_in_no_context(sample_inputs):
    X = sample_inputs(100, columns="ab").assign(mode=["p", "q"] * 50)
    model = ContextRegressor(random_state=1).fit(X, np.where(X["mode"] == "p", X.a * X.b, 9 - np.exp(X.a)))
    with pytest.warns(ContextInputWarning):
        assert (model.context_of(X.assign(mode="r")) == -1).all()


def test_code_whose_leading_zeros_were_lost_is_matched(label_model):
    with pytest.warns(ContextInputWarning, match='"11" as "0011"'):
        assert label_model.predict(pd.DataFrame({"mode": [11]})) == pytest.approx([3])


def test_partial_fit_does_not_add_another_spelling_as_a_label(label_model):
    model = copy.deepcopy(label_model)
    with pytest.warns(ContextInputWarning, match='"Boost" as "boost"'):
        model.partial_fit(pd.DataFrame({"mode": ["Boost"] * 5}), [30] * 5)
    assert set(model.fitted_model_.schema.columns[0].labels) == set(TARGETS)


@pytest.mark.parametrize(("column_count", "tolerance"), [(2, 1e-12), (30, 4 * (30 * 0.25 / 1000) ** 0.5)])
def test_unseen_labels_in_several_columns_are_averaged_together(column_count, tolerance):
    columns = tuple(Column(f"c{index}", "category", ("p", "q")) for index in range(column_count))
    formula = Formula.parse(" + ".join(f'({column.name} == "q")' for column in columns))
    model = FittedModel(Schema(columns, Column("y", "number")), 0, [Context("always", [formula], 1, 1)], None, None, [])
    table = np.ones((column_count, 3))
    table[:, 0] = UNSEEN_LABEL
    table[0, 1] = UNSEEN_LABEL
    assert model.predict(table) == pytest.approx([column_count / 2, column_count - 0.5, column_count], abs=tolerance)
