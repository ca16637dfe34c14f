"""Automation of the app in Chromium, for its tests, its benchmark and its screenshots. It needs the `dev` extra."""

import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Locator, expect, sync_playwright

__all__ = ["CHROMIUM", "TIMEOUT_MS", "Tab", "launch_chromium", "start_server"]

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
#: The timeout for a condition. It is long because the first world of an installation is compiled.
TIMEOUT_MS = 180_000
_ALL_PLOTS_DRAWN_SCRIPT = """() => {
    const plots = [...document.querySelectorAll(".learnscape-plot")];
    const isLoaded = plots.length || document.querySelector(".learnscape-contexts");
    return isLoaded && !document.querySelector(".learnscape-busy") && plots.every(plot => {
        const img = plot.querySelector("img"), near = (pixels, css) => Math.abs(pixels / devicePixelRatio - css) < 2;
        return img?.complete && near(img.naturalWidth, plot.clientWidth) && near(img.naturalHeight, plot.clientHeight);
    });
}"""


@contextmanager
def start_server(*arguments: str) -> Iterator[str]:
    """Start `learnscape app` with `arguments`, and yield its address. The server must stop at Ctrl+C."""
    command = [sys.executable, "-m", "learnscape.runs", "app", *arguments, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield next(word for word in server.stdout.readline().split() if word.startswith("http"))
            server.send_signal(signal.SIGINT)
            server.wait(60)
        finally:
            server.kill()


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Launch the Chromium on PATH, headless."""
    if CHROMIUM is None:
        raise FileNotFoundError("There is no chromium on PATH. On Debian: apt-get install chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


class Tab:
    """A tab of `browser` at `address`, with a viewport of `width` × `height` and the device pixel ratio `scale`.

    It collects console errors, and requests to any host but loopback, in `errors`.
    """

    def __init__(self, browser: Browser, address: str, width: int = 1280, height: int = 800, scale: float = 1) -> None:
        context = browser.contexts[0] if browser.contexts else browser.new_context(device_scale_factor=scale)
        self.page = page = context.new_page()
        self.errors: list[str] = []
        page.set_viewport_size({"width": width, "height": height})
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", lambda line: self.errors.append(line.text) if line.type == "error" else None)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self._check_request(request.url))
        page.on("websocket", lambda socket: self._check_request(socket.url))
        page.goto(address)
        self.wait_until_drawn()

    def _check_request(self, url: str) -> None:
        if urlsplit(url).hostname not in (None, "127.0.0.1"):
            self.errors.append(f"A request left loopback: {url}")

    def wait_until_drawn(self) -> None:
        """Wait until no job is running, and every plot shows an image of its own size."""
        self.page.wait_for_function(_ALL_PLOTS_DRAWN_SCRIPT)

    def locate_plot(self, label: str) -> Locator:
        """Return the image of the plot with `label`."""
        return self.page.get_by_alt_text(label, exact=True)

    def get_plot_sources(self) -> dict[str, str]:
        """Return the image source of each plot, by label."""
        self.wait_until_drawn()
        return dict(self.page.locator(".learnscape-plot img").evaluate_all("all => all.map(i => [i.alt, i.src])"))

    def click_button(self, button: str) -> None:
        """Click a button."""
        self.page.get_by_role("button", name=button, exact=True).click()

    def wait_for_generation(self, generation: int) -> None:
        """Wait until the page displays `generation`, or the step of that number."""
        expect(self.page.locator(".learnscape-generation")).to_have_text(re.compile(rf" {generation:,}$"))

    def download_file(self, button: str) -> bytes:
        """Click a button, and return the file that it downloads."""
        with self.page.expect_download() as download:
            self.click_button(button)
        return download.value.path().read_bytes()

    def select_option(self, label: str, option: str) -> None:
        """Open an input's menu, and click an option."""
        self.page.locator(".v-input", has=self.page.get_by_label(label, exact=True)).click()
        self.page.locator(".menuable__content__active").get_by_text(option, exact=True).click()
        self.page.keyboard.press("Escape")  # a menu of several choices stays open
        expect(self.page.locator(".menuable__content__active")).to_have_count(0)

    def enter_text(self, label: str, text: object) -> None:
        """Type into an input."""
        field = self.page.get_by_label(label, exact=True)
        field.fill(str(text))
        field.press("Enter")

    def get_text_inputs(self) -> dict[str, str]:
        """Return the text of each input that can be typed into, by label."""
        fields = self.page.locator(".learnscape-inputs input[type=text]:enabled:not([readonly]):visible")
        return dict(fields.evaluate_all("all => all.map(field => [field.labels[0].textContent, field.value])"))

    def upload_file(self, name: str, content: bytes) -> None:
        """Choose a file."""
        with self.page.expect_file_chooser() as chooser:
            self.click_button("Upload")
        chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content})

    def wait_until_idle(self) -> None:
        """Wait until the server has handled all requests, and the plots are drawn."""
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        self.page.wait_for_function("() => !app.kernelBusy")
        self.wait_until_drawn()
