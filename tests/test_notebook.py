"""Results, figures and progress bars in a Jupyter notebook."""

from pathlib import Path

import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel

from learnscape.agents._base import notebook
from learnscape.analysis import estimate_prior

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
TIMEOUT_SECONDS = 300
SETUP_CODE = f"""
import pandas as pd
from learnscape import viz
from learnscape.agents._base import notebook
from learnscape.analysis import *
from learnscape.runs import reproduce, sweep
from learnscape.worlds import InteractionWorld, TransmissionWorld

chains = pd.read_csv({str(EXAMPLES_DIRECTORY / "chains.csv")!r})
languages = pd.read_csv({str(EXAMPLES_DIRECTORY / "languages.csv")!r})
world = TransmissionWorld(graph="karate", seed=1).run(100)
notebook.PROGRESS_DELAY_SECONDS = 0
"""


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """A function that executes code in a real kernel, and returns the MIME bundles that it displays."""
    manager, client = start_new_kernel(cwd=str(tmp_path_factory.mktemp("notebook")), startup_timeout=TIMEOUT_SECONDS)

    def execute_code(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=TIMEOUT_SECONDS)
        assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        return [message["content"]["data"] for message in messages if "data" in message["content"]]

    try:
        execute_code(SETUP_CODE)
        yield execute_code
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_an_overview_is_displayed_without_pyplot(run_cell):
    assert "image/png" in run_cell("viz.transmission_overview(world)")[-1]


@pytest.mark.parametrize(
    ("code", "header"),
    [
        ("estimate_prior(chains)", "pooled"),
        ("measure_chains(languages, signal='word', item='item')", "slope"),
        ("compare(world)", "exact"),
        ("exact(world)", "first"),
        ("exact('magnitudes')", "spread"),
        ("exact('two-languages')", "second"),
        ("HiddenMarkovModel([1], [[1]], [[0.5, 0.5]], ['dry'], ['walk', 'bus'])", "bus"),
        ("reproduce('tagging')", "verdict"),
        ("fit_parameters('two-languages', chains, bounds={'prior': (0.1, 0.9)})", "estimate"),
    ],
)
def test_a_result_is_displayed_as_a_table(run_cell, code, header):
    assert f"<th>{header}</th>" in run_cell(code)[-1]["text/html"]


@pytest.mark.parametrize(
    "code",
    [
        "TransmissionWorld(size=1000).run(200)",
        "InteractionWorld('naming', 'ring').run(5, until_converged=True)",
        "fit_parameters('two-languages', chains, bounds={'prior': (0.1, 0.9)})",
        "plan_experiment('two-languages', participants=10, replicates=5)",
    ],
)
def test_a_progress_bar_is_displayed_and_then_removed(run_cell, code):
    bundles = run_cell(f"result = {code}")
    assert "<progress value=" in bundles[0]["text/html"]
    assert bundles[-1] == {"text/html": ""}


def test_a_sweep_displays_its_progress_and_then_its_summary(run_cell):
    bundles = run_cell("sweep({'steps': 50, 'replicates': 8, 'fixed': {'size': 5}}, 'out', workers=1)")
    assert bundles[0]["text/html"].startswith("Running the sweep <progress")
    assert "<th>mean</th>" in bundles[-1]["text/html"]


def test_no_progress_bar_is_displayed_outside_a_notebook(monkeypatch, capsys):
    monkeypatch.setattr(notebook, "PROGRESS_DELAY_SECONDS", 0)
    for completed_count in range(4):
        notebook.display_progress("Counting", completed_count, 3)
    assert capsys.readouterr() == ("", "")


def test_labels_are_escaped_in_tables_and_notes():
    chains = pd.DataFrame({"chain": 0, "generation": range(4), "state": ["a", "a", "<b>", "<b>"]})
    estimate = estimate_prior(chains)
    assert any("<b>" in note for note in estimate.notes)
    assert "<b>" not in estimate._repr_html_()
    assert "<th>&lt;b&gt;</th>" in estimate._repr_html_()
