import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps import Sweep


@pytest.mark.parametrize(
    ("run_json", "expected_message"),
    [
        ("{", "not valid JSON"),
        ("[]", "does not contain a finished sweep"),
        ('{"command": "transmit"}', "does not contain a finished sweep"),
        ('{"command": "sweep", "format": 3}', "Upgrade"),
    ],
)
def test_directory_without_a_readable_sweep_is_rejected(tmp_path, run_json, expected_message):
    (tmp_path / "run.json").write_text(run_json)
    with pytest.raises(InputError, match=expected_message):
        Sweep(tmp_path)
