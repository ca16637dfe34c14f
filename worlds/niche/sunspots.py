"""Monthly mean sunspot numbers, from 1749 to 2008.

The series is in the public domain. It comes from the National Geophysical Data Center of NOAA, as distributed with
statsmodels. The center interpolated the value for February 1824.
"""

from importlib.resources import files

import pandas as pd

from learnscape.agents._base.validation import check_integer

__all__ = ["load_sunspots"]


def load_sunspots(months: int | None = None) -> pd.DataFrame:
    """Load the monthly mean sunspot numbers, which start in January 1749.

    Args:
        months: The number of months to load. By default all 3,120 are loaded.

    Returns:
        A table with the columns `month` (a date) and `sunspots`.

    Raises:
        InputError: `months` is not a positive integer.

    Examples:
        >>> load_sunspots(2)["sunspots"].tolist()
        [58.0, 62.6]
    """
    row_count = None if months is None else check_integer("months", months)
    with files("learnscape.worlds.niche").joinpath("sunspots.csv").open() as file:
        return pd.read_csv(file, parse_dates=["month"], nrows=row_count)
