import threading
import time

import numpy as np
import pandas as pd
import solara
from mesa.visualization.utils import force_update

from learnscape.agents import Formula
from learnscape.viz.components import _format_rounded_formula, use_updates
from learnscape.worlds import NicheWorld


def test_a_formula_is_rounded_no_further_than_its_values_allow():
    world = NicheWorld(pd.DataFrame({"year": 1978 + np.arange(50) / 50, "y": np.arange(50)}), "y", "year")
    assert _format_rounded_formula(Formula.parse("1.2345678*sin(year)"), world) == "1.235*sin(year)"
    steep = Formula.parse("50.123456*year - 99144.196")
    assert np.allclose(Formula.parse(_format_rounded_formula(steep, world))(world.data), steep(world.data), 0, 0.15)


def test_render_completes_when_updates_arrive_faster():
    pressed = solara.reactive(False)
    done = threading.Event()
    render_results = []

    def send_updates():
        while not done.wait(0.001):
            force_update()

    update_thread = threading.Thread(target=send_updates)

    @solara.component
    def Page():
        use_updates()
        if pressed.value and threading.current_thread() is not update_thread:
            render_results.append(update_thread.is_alive() or update_thread.start())
            time.sleep(0.02)
        return solara.Text("slow")

    _, page = solara.render(Page(), handle_error=False)
    try:
        pressed.set(True)
    finally:
        done.set()
        update_thread.join()
        page.close()
    assert 1 <= len(render_results) <= 10
