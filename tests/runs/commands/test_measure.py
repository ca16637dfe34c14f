import pandas as pd
from signals import simulate_word_chains

from learnscape.analysis import measure_chains


def test_command_matches_measure_chains(run_cli, tmp_path):
    table = simulate_word_chains(6, 1).assign(
        condition=lambda rows: rows["chain"].mod(2).map({0: "$even$", 1: "odd"}),
        shape=lambda rows: rows["item"].mod(2).map({0: "circle", 1: "square"}),
    )
    table.to_csv(tmp_path / "words.csv", index=False)
    options = ["--signal=word", "--item=shape,size", "--meaning=shape", "--meaning=size", "--seed=1", "--json"]
    document = run_cli("measure", tmp_path / "words.csv", *options, "--out", tmp_path / "out").json
    expected = measure_chains(table, signal="word", item=["shape", "size"], meaning=["shape", "size"], seed=1)
    for name in ("trends", "contrasts", "attractors"):
        pd.testing.assert_frame_equal(pd.DataFrame(document[name])[["measure"]], getattr(expected, name)[["measure"]])
    pd.testing.assert_frame_equal(pd.DataFrame(document["trends"]), expected.trends)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / "measures.csv"), expected.measures)
    assert (tmp_path / "out" / "measures.png").exists()
    assert run_cli("prior", tmp_path / "out" / "measures.csv", "--state=distinct_count").exit_code == 0


def test_signals_are_read_as_text(run_cli, tmp_path):
    rows = 'A;0;0011\nA;1;011\nA;2;NA\nB;0;"один;\nдва"\nB;1;"Один;\nдва"\n'
    (tmp_path / "texts.csv").write_text(f"Pilot\n\nChain;Generation;Text\n{rows}", encoding="utf-16")
    document = run_cli("measure", tmp_path / "texts.csv", "--signal=text", "--json").json
    assert [row["transmission_error"] for row in document["measures"]] == [None, 1 / 4, None, None, 1 / 9]


def test_missing_column_names_the_options(run_cli, tmp_path):
    (tmp_path / "words.csv").write_text("chain,generation,word\n1,0,a\n")
    result = run_cli("measure", tmp_path / "words.csv")
    assert result.exit_code == 2
    assert "--signal" in result.stderr
