"""The state of each page, without a browser: its result beside the command's and the script's, and its failures."""

import json
import threading
from pathlib import Path

import pytest

from learnscape.agents import GAMES
from learnscape.agents._base.progress import report_progress
from learnscape.agents.catalogue import TASKS
from learnscape.runs.app import game_menu, transmission
from learnscape.runs.app.contexts import EXAMPLES as CONTEXT_EXAMPLES
from learnscape.runs.app.contexts import ContextsPageState
from learnscape.runs.app.controls import parse_input
from learnscape.runs.app.descriptions import TASK_DESCRIPTIONS
from learnscape.runs.app.file_inputs import GRAPH_FILE_OPTIONS, TABLE_FILE_OPTIONS
from learnscape.runs.app.interaction import InteractionPageState
from learnscape.runs.app.niches import EXAMPLES as NICHE_EXAMPLES
from learnscape.runs.app.niches import NichesPageState
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.readers.files import Upload

pytestmark = [
    pytest.mark.usefixtures("working_directory"),
    pytest.mark.filterwarnings("ignore::learnscape.runs.readers.notes.ReaderWarning"),
]

VILLAGE = "source,target,weight\nAda,Bo,2\nBo,Cy,1\nCy,Ada,1\nCy,Di,3\nDi,Ed,1\n"
GAME_SOURCE = '''
from learnscape.agents import Game

class Drift(Game):
    """The hearer moves towards the speaker."""

    state_fields = {"opinion": 0.0}
    rate: float = 0.5
    offsets: tuple = (0.0, 0.0)

    def run_interaction(self, speaker, hearer, rng):
        hearer.opinion += self.rate * (speaker.opinion + self.offsets[1] - hearer.opinion)
'''


def create_transmission_state():
    return WorldPageState("transmission", transmission.start_run, transmission.INITIAL_VALUES)


def wait_for_result(page_state):
    page_state.jobs.wait_until_idle()
    assert page_state.message.value == ""
    return page_state.result.value


def run_world(page_state, step_count, **changes):
    page_state.jobs.wait_until_idle()
    page_state.apply_changes(**changes)
    page_state.advance_world(step_count)
    return wait_for_result(page_state)


def save_upload(name, content):
    upload = Upload(name, content if isinstance(content, bytes) else content.encode())
    Path(name).write_bytes(upload.content)
    return upload


@pytest.fixture
def assert_script_writes_download(read_files):
    def assert_script_writes_download(result):
        exec(result.format_script(), {})
        tables = read_files(result.build_archive(), ".csv")
        assert tables and read_files(next(Path().glob("*-results")), ".csv") == tables

    return assert_script_writes_download


@pytest.fixture
def assert_command_writes_download(run_cli, read_files):
    def assert_command_writes_download(result, *arguments):
        assert run_cli(*arguments, "--seed", 1, "--out", "expected").exit_code == 0
        downloaded, expected = read_files(result.build_archive()), read_files("expected")
        for files in (downloaded, expected):
            files["run.json"] = json.loads(files["run.json"]) | {"checksum": "differs between 10 and 10.0"}
        assert downloaded == expected

    return assert_command_writes_download


@pytest.mark.parametrize("task", TASKS)
def test_script_reproduces_a_run_of_every_task(task):
    page_state = create_transmission_state()
    run = run_world(page_state, 5, task=task, size=12, bottleneck=2, teachers="many", schedule="random", seed=7)
    page_state.step_world()
    assert "world.run(6)" in run.format_script() and run.description == TASK_DESCRIPTIONS[task]
    exec(run.format_script(), namespace := {})
    assert (namespace["world"].hypotheses == run.world.hypotheses).all()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, "random"), ({"topology": "chain"}, "synchronous"), ({"schedule": "synchronous"}, "synchronous")],
)
def test_schedule_follows_the_topology_unless_it_is_chosen(changes, expected):
    assert transmission.start_run(**transmission.INITIAL_VALUES | changes).world.schedule.name == expected


def test_script_states_the_size_of_karate():
    assert "size=34," in run_world(create_transmission_state(), 1, topology="karate").format_script()


def test_transmission_with_an_uploaded_graph_and_a_minority(
    assert_command_writes_download, assert_script_writes_download
):
    minority = "two-languages(prior=0.05)"
    changes = {"topology": save_upload("village.csv", VILLAGE), "minority": minority, "minority_at": "Cy"}
    run = run_world(create_transmission_state(), 200, **changes)
    options = "--graph", "village.csv", "--steps", 200, "--start", "rarest", "--minority-at", "Cy"
    assert_command_writes_download(run, "transmit", "--minority", minority, *options)
    assert_script_writes_download(run)


