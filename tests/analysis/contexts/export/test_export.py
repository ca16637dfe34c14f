import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import Formula
from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.condition_tree import CategoryMembership, LinearThreshold, Split
from learnscape.analysis.contexts.fitted_model import Context, FittedModel, ReplayBuffer
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema

pytestmark = pytest.mark.filterwarnings("ignore::learnscape.analysis.contexts.regressor.ContextInputWarning")

HOSTILE_TEXTS = ["np", "x[0]", "'); import os #", '"""', "a`b", "\\", "température\n(°C)", "lambda", "$_^%", "{x}"]
LAWS = [
    "7",
    "log(a)*sqrt(b) - 3*k",
    "clip(a, 1, 2)*max(b - 1, 0)/min(b, 2) - k - k",
    "(-a)**3 + a**1.5 - tanh(b)*abs(a)",
    "safe_divide(a, k) + exp(-b)*cos(t) + sin(d)",
]


def sample_table(names, labels, seed, low=0.5, high=3):
    rng = np.random.default_rng(seed)
    columns = [
        *rng.uniform(low, high, (2, 200)),
        rng.choice(np.array([*labels, None], object), 200),
        pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**8, size=200), "s"),
        pd.to_timedelta(rng.integers(86_400, size=200), "s"),
    ]
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def build_model(names, labels, law_texts):
    """Build a model with every type of column and of predicate, without a search."""
    X = sample_table(names, labels, seed=0)
    schema = Schema(tuple(Column.from_series(name, X[name]) for name in X), Column(names[0] + "y", "number"))
    leaves = dict(zip("abkdt", [*names[:2], IndicatorVariable(names[2], labels[0]), *names[3:]], strict=True))
    replacements = {name: Formula((leaf,)) for name, leaf in leaves.items()}
    laws = [Formula.parse(text).substitute_variables(replacements) for text in law_texts]
    by_time = Split(LinearThreshold((3,), (1.0,), 2021.5), 1, Split(LinearThreshold((4,), (1.0,), 0.5), 2, 0))
    tree = Split(CategoryMembership((2,), (0,)), Split(LinearThreshold((0, 1), (1.0, -0.5), 1), 0, 1), by_time)
    rows = Observations(schema.encode_table(X), np.arange(200.0), np.ones(200))
    ranges = np.array([rows.table.min(axis=1), rows.table.max(axis=1)])
    fitted_model = FittedModel(
        schema, tree, [Context("", [law], 1, 1) for law in laws], ranges, ReplayBuffer(rows, 0), [[]]
    )
    model = ContextRegressor()
    model.fitted_model_ = fitted_model.with_summaries(rows.table, rows.target)
    return model


@given(
    names=st.lists(st.sampled_from(HOSTILE_TEXTS), min_size=5, max_size=5, unique=True),
    labels=st.lists(st.sampled_from(HOSTILE_TEXTS), min_size=2, max_size=2, unique=True),
    law_texts=st.lists(st.sampled_from(LAWS), min_size=3, max_size=3),
    seed=st.integers(1, 100),
)
def test_exported_function_equals_predict_even_where_a_law_is_undefined_or_a_label_is_new(
    names, labels, law_texts, seed
):
    model = build_model(names, labels, law_texts)
    namespace = {}
    exec(model.to_python(), namespace)
    X = sample_table(names, [*labels, "new", labels[0].upper()], seed, low=-2, high=5)
    assert namespace["predict"](X) == pytest.approx(model.predict(X), rel=1e-9, abs=1e-9)


def test_exported_function_needs_only_numpy(original_model):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['learnscape', 'pandas', 'scipy', 'numba']))\n"
        + original_model.to_python()
        + "import numpy; print(predict({'a': 2, 'b': [2, 3], 'c': 2}), predict(numpy.array([[2, 2, 2.5]])))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[4. 6.] [5.]\n"


@pytest.mark.parametrize("law_texts", [LAWS[:3], LAWS[2:]])
def test_sympy_expression_equals_predict(law_texts):
    names = HOSTILE_TEXTS[:5]
    model = build_model(names, ["p", "q"], law_texts)
    X = sample_table(names, ["p", "q"], seed=1)[:12]
    expression = model.to_sympy()
    for row, values in enumerate(model.fitted_model_.schema.encode_table(X).T):
        label = X[names[2]].fillna("")[row]
        symbols = dict(zip(names, values, strict=True)) | {
            f"[{names[2]} = {other}]": int(other == label) for other in ("p", "q", "")
        }
        value = expression.subs({sympy.Symbol(name): value for name, value in symbols.items()}, simultaneous=True)
        assert float(value) == pytest.approx(model.predict(X)[row])


def test_latex_has_a_case_for_each_context_and_escapes_names():
    source = build_model([r"\input{a}", "50%", "k", "d", "t"], ["$p", "q"], LAWS[:3]).to_latex()
    assert source.count(r"\text{if }") == 3
    assert r"\input" not in source
    assert r"50\%" in source
    assert r"[k = \$p]" in source
