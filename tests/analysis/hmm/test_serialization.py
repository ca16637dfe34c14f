import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from learnscape.agents._base.errors import InputError
from learnscape.analysis import HiddenMarkovModel

FORMAT_1_PATH = Path(__file__).with_name("hmm_1.json")
FORMAT_1_DOCUMENT = json.loads(FORMAT_1_PATH.read_text())
JSON_VALUES = st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=2), st.lists, max_leaves=6)


def encode_document(**replaced_fields):
    return json.dumps(FORMAT_1_DOCUMENT | replaced_fields).encode()


def test_loaded_tagger_has_same_posteriors(trained_tagger, tmp_path):
    words = ["we", "snarfed", "3", "plays"]
    trained_tagger.save(tmp_path / "model.json")
    assert_allclose(HiddenMarkovModel.load(tmp_path / "model.json").posteriors(words), trained_tagger.posteriors(words))


def test_format_1_file_loads_and_is_saved_unchanged(tmp_path):
    model = HiddenMarkovModel.load(FORMAT_1_PATH)
    assert model.viterbi(["dogs", "barked"]).tolist() == ["NOUN", "VERB"]
    assert model.log_likelihood(["barked"]) == pytest.approx(np.log(0.5 * 0.25))
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == FORMAT_1_PATH.read_text()


@given(st.sampled_from(sorted(FORMAT_1_DOCUMENT)), JSON_VALUES | st.dictionaries(st.just(""), JSON_VALUES))
def test_corrupted_file_loads_or_raises_error_with_file_name(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "corrupted.json"
    path.write_bytes(encode_document(**{key: value}))
    try:
        assert len(HiddenMarkovModel.load(path).states) == 2
    except InputError as error:
        assert str(error).startswith("corrupted.json is not a hidden Markov model")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"[" * 10**5, "recursion", id="deep nesting"),
        pytest.param(b'{"format": 2}', "kind", id="other kind"),
        pytest.param(encode_document(format=2), "newer", id="newer format"),
        pytest.param(encode_document(initial=["0.5", "0.5"]), "initial.0", id="strings for numbers"),
        pytest.param(encode_document(initial=[0.5, 0.1]), "model.json .* sums to 0.6", id="invalid sum"),
        pytest.param(b'{"kind": "\xff"}', "can't decode", id="invalid encoding"),
    ],
)
def test_load_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        HiddenMarkovModel.load(tmp_path / "model.json")