def test_interaction_with_an_uploaded_graph(assert_command_writes_download, assert_script_writes_download):
    page_state = InteractionPageState()
    page_state.select_game("naming")
    page_state.change_parameters(bias=0.3)
    changes = {"topology": save_upload("village.csv", VILLAGE), "file_options": GRAPH_FILE_OPTIONS | {"directed": True}}
    run = run_world(page_state, 20, **changes)
    options = "--graph", "village.csv", "--directed", "--steps", 20, "--field", "word"
    assert_command_writes_download(run, "interact", "naming(committed_share=0.0, bias=0.3)", *options)
    assert_script_writes_download(run)


@pytest.mark.parametrize("game", GAMES)
def test_every_parameter_of_a_game_has_an_input_with_its_documentation(game):
    entry = game_menu.GAME_MENU[game]
    documentation = " ".join(type(GAMES[game](**{"rewire": 0.5} if game == "voter" else {})).__doc__.split())
    assert entry.parameters and all(f"{name}: {entry.tooltips[name]}" in documentation for name in entry.parameters)


def test_game_of_a_user_keeps_its_given_parameters(assert_script_writes_download):
    menu = dict(game_menu.GAME_MENU)
    Path("drift.py").write_text(GAME_SOURCE)
    try:
        game_menu.add_user_games(["drift.py:Drift(rate=0.25, offsets=(0.0, 2.0))"])
        page_state = InteractionPageState()
        assert page_state.values.value["parameters"] == {"rate": 0.25}
        page_state.change_parameters(rate=0.75)
        run = run_world(page_state, 3)
    finally:
        game_menu.GAME_MENU.clear()
        game_menu.GAME_MENU.update(menu)
    assert (run.world.game.rate, run.world.game.offsets) == (0.75, (0.0, 2.0))
    assert run.description == "The hearer moves towards the speaker."
    assert_script_writes_download(run)


@pytest.mark.parametrize("data", NICHE_EXAMPLES)
def test_script_reproduces_every_example_and_the_order_of_calls(data, assert_script_writes_download):
    page_state = NichesPageState()
    page_state.select_table(data, TABLE_FILE_OPTIONS)
    run = run_world(page_state, 2, population=60)
    page_state.advance_world(3, "consolidate")
    page_state.advance_world(1)
    assert wait_for_result(page_state).method_calls == [("run", 2), ("consolidate", 3), ("run", 1)]
    assert "the command cannot" in run.build_report().notes[-1]
    assert_script_writes_download(run)


def test_niches_with_an_upload(uploads, assert_command_writes_download, assert_script_writes_download):
    page_state = NichesPageState()
    page_state.select_table(save_upload("table.csv", uploads["missing-date.csv"]), TABLE_FILE_OPTIONS)
    run = run_world(page_state, 3, over=["date"], population=60)
    assert "Dropped 1 of 120 rows, which have missing values in date." in run.notes
    settings = ["--neighbourhood", 30, "--depth", 2, "--mutation", 0.1, "--parsimony", 0.03, "--scaling", "--tuning", 3]
    options = "--target", "power", "--over", "date", "--population", 60, "--steps", 3
    assert_command_writes_download(run, "evolve", "table.csv", *options, *settings)
    assert_script_writes_download(run)


def test_special_characters_in_names_are_escaped_in_the_script(assert_script_writes_download):
    content = 'a\\n,"b"") + 1 # é"\n' + "".join(f"{n},{n * n}\n" for n in range(40))
    page_state = NichesPageState()
    page_state.select_table(save_upload("it's é.csv", content), TABLE_FILE_OPTIONS)
    run = run_world(page_state, 1, population=30)
    assert run.world.problem.target == 'b") + 1 # é'
    assert_script_writes_download(run)


def test_ambiguous_upload_names_the_input_that_settles_it():
    page_state = NichesPageState()
    previous_run = run_world(page_state, 1, population=30)
    upload = save_upload("dates.csv", "day,y\n" + "".join(f"0{n % 9 + 1}/0{n // 9 + 1}/2020,{n}\n" for n in range(40)))
    page_state.select_table(upload, TABLE_FILE_OPTIONS)
    page_state.jobs.wait_until_idle()
    assert "“Date order”" in page_state.message.value and page_state.result.value is previous_run
    page_state.select_table(upload, TABLE_FILE_OPTIONS | {"date_order": "dmy"})
    assert wait_for_result(page_state).world.problem.over == ("day",)


