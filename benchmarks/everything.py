"""Run every benchmark, each in its own process. Together they print the tables of docs/performance.md."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "transmission",
    "interaction",
    "niches",
    "markov",
    "contexts",
    "contexts_laws",
    "contexts_tables",
    "contexts_intervals",
    "priors",
    "fitting",
    "signals",
    "language_models",
    "sweeps",
    "app",
    "sizes",
    "commands",
    "readers",
    "graph_files",
    "intervals",
)

for name in SCRIPTS:
    print(f"\n## {name.capitalize()}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
