import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps.plan import load_plan

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
EXPERIMENT_TOML = '# Café\nsteps = 5\n\n[fixed]\nsize = 10\n\n[vary]\ngraph = ["ring", "star"]\nbottleneck = [1, 3]\n'


@pytest.mark.parametrize(
    "text",
    [
        "a" + ".a" * 400_000 + " = 1",
        "a" + '."a,"' * 100_000 + " = 1",
        "a = " + "[" * 400_000,
        "a = " + "{b = " * 100_000,
        "[fixed]\nstart = " + "[" * 100 + "]" * 100,
        "seed = " + "9" * 500_000,
        "[fixed]\nsize = 0x" + "f" * 500_000,
        "#" * 1_000_001,
        "[vary]\n" + "".join(f"{name} = {list(range(1, 1000))}\n" for name in ("size", "bottleneck", "rule")),
        '[fixed]\ngraph = "ring(degree=' + "(" * 900 + ')"',
        "\0\1\2" * 1000,
    ],
    ids=lambda text: repr(text[:20]),
)
def test_file_that_exceeds_a_limit_is_rejected_quickly(tmp_path, text):
    path = tmp_path / "study.toml"
    path.write_text(text)
    start_time = time.process_time()
    with pytest.raises(InputError, match=r"^study\.toml"):
        load_plan(path)
    assert time.process_time() - start_time < 5  # without the limits, it takes minutes


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(offset=st.integers(0, len(EXPERIMENT_TOML)), deleted_count=st.integers(0, 5), inserted=st.binary(max_size=3))
def test_corrupted_file_loads_or_raises_an_error_that_names_a_file(tmp_path, offset, deleted_count, inserted):
    content = EXPERIMENT_TOML.encode()
    path = tmp_path / "study.toml"
    path.write_bytes(content[:offset] + inserted + content[offset + deleted_count :])
    try:
        assert load_plan(path).identities
    except InputError as error:
        assert str(error).startswith("study.toml")
    except OSError as error:
        assert error.filename


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings_and_other_spellings_give_the_same_conditions(tmp_path, encoding):
    (tmp_path / "original.toml").write_text(EXPERIMENT_TOML, "utf-8")
    variant = EXPERIMENT_TOML.replace("size = 10", 'Size = "10"').replace("ring", "Ring")
    (tmp_path / "variant.toml").write_text(variant, encoding, newline="\r\n")
    assert load_plan(tmp_path / "variant.toml").identities == load_plan(tmp_path / "original.toml").identities


@pytest.mark.parametrize("name", ["structure", "niches"])
def test_example_experiments_load(name):
    assert load_plan(EXAMPLES_DIRECTORY / f"{name}.toml").experiment.run_count > 100


def test_document_keys_and_defaults_match_release_0_2_0():
    document = load_plan({"fixed": {"size": 5}, "vary": {"bottleneck": [1, 2]}}).experiment.to_document()
    assert list(document.items()) == [
        ("world", "transmission"),
        ("steps", 2000),
        ("replicates", 10),
        ("seed", 1),
        ("series", 0),
        ("exact", False),
        ("fixed", {"size": 5}),
        ("vary", {"bottleneck": [1, 2]}),
    ]
