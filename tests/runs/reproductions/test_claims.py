import pytest

from learnscape.runs.reproductions.claims import Basis, Claim, Reproduction


@pytest.mark.parametrize(
    ("basis", "expected_verdicts"),
    [
        (Basis.REPLICATION, ["replicated", "replicated", "replicated in part", "not replicated"]),
        (Basis.COMPUTED, ["holds", "holds", "holds in part", "does not hold"]),
    ],
)
def test_verdict_depends_on_the_fraction_of_supporting_trials(basis, expected_verdicts):
    trial_outcomes = [True, [True] * 9 + [False], [True] * 8 + [False] * 2, [False, False]]
    claims = [Claim("", "", "", trials) for trials in trial_outcomes]
    assert Reproduction("", basis, claims, panels=[]).to_frame()["verdict"].tolist() == expected_verdicts
