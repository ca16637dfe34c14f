import pytest

from learnscape.runs.options.reproduce import NAME_HELP
from learnscape.runs.reproductions.catalogue import REPRODUCTIONS


def test_every_reproduction_has_the_expected_verdicts_and_a_figure(run_cli, tmp_path):
    verdicts = {name: [] for name in REPRODUCTIONS}
    for row in run_cli("reproduce", "--json", "--out", tmp_path).json["claims"]:
        verdicts[row["result"]].append(row["verdict"])
    for name in ("red-blue", "tagging", "fitness", "coverage", "mixed-priors", "tipping-point", "compression"):
        assert set(verdicts[name]) == {"replicated"}, name
    for name in ("kalish", "consolidation", "compositionality", "regularity"):
        assert set(verdicts[name]) == {"holds"}, name
    assert verdicts["convergence"] == ["holds", "holds in part", "does not hold"]
    assert verdicts["suchow"] == ["holds", "does not hold", "holds"]
    assert all(verdicts.values())
    assert {path.stem for path in tmp_path.glob("*.png")} == set(REPRODUCTIONS)


@pytest.mark.parametrize("name", REPRODUCTIONS)
def test_help_lists_every_name(name):
    assert name in NAME_HELP


def test_one_reproduction_is_printed(run_cli):
    assert "ours:      26.70% exactly" in run_cli("reproduce", "mixed-priors").stdout


def test_misspelled_name_gets_a_suggestion(run_cli):
    assert 'Did you mean "kalish"' in run_cli("reproduce", "kalis").stderr
