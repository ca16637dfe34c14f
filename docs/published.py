"""Recompute every reproduction, and write published.md and its figures.

Usage: python docs/published.py
"""

from pathlib import Path

from learnscape.runs.reproductions.catalogue import REPRODUCTIONS, reproduce
from learnscape.runs.reproductions.claims import Reproduction

DOCS_DIRECTORY = Path(__file__).parent
FIGURE_DPI = 65
INTRODUCTION = """# Published results

```sh
learnscape reproduce red-blue --out published
```

With no name, the command computes every result below. This page is its output for seed 1, written by
`python docs/published.py`.

| Basis | Meaning |
|---|---|
| replication | The source reports the result, and we repeat its method. |
| computed from the paper's model | We compute what the model implies. There is no published number to match. |
| illustration with an assumed prior | We have no human data, and the outcome follows from the prior that we chose. |

A claim holds if at least 90% of its trials (seeds, starts or cases) support it, and holds in part if any do. Where a
source is qualitative, the test is ours and the row states it. The first five results are from a textbook chapter on
iterated learning, which also describes the studies of Kalish and of Suchow. Edmonds' are from "Learning appropriate
contexts" (2001), each over 20 seeds, with the figure from the first.
"""


def format_section(name: str, reproduction: Reproduction, image_path: str) -> str:
    """Return the Markdown section for the reproduction `name`, with a link to `image_path`."""
    rows = reproduction.to_frame().drop(columns="basis").to_numpy()
    lines = [
        f"## {reproduction.title}",
        "",
        f"`{name}`: {reproduction.basis}. {reproduction.note}".rstrip(),
        "",
        "| Claim | Published | Ours | Verdict |",
        "|---|---|---|---|",
        *(f"| {' | '.join(row)} |" for row in rows),
        "",
        f"![{reproduction.title}]({image_path})",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    """Write the page and its figures."""
    sections = [INTRODUCTION]
    for name in REPRODUCTIONS:
        reproduction = reproduce(name)
        image_path = f"images/published-{name}.png"
        reproduction.create_figure().savefig(DOCS_DIRECTORY / image_path, dpi=FIGURE_DPI)
        sections.append(format_section(name, reproduction, image_path))
    (DOCS_DIRECTORY / "published.md").write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
