"""Run the examples on pages of the manual, and write their output and figures into the manual.

A `python` block is executed, and so is each `learnscape` line of an `sh` block. An `output` block directly after either
contains what it prints. The image `images/PAGE-NAME.png` is a copy of the file `NAME.png`, if an example saves one.

Usage: python docs/page_examples.py [PAGE.md ...]
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

from learnscape.runs.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
OUTPUT_WIDTH = 88
EXAMPLE_PATTERN = re.compile(
    r"(?P<source>^```(?P<language>python|sh)\n(?P<code>.*?)^```\n)(?:\n```output\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)


def run_commands(script: str) -> None:
    """Run each `learnscape` line of `script` in this process. Raise RuntimeError if one fails."""
    for line in script.replace("\\\n", " ").splitlines():
        if line.startswith("learnscape "):
            try:
                main(shlex.split(line, comments=True)[1:])
            except SystemExit as exit_request:
                if exit_request.code:
                    raise RuntimeError(f"`{line}` exited with {exit_request.code}.") from None


def format_line(line: str) -> str:
    """Wrap `line` at `OUTPUT_WIDTH` if it is a sentence. A row of a table stays on one line."""
    return textwrap.fill(line, OUTPUT_WIDTH) if line.endswith(".") else line.rstrip()


def run_examples(page: Path) -> str:
    """Run the examples of `page` in the working directory, and return its text with their current output."""
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {"__name__": "__main__"}

    def run_example(match: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            if match["language"] == "python":
                exec(compile(match["code"], page.name, "exec"), namespace)
            else:
                run_commands(match["code"])
        if match["output"] is None:
            return match["source"]
        output = "".join(f"{format_line(line)}\n" for line in stream.getvalue().splitlines())
        return f"{match['source']}\n```output\n{output}```\n"

    return EXAMPLE_PATTERN.sub(run_example, page.read_text(encoding="utf-8"))


def update_page(page: Path) -> None:
    """Replace the output and the figures of the examples on `page`."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        text = run_examples(page)
        page.write_text(text, encoding="utf-8")
        # Of several files with one name, the first that was saved is copied last.
        for figure_path in sorted(Path().rglob("*.png"), key=lambda path: -path.stat().st_mtime):
            image_path = f"images/{page.stem}-{figure_path.name}"
            if image_path in text:
                shutil.copyfile(figure_path, page.parent / image_path)


if __name__ == "__main__":
    pages = [Path(argument).resolve() for argument in sys.argv[1:]]
    for page in pages or [page for page in PAGES if EXAMPLE_PATTERN.search(page.read_text(encoding="utf-8"))]:
        update_page(page)
