"""The app in real Chromium. Every wait is for a condition."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest
from browser import CHROMIUM, Tab, launch_chromium, start_server
from playwright.sync_api import expect

from learnscape.runs.app.report_view import MAX_VISIBLE_ROWS
from learnscape.runs.reports import report

pytestmark = [
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="there is no chromium on PATH"),
    pytest.mark.filterwarnings("ignore::learnscape.runs.readers.notes.ReaderWarning"),
    pytest.mark.usefixtures("working_directory"),
]

EXAMPLE_DIRECTORY = Path(__file__).parents[3] / "examples"
USER_GAME = f"{EXAMPLE_DIRECTORY / 'models.py'}:NamingGame"
WRONG_VALUES = ("<i>x", "-1", "1e200", "")

VALID_UPLOAD = ("Sales in May\n\nprice;<b>units</b>\n" + "".join(f"{n},5;{n * n % 17}\n" for n in range(80))).encode()
#: Returns the elements that are outside the window, or that overlap another.
FIND_MISPLACED_SCRIPT = """() => {
    const parts = [...document.querySelectorAll(
        ".learnscape-plot, .learnscape-notes, .learnscape-panels table, .learnscape-inputs > *, .v-alert")];
    const boxes = parts.map(part => part.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    return parts.filter((part, i) => boxes[i].right > innerWidth || boxes[i].bottom > innerHeight
        || boxes.some((other, j) => i != j && meet(boxes[i], other))).map(part => part.className);
}"""


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server_address():
    with start_server("--game", USER_GAME) as server_address:
        yield server_address


@pytest.fixture
def open_tab(browser):
    tabs = []

    def open_tab(server_address):
        tabs.append(Tab(browser, server_address))
        return tabs[-1]

    yield open_tab
    errors = [error for tab in tabs for error in tab.errors]
    for tab in tabs:
        tab.page.close()
    assert not errors


def wait_for_new_plots(tab, previous_sources):
    """Wait until each plot in `previous_sources` is visible with a different image."""
    for label, source in previous_sources.items():
        expect(tab.locate_plot(label)).not_to_have_attribute("src", source)
        expect(tab.locate_plot(label)).to_be_visible()
    tab.wait_until_drawn()


@pytest.fixture
def assert_script_writes_download(read_files):
    def assert_script_writes_download(tab):
        tables = read_files(tab.download_file("Download"), ".csv")
        tab.click_button("Python")
        script = tab.download_file("Download script").decode()
        assert script == tab.page.locator(".learnscape-script").text_content()
        tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        tab.click_button("Copy")
        expect(tab.page.get_by_role("button", name="Copied")).to_be_visible()
        assert tab.page.evaluate("navigator.clipboard.readText()") == script
        tab.click_button("Close")
        expect(tab.page.locator(".learnscape-script")).to_be_hidden()
        exec(script, {})
        assert tables and read_files(next(Path().glob("*-results")), ".csv") == tables

    return assert_script_writes_download


@pytest.fixture(autouse=True)
def print_whole_tables(monkeypatch):
    """Make a command print as many rows as the page shows, and fold no cell."""
    monkeypatch.setattr(report, "MAX_PRINTED_ROWS", MAX_VISIBLE_ROWS)
    monkeypatch.setattr(report, "REDIRECTED_WIDTH", 10_000)


def locate_message(tab):
    return tab.page.locator(".learnscape-message .v-alert")


def assert_report_is_printed(tab, printed_text):
    """The page's report has each word that the command prints, and no other but the captions of tables."""
    parts = tab.page.locator(".learnscape-report :is(h2, pre, th, td, li)").all_inner_texts()
    page_text = re.sub(r"“(.+?)”", lambda match: "--" + match[1].lower().replace(" ", "-"), " ".join(parts))
    assert sorted(page_text.split()) == sorted(printed_text.split())


def find_contexts(tab, file_name, content):
    Path(file_name).write_bytes(content)
    tab.upload_file(file_name, content)
    expect(tab.page.locator(".learnscape-source")).to_contain_text(file_name)
    tab.wait_until_idle()
    tab.enter_text("Target", "power")
    tab.click_button("Find contexts")
    expect(tab.page.locator(".learnscape-contexts:has(.learnscape-report) > span")).to_contain_text(file_name)


def test_transmission_page_steps_resets_and_exports(open_tab, server_address, assert_script_writes_download, run_cli):
    tab = open_tab(server_address)
    initial_sources = tab.get_plot_sources()
    assert set(initial_sources) == {"Nodes", "Over time", "The long run"}
    expect(tab.page.get_by_text("The long run must match the prior")).to_be_visible()
    expect(tab.page.get_by_text("default (random)")).to_be_visible()
    tab.click_button("Step")
    wait_for_new_plots(tab, initial_sources)
    tab.click_button("Reset")
    tab.wait_for_generation(0)

    tab.enter_text("Rule", "mean")
    expect(locate_message(tab)).to_contain_text("mean")
    tab.select_option("Rule", "map")
    expect(locate_message(tab)).to_have_count(0)
    expect(tab.page.get_by_text("Learners take the most probable hypothesis")).to_be_visible()
    tab.enter_text("Topology", "karate")
    expect(tab.page.get_by_label("Size")).to_have_value("34")
    expect(tab.page.get_by_label("Size")).to_be_disabled()

    Path("ring.csv").write_text("source,target\nAda,Bo\nBo,Cy\nCy,Ada\n")
    tab.upload_file("ring.csv", Path("ring.csv").read_bytes())
    expect(tab.page.get_by_label("Size")).to_have_value("3")
    tab.select_option("Minority", "two-languages(prior=0.05)")
    tab.enter_text("Minority at", "Bo")
    tab.click_button("Step")
    tab.click_button("Run 1,000 generations")
    tab.wait_for_generation(1001)
    tab.wait_until_idle()
    assert tab.page.evaluate(FIND_MISPLACED_SCRIPT) == []
    assert_script_writes_download(tab)

    tab.click_button("Report")
    expect(tab.page.locator(".learnscape-report img")).to_be_visible()
    options = ["--graph", "ring.csv", "--rule", "map", "--start", "rarest", "--steps", 1001, "--seed", 1]
    minority_options = ["--minority", "two-languages(prior=0.05)", "--minority-at", "Bo"]
    assert_report_is_printed(tab, run_cli("transmit", *options, *minority_options).stdout)


def test_interaction_page_steps_and_draws(open_tab, server_address, assert_script_writes_download):
    tab = open_tab(f"{server_address}/interaction")
    expect(tab.page.locator(".learnscape-inputs")).to_contain_text(USER_GAME)
    initial_sources = tab.get_plot_sources()
    tab.click_button("Step")
    wait_for_new_plots(tab, initial_sources)
    assert_script_writes_download(tab)

    tab.select_option("Game", "naming")
    tab.enter_text("Committed share", 0.2)
    tab.upload_file("pairs.csv", b"source,target\n" + b"".join(b"n%d,n%d\n" % (n, n * 7 % 19) for n in range(20)))
    expect(tab.page.get_by_label("Size")).to_have_value("20")
    tab.click_button("Run 100")
    tab.wait_for_generation(100)
    tab.wait_until_idle()
    word_source = tab.get_plot_sources()["Agents"]
    tab.select_option("Field", "committed")
    wait_for_new_plots(tab, {"Agents": word_source})
    tab.wait_for_generation(100)
    assert tab.page.evaluate(FIND_MISPLACED_SCRIPT) == []


def test_niche_page_handles_an_invalid_and_a_valid_upload(open_tab, server_address, assert_script_writes_download):
    tab = open_tab(f"{server_address}/niches")
    initial_sources = tab.get_plot_sources()
    assert len(initial_sources) == 2
    tab.click_button("Step")
    wait_for_new_plots(tab, initial_sources)
    expect(tab.page.locator(".learnscape-panels tr")).to_have_count(11)
    assert tab.page.evaluate(FIND_MISPLACED_SCRIPT) == []

    tab.upload_file("words.csv", b"name,colour\nAda,red\n")
    expect(locate_message(tab)).to_contain_text("words.csv has no column of numbers")
    tab.click_button("Step")
    tab.wait_for_generation(2)

    tab.select_option("Data", "regions")
    expect(tab.locate_plot("Domains")).to_be_visible()
    expect(locate_message(tab)).to_have_count(0)

    tab.upload_file("sales.csv", VALID_UPLOAD)
    expect(tab.page.locator(".learnscape-description")).to_contain_text("<b>units</b>")
    previous_sources = tab.get_plot_sources()
    tab.click_button("Step")
    wait_for_new_plots(tab, previous_sources)
    tab.click_button("Consolidate")
    tab.wait_for_generation(11)
    Path("sales.csv").write_bytes(VALID_UPLOAD)
    assert_script_writes_download(tab)

    tab.click_button("Find contexts")
    expect(tab.page.locator(".learnscape-report h2")).to_contain_text("<b>units</b> in 80 rows")
    tab.click_button("Niches")
    tab.wait_for_generation(11)


def test_each_upload_gives_the_report_of_the_command(open_tab, server_address, uploads, run_cli):
    tab = open_tab(f"{server_address}/contexts")
    tab.enter_text("Effort", 0.3)
    for file_name, content in uploads.items():
        find_contexts(tab, file_name, content)
        result = run_cli("contexts", file_name, "--target", "power", "--effort", 0.3, "--seed", 1)
        assert "2 contexts" in result.stdout, file_name
        assert_report_is_printed(tab, result.stdout)

    tab.select_option("Sheet", "2024")
    tab.wait_until_idle()
    tab.select_option("Categories", "load")
    tab.click_button("Find contexts")
    expect(tab.page.locator(".learnscape-report h2")).to_contain_text("80 rows")
    options = "--target", "power", "--sheet", "2024", "--categories", "load", "--effort", 0.3, "--seed", 1
    assert_report_is_printed(tab, run_cli("contexts", "twosheets.xlsx", *options).stdout)


def test_downloaded_model_predicts_after_another_search_is_cancelled(
    open_tab, server_address, uploads, run_cli, read_files, assert_script_writes_download
):
    tab = open_tab(f"{server_address}/contexts")
    find_contexts(tab, "machine.csv", uploads["target-first.csv"])
    tab.enter_text("Effort", 100)
    tab.click_button("Find contexts")
    expect(tab.page.get_by_role("status")).to_contain_text("Finding contexts")
    tab.click_button("Cancel")
    expect(tab.page.get_by_role("status")).to_have_count(0)
    expect(tab.page.get_by_text("is from earlier inputs")).to_be_visible()

    Path("model.json").write_bytes(read_files(tab.download_file("Download"))["model.json"])
    Path("new.csv").write_text("load,mode\n2,eco\n5,boost\n")
    assert run_cli("predict", "model.json", "new.csv", "--out", "predicted").exit_code == 0
    assert pd.read_csv("predicted/predictions.csv")["prediction"].tolist() == pytest.approx([9, 25], abs=0.3)
    assert_script_writes_download(tab)


@pytest.mark.parametrize("page", ["", "interaction", "niches"])
def test_wrong_value_in_any_input_leaves_a_working_page(open_tab, server_address, page):
    tab = open_tab(f"{server_address}/{page}")
    if page == "interaction":
        tab.select_option("Game", "voter")
    elif page == "niches":
        tab.enter_text("Population", 30)
    else:
        tab.enter_text("Minority", "two-languages(prior=0.05)")
    tab.wait_until_idle()
    tab.click_button("Step")
    tab.wait_for_generation(1)
    tab.enter_text("Seed", "1x")
    expect(locate_message(tab)).to_contain_text("seed must be a number")
    tab.enter_text("Seed", 1)
    expect(locate_message(tab)).to_have_count(0)
    tab.wait_for_generation(1)

    for label, initial_text in tab.get_text_inputs().items():
        tab.enter_text(label, WRONG_VALUES[0])
        expect(locate_message(tab)).to_contain_text(WRONG_VALUES[0])
        for text in WRONG_VALUES[1:]:
            tab.enter_text(label, text)
            tab.wait_until_idle()
        tab.enter_text(label, initial_text)
        expect(locate_message(tab)).to_have_count(0)
    tab.click_button("Reset")
    tab.wait_for_generation(0)
    tab.wait_until_idle()
    previous_sources = tab.get_plot_sources()
    tab.click_button("Step")
    wait_for_new_plots(tab, previous_sources)


def test_wrong_value_in_any_input_keeps_the_contexts(open_tab, server_address):
    tab = open_tab(f"{server_address}/contexts")
    tab.enter_text("Holdout", 0)
    tab.enter_text("Effort", 0.1)
    tab.click_button("Find contexts")
    title = tab.page.locator(".learnscape-report h2")
    expect(title).to_be_visible()
    for label, initial_text in tab.get_text_inputs().items():
        previous_title = title.text_content()
        tab.enter_text(label, WRONG_VALUES[0])
        tab.click_button("Find contexts")
        expect(locate_message(tab)).to_be_visible()
        expect(title).to_have_text(previous_title)
        tab.enter_text(label, "1e200")
        expect(locate_message(tab)).to_have_count(0)
        tab.click_button("Find contexts")
        tab.wait_until_idle()
        tab.enter_text(label, initial_text)
    tab.click_button("Find contexts")
    expect(tab.page.get_by_text("is from earlier inputs")).to_have_count(0)
    expect(title).to_be_visible()


def test_every_input_has_a_tooltip_and_dark_buttons_look_enabled(open_tab, server_address):
    tab = open_tab(server_address)
    tab.page.emulate_media(color_scheme="dark")
    expect(tab.page.locator(".v-application.theme--dark").first).to_be_visible()
    expect(tab.page.get_by_role("button", name="Run 1,000 generations")).to_have_css("color", "rgb(86, 180, 233)")
    for page, label in [
        ("Interaction", "Game"),
        ("Contexts", "Holdout"),
        ("Niches", "Tuning"),
        ("Transmission", "Task"),
    ]:
        tab.click_button(page)
        expect(tab.page.get_by_label(label, exact=True)).to_be_attached()
        controls = tab.page.locator(".learnscape-inputs :is(.v-input, .v-btn)")
        assert all(controls.evaluate_all("all => all.map(control => control.closest('[title]')?.title)"))
    reset_button = tab.page.get_by_role("button", name="Reset")
    reset_button.hover()
    expect(reset_button).to_have_attribute("title", re.compile("same run"))


def test_play_is_for_one_tab_and_stops_when_its_page_is_left(open_tab, server_address):
    tab = open_tab(server_address)
    other_tab = open_tab(server_address)
    generation = tab.page.locator(".learnscape-generation")
    tab.click_button("▶")
    expect(generation).to_have_text(re.compile(r"Generation ([3-9]|\d\d+)"))
    other_tab.click_button("Step")
    other_tab.wait_for_generation(1)

    tab.click_button("Niches")
    expect(tab.locate_plot("Fitness and coverage")).to_be_visible()
    tab.click_button("Step")
    tab.wait_for_generation(1)
    tab.click_button("Transmission")
    expect(tab.locate_plot("Over time")).to_be_visible()
    paused_generation = int(generation.text_content().split()[1])
    assert paused_generation >= 3
    tab.click_button("Run 1,000 generations")
    tab.wait_for_generation(paused_generation + 1000)


def test_custom_page_is_served(open_tab):
    with start_server(str(EXAMPLE_DIRECTORY / "own_page.py")) as server_address:
        tab = open_tab(server_address)
        expect(tab.page.locator(".learnscape-plot img")).to_have_count(4)
        initial_sources = tab.get_plot_sources()
        tab.click_button("Step")
        wait_for_new_plots(tab, initial_sources)
        tab.page.close()