def test_contexts_with_a_sheet_and_categories(uploads, assert_command_writes_download, assert_script_writes_download):
    page_state = ContextsPageState()
    page_state.select_table(save_upload("book.xlsx", uploads["twosheets.xlsx"]), TABLE_FILE_OPTIONS | {"sheet": "2024"})
    page_state.apply_changes(categories=["mode"], holdout=0.0)
    page_state.start_search()
    search = wait_for_result(page_state)
    assert "80 rows" in search.drawn_report.report.title
    options = "--target", "power", "--sheet", "2024", "--categories", "mode", "--holdout", 0
    assert_command_writes_download(search, "contexts", "book.xlsx", *options)
    assert_script_writes_download(search)


@pytest.mark.parametrize("data", CONTEXT_EXAMPLES)
def test_script_reproduces_the_contexts_of_an_example_with_a_generated_seed(data, assert_script_writes_download):
    page_state = ContextsPageState()
    page_state.select_table(data, TABLE_FILE_OPTIONS)
    page_state.apply_changes(seed=None, holdout=0, effort=0.1, max_contexts=1)
    page_state.start_search()
    assert_script_writes_download(wait_for_result(page_state))


def test_typed_text_never_runs_a_python_file():
    Path("code.py").write_text("open('ran', 'w').close()\ndef f(x): return x")
    page_state = create_transmission_state()
    for name in ("task", "topology", "minority"):
        page_state.apply_changes(**transmission.INITIAL_VALUES | {name: "code.py:f"})
        page_state.jobs.wait_until_idle()
        assert "code.py" in page_state.message.value
    page_state = ContextsPageState()
    page_state.apply_changes(functions="add, code.py:f")
    page_state.start_search()
    page_state.jobs.wait_until_idle()
    assert "Functions cannot name a Python file" in page_state.message.value
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "telefone"}, 'Did you mean "telephone"'),
        ({"task": None}, "Unknown task"),
        ({"task": "letter-spacing(noise=1e200)"}, "noise"),
        ({"topology": 3}, "Unknown"),
        ({"topology": Upload("empty.csv", b"")}, "empty.csv"),
        ({"size": 3}, "below the size"),
        ({"size": 10**9}, "at most 100,000"),
        ({"size": 10**5, "task": "proportions(variants=1000)"}, "at most 30,000"),
        ({"size": None}, "size must be a number"),
        ({"seed": "1x"}, "seed must be a number"),
        ({"bottleneck": 0}, "bottleneck must be at least 1"),
    ],
)
def test_invalid_input_keeps_the_run_and_so_does_its_correction(changes, message):
    page_state = create_transmission_state()
    run = run_world(page_state, 20)
    page_state.apply_changes(**changes)
    page_state.step_world()
    assert message in page_state.message.value and page_state.values.value == transmission.INITIAL_VALUES | changes
    page_state.apply_changes(**transmission.INITIAL_VALUES)
    assert wait_for_result(page_state) is run and run.world.steps == 21


def test_cancelled_run_keeps_its_steps_and_its_script(monkeypatch):
    page_state = create_transmission_state()
    run = run_world(page_state, 1)
    job_ended = threading.Event()

    def cancel_at_step_30(stage, completed, total):
        if completed == 30:
            page_state.cancel_jobs()
        report_progress(stage, completed, total)

    monkeypatch.setattr("learnscape.runs.app.page_state.report_progress", cancel_at_step_30)
    monkeypatch.setattr("learnscape.runs.app.page_state.force_update", job_ended.set)
    page_state.advance_world(1000)
    assert job_ended.wait(timeout=60)
    assert run.world.steps == 31 and "world.run(31)" in run.format_script() and not page_state.message.value


@pytest.mark.parametrize("create_state", [create_transmission_state, InteractionPageState, NichesPageState])
def test_world_that_has_not_run_can_be_downloaded(create_state, assert_script_writes_download):
    assert_script_writes_download(run_world(create_state(), 0))


def test_unexpected_exception_becomes_a_message():
    page_state = WorldPageState("transmission", lambda size: 1 / size, {"size": 0})
    page_state.restart_run()
    page_state.jobs.wait_until_idle()
    assert page_state.message.value.startswith("Building the world failed with these inputs (ZeroDivisionError")


def test_recorded_bytes_are_limited(monkeypatch):
    monkeypatch.setattr(transmission, "MAX_RECORDED_BYTES", 10**6)
    page_state = create_transmission_state()
    run = run_world(page_state, 20, task="functions")
    page_state.advance_world(20)
    page_state.jobs.wait_until_idle()
    assert run.world.steps == 20 and "at most 24 generations" in page_state.message.value


def test_a_number_may_be_typed_with_thousands():
    assert [parse_input(text) for text in ("1,000", "0,125", "12", "ring")] == [1000, "0,125", 12, "ring"]
