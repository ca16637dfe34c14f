import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents._base.errors import InputError
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.fitted_model import Event

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMAT_1_PATH = Path(__file__).with_name("context_model_1.json")
FORMAT_2_PATH = Path(__file__).with_name("context_model_2.json")
FORMAT_3_PATH = Path(__file__).with_name("context_model_3.json")


@pytest.mark.parametrize(("path", "row_count"), [(FORMAT_1_PATH, 90), (FORMAT_2_PATH, 0)])
def test_sample_of_each_format_loads_with_its_rows(path, row_count):
    model = ContextRegressor.load(path)
    X = pd.DataFrame({"a": [1, 2, 2], "b": 2.0, "kind": ["p", "p", "q"]})
    assert model.predict(X).tolist() == [2, 8, -4]
    assert len(model.fitted_model_.replay_buffer.rows.target) == row_count


def test_format_1_file_saved_with_rows_keeps_every_field(tmp_path):
    ContextRegressor.load(FORMAT_1_PATH).save(tmp_path / "model.json", include_rows=True)
    document = json.loads((tmp_path / "model.json").read_text())
    del document["summaries"]
    assert document == json.loads(FORMAT_1_PATH.read_text()) | {"format": 3}


@pytest.mark.parametrize("include_rows", [False, True])
def test_saving_a_loaded_format_2_model_reproduces_the_document(tmp_path, include_rows):
    ContextRegressor.load(FORMAT_2_PATH).save(tmp_path / "model.json", include_rows=include_rows)
    assert json.loads((tmp_path / "model.json").read_text()) == json.loads(FORMAT_2_PATH.read_text()) | {"format": 3}


@pytest.mark.parametrize("constant_regimes", [False, True])
def test_default_file_has_no_rows_and_nothing_of_unused_columns(tmp_path, sample_inputs, add_noise, constant_regimes):
    rng = np.random.default_rng(0)
    X = sample_inputs(300, columns="ab").assign(
        patient=rng.choice([f"Secret {index}" for index in range(20)], 300), account=rng.integers(77_001, 77_999, 300)
    )
    y = add_noise(np.where(X.a > 1.6, 9, 5) if constant_regimes else np.where(X.a > 1.6, 2 * X.b, -X.b))
    model = ContextRegressor(random_state=1).fit(X, y)
    model.fitted_model_.event_batches[0].append(Event("removal", 'patient == "Secret 3"', "now account > 77500"))
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "Secret" not in text
    assert not re.search(r"(?<![\d.])77\d{3}\b", text)
    stored_values = {value for value in [*X.a, *X.b, *y] if repr(float(value)) in text}
    assert stored_values <= {X.a.min(), X.a.max(), X.b.min(), X.b.max()}
    assert "formation" in text

    model.save(tmp_path / "model.json", include_rows=True)
    assert "Secret" in (tmp_path / "model.json").read_text()


def test_model_without_rows_predicts_and_diagnoses_identically_even_where_undefined(tmp_path, sample_inputs, add_noise):
    X = sample_inputs(300)
    model = ContextRegressor(random_state=1).fit(X, add_noise(np.where(X.a > 1.6, np.log(X.b), 5 + np.sqrt(X.c))))
    model.save(tmp_path / "model.json")
    loaded = ContextRegressor.load(tmp_path / "model.json")
    X_new = 3 * sample_inputs(300, seed=2) - 4
    assert model.fitted_model_.flag_undefined_rows(model.encode_table(X_new)).any()
    assert loaded.diagnose(X_new, X_new.a).equals(model.diagnose(X_new, X_new.a))


def test_format_3_sample_keeps_its_intervals_its_front_and_its_weights(tmp_path):
    model = ContextRegressor.load(FORMAT_3_PATH)
    assert model.template == "p + q*a"
    assert model.predict(pd.DataFrame({"a": [1, 2]})) == pytest.approx([3, 8], abs=0.1)
    assert model.boundaries_.loc[0, "low"] < 1.6 < model.boundaries_.loc[0, "high"]
    assert model.pareto_front_["context_count"].tolist() == [1, 2]
    model.save(tmp_path / "model.json", include_rows=True)
    assert json.loads((tmp_path / "model.json").read_text()) == json.loads(FORMAT_3_PATH.read_text())


def test_model_from_an_earlier_format_has_intervals_only_after_an_update():
    model = ContextRegressor.load(FORMAT_1_PATH)
    X = pd.DataFrame({"a": [1, 2, 2], "b": 2.0, "kind": ["p", "p", "q"]})
    with pytest.raises(InputError, match="earlier release"):
        model.predict_interval(X)
    assert len(model.pareto_front_) == 1
    assert model.partial_fit(X, model.predict(X)).predict_interval(X).notna().all(axis=None)


def test_loading_and_predicting_import_no_search_code():
    script = """
import sys
from pathlib import Path
from learnscape.analysis.contexts.storage.serialization import load_model

model, _ = load_model(Path(sys.argv[1]))
model.predict(model.replay_buffer.rows.table)
print(sorted({"mesa", "sklearn", "learnscape.analysis.contexts.search"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script, FORMAT_1_PATH], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[]"


def test_saving_an_invalid_model_raises_input_error(tmp_path):
    model = ContextRegressor.load(FORMAT_1_PATH)
    model.contexts_[0].noise = -1
    with pytest.raises(InputError, match=r"contexts\.0\.noise"):
        model.save(tmp_path / "model.json")


@pytest.mark.filterwarnings("ignore:Column .* has not seen")
@given(data=st.data())
def test_corrupted_file_is_rejected_or_gives_finite_predictions(tmp_path_factory, sample_inputs, data):
    document = json.loads(data.draw(st.sampled_from([FORMAT_1_PATH, FORMAT_2_PATH, FORMAT_3_PATH])).read_text())
    container = document
    while True:
        key = data.draw(st.sampled_from(list(container) if isinstance(container, dict) else range(len(container))))
        has_children = isinstance(container[key], dict | list) and len(container[key]) > 0
        if not has_children or data.draw(st.integers(0, 5)) == 0:
            break
        container = container[key]
    container[key] = data.draw(st.sampled_from([None, -1, 0, 99, 1e308, "z", "(", "date", [], [7], {}]))
    path = tmp_path_factory.getbasetemp() / "corrupted.json"
    path.write_text(json.dumps(document))
    try:
        predictions = ContextRegressor.load(path).predict(sample_inputs(5).assign(kind="p"))
    except InputError as error:
        assert "corrupted.json" in str(error) or "column" in str(error).lower()
    else:
        assert np.isfinite(predictions).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [("[" * 100_000, "not a model"), ('{"format": 4}', "newer release")],
    ids=["deeply nested", "newer format"],
)
def test_other_files_are_rejected(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=message):
        ContextRegressor.load(tmp_path / "model.json")
