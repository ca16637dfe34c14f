"""The time of a frame in Chromium at 1280×800: from a click on Step until every plot shows the new generation.

The baseline is what a page of Mesa's own components does on the server alone: a step, then each of the same plots on
a new figure, saved as a PNG. It excludes the network and the browser, which our time includes.
"""

import io
import statistics
import time

from browser import Tab, launch_chromium, start_server
from matplotlib.figure import Figure
from timing import measure_seconds, print_comparison, print_comparison_header

from learnscape import viz
from learnscape.agents import GAMES
from learnscape.worlds import InteractionWorld, NicheWorld, TransmissionWorld

FRAME_COUNT = 15
FRAME_TIMER_SCRIPT = """async () => {
    const generation = () => document.querySelector(".learnscape-generation").textContent;
    const images = () => [...document.querySelectorAll(".learnscape-plot img")];
    const before = generation(), shown = images().map(image => image.src), startTime = performance.now();
    [...document.querySelectorAll("button")].find(button => button.textContent.trim() == "Step").click();
    do await new Promise(requestAnimationFrame);
    while (generation() == before || app.kernelBusy || images().every((image, i) => image.src == shown[i]));
    await Promise.all(images().map(image => image.decode()));
    await new Promise(requestAnimationFrame);
    return (performance.now() - startTime) / 1000;
}"""


def measure_frame(tab):
    """Return the median seconds of the next frames."""
    tab.wait_until_idle()
    return statistics.median(tab.page.evaluate(FRAME_TIMER_SCRIPT) for _ in range(FRAME_COUNT))


def measure_new_figures(world, plots):
    """Return the baseline's seconds for a frame."""

    def draw_frame():
        world.step()
        for plot in plots:
            figure = Figure()
            plot(world, ax=figure.add_subplot())
            figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")

    return measure_seconds(draw_frame)


def main():
    """Print the time of a frame on each page of a world."""
    print_comparison_header("A frame of the app, in the browser")
    peer = "new figures, server only"
    start_time = time.perf_counter()
    with launch_chromium() as browser, start_server() as address:
        tab = Tab(browser, address)
        print_comparison("From the command to the first page", time.perf_counter() - start_time)
        for size, target in ((1000, "0.2 s"), (10_000, "")):
            tab.enter_text("Size", size)
            tab.wait_for_generation(0)
            world = TransmissionWorld(graph="small-world", size=size, start="rarest", seed=1)
            plots = viz.plot_beliefs, viz.plot_course, viz.plot_long_run
            print_comparison(
                f"{size:,} learners, first generations",
                measure_frame(tab),
                peer,
                measure_new_figures(world, plots),
                target,
            )
            tab.click_button("Run 1,000 generations")
            tab.wait_for_generation(1000 + FRAME_COUNT)
            print_comparison(
                f"{size:,} learners, after 1,000",
                measure_frame(tab),
                peer,
                measure_new_figures(world.run(1000), plots),
                target,
            )
        tab.enter_text("Size", 1000)
        tab.select_option("Topology", "chain")
        for task in ("telephone", "functions"):
            tab.select_option("Task", task)
            tab.wait_for_generation(0)
            world = TransmissionWorld(task, size=1000, start="rarest", record=True, seed=1).run(FRAME_COUNT // 2)
            print_comparison(
                f"1,000 chains of {task}", measure_frame(tab), peer, measure_new_figures(world, plots), "0.2 s"
            )

        tab.click_button("Interaction")
        tab.locate_plot("Agents").wait_for()
        tab.enter_text("Size", 1000)
        for game in GAMES:
            tab.select_option("Game", game)
            world = InteractionWorld(game, "small-world", size=1000, seed=1).run(FRAME_COUNT // 2)
            baseline_seconds = measure_new_figures(world, (viz.plot_agents, viz.plot_measures))
            print_comparison(f"1,000 agents of {game}", measure_frame(tab), peer, baseline_seconds, "0.2 s")
        tab.select_option("Game", "voter")
        tab.enter_text("Rewire", 0.3)
        print_comparison("1,000 voters who rewire", measure_frame(tab), target="0.2 s")

        tab.click_button("Niches")
        tab.locate_plot("Fitness and coverage").wait_for()
        plots = viz.plot_compound, viz.plot_domains, viz.plot_fitness, viz.plot_coverage
        for size, target in ((1000, "0.2 s"), (7230, "")):
            tab.enter_text("Population", size)
            tab.wait_for_generation(0)
            world = NicheWorld(population=size, seed=1).run(FRAME_COUNT // 2)
            print_comparison(
                f"Sunspots, {size:,} formulas", measure_frame(tab), peer, measure_new_figures(world, plots), target
            )


if __name__ == "__main__":
    main()
