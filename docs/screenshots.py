"""Make the screenshots of the app in docs/images. It needs Chromium on PATH."""

from pathlib import Path

from browser import Tab, launch_chromium, start_server

IMAGE_DIRECTORY = Path(__file__).parent / "images"


def save_screenshot(tab, name):
    """Save the visible page as app-<name>.png."""
    tab.page.mouse.click(220, 24)  # on an empty area, so that no control has the focus
    tab.wait_until_idle()
    tab.page.screenshot(path=IMAGE_DIRECTORY / f"app-{name}.png", animations="disabled")
    assert not tab.errors, tab.errors


with start_server() as address, launch_chromium() as browser:
    tab = Tab(browser, address, scale=1.5)
    tab.select_option("Task", "telephone")
    tab.select_option("Size", "300")
    tab.select_option("Rule", "2")
    tab.click_button("Run 1,000 generations")
    tab.wait_for_generation(1000)
    save_screenshot(tab, "transmission")

    tab.click_button("Interaction")
    tab.select_option("Game", "axelrod")
    tab.select_option("Topology", "lattice")
    tab.enter_text("Size", 400)
    tab.click_button("Run 1,000")
    tab.wait_for_generation(1000)
    save_screenshot(tab, "interaction")

    tab.click_button("Niches")
    tab.select_option("Data", "piecewise")
    tab.click_button("Run 50")
    tab.click_button("Consolidate")
    tab.wait_for_generation(60)
    save_screenshot(tab, "niches")

    tab.click_button("Find contexts")
    tab.page.locator(".learnscape-report").wait_for()
    save_screenshot(tab, "contexts")
