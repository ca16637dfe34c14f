"""The built-in tables of the Niches and Contexts pages. A script includes the function that builds its table."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnscape.runs.app.scripts import ScriptVariable
from learnscape.worlds.niche.sunspots import load_sunspots

__all__ = ["LAGGED_SUNSPOTS", "PIECEWISE", "REGIONS", "SUNSPOTS", "Example"]


def build_piecewise_table() -> pd.DataFrame:
    """Build a table with three regimes along x, and a little noise."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 9, 450)
    y = np.select([x < 3, x < 6], [x * x, 6 - x], 4 + 3 * np.sin(3 * x))
    return pd.DataFrame({"x": x, "y": y + rng.normal(0, 0.1, len(x))})


def build_regions_table() -> pd.DataFrame:
    """Build a table with three regimes in the plane of a and b, and a little noise."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 4, (2, 1000))
    y = np.select([a < 1.6, b < 2], [a * b, a + b], a - b)
    return pd.DataFrame({"a": a, "b": b, "y": y + rng.normal(0, 0.05, len(a))})


def build_sunspot_table() -> pd.DataFrame:
    """Build the series of Edmonds' experiment: 739 monthly sunspot numbers."""
    return load_sunspots(739)


def build_lagged_sunspot_table() -> pd.DataFrame:
    """Build that series with its values 1, 2, 4, 8 and 16 months earlier."""
    sunspots = load_sunspots(739)["sunspots"]
    lags = {f"x{lag}": sunspots.shift(lag) for lag in (1, 2, 4, 8, 16)}
    return pd.DataFrame({**lags, "sunspots": sunspots}).dropna()


class Example(NamedTuple):
    """A built-in table, with a sentence on it."""

    build_table: Callable[[], pd.DataFrame]
    description: str

    def load_table(self) -> ScriptVariable:
        """Return the table, as the script's variable `data`."""
        source = inspect.getsource(self.build_table)
        imports = tuple(line for name, line in _IMPORTS.items() if name in self.build_table.__code__.co_names)
        code = f"\n{source}\n\ndata = {self.build_table.__name__}()"
        return ScriptVariable("data", self.build_table(), code, ("import pandas as pd", *imports))


_IMPORTS = {"np": "import numpy as np", "load_sunspots": "from learnscape.worlds import load_sunspots"}
_LAG_SENTENCE = "x1, x2, x4, x8 and x16 are the sunspot numbers that many months earlier."
SUNSPOTS = Example(
    build_sunspot_table,
    f"Monthly sunspot numbers from 1749, as in Edmonds' experiment. In formulas, x is the month, and {_LAG_SENTENCE}",
)
LAGGED_SUNSPOTS = Example(build_lagged_sunspot_table, f"Monthly sunspot numbers from 1749. {_LAG_SENTENCE}")
PIECEWISE = Example(
    build_piecewise_table,
    "A made-up table with three laws and a little noise: y is x² below x = 3, 6 − x up to 6, and then 4 + 3 sin(3x).",
)
REGIONS = Example(
    build_regions_table,
    "A made-up table with three laws in a plane: y is a·b where a < 1.6, and elsewhere a + b where b < 2, or a − b.",
)
