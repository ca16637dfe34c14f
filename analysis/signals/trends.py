"""Trends and contrasts of measures, with 95% intervals.

The generations of a chain depend on each other, so each chain is first reduced to one number. Intervals come from the
variation between chains.

Each function takes `values`: the columns condition, measure, chain, generation and value, with no missing value.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

__all__ = ["estimate_contrasts", "estimate_trends"]

_KEYS = ["condition", "measure"]


def estimate_trends(values: pd.DataFrame) -> pd.DataFrame:
    """Return the mean over chains of the least-squares slope per generation, with Student's interval."""
    summary = _summarize_chains(_compute_slopes(values))
    margin = _compute_margin(summary["variance"], summary["chain_count"] - 1)
    slope = summary["mean"]
    columns = {"slope": slope, "low": slope - margin, "high": slope + margin, "chain_count": summary["chain_count"]}
    return pd.DataFrame(columns).reset_index()


def estimate_contrasts(values: pd.DataFrame) -> pd.DataFrame:
    """Return the difference of each condition from each earlier one in slope and in last value, with Welch's interval.

    All conditions are compared up to the same generation: the last that half of the chains in each have reached.
    """
    last_generation = min(_find_last_generation(rows) for _, rows in values.groupby("condition", observed=True))
    values = values[values["generation"] <= last_generation]
    last_values = values[values["generation"] == last_generation].set_index([*_KEYS, "chain"])["value"]
    statistics = {"slope": _summarize_chains(_compute_slopes(values)), "last": _summarize_chains(last_values)}
    summary = pd.concat(statistics, names=["statistic"]).reset_index()
    pairs = summary.merge(summary, on=["measure", "statistic"], suffixes=("", "_baseline"))
    pairs = pairs[pairs["condition"].cat.codes > pairs["condition_baseline"].cat.codes]

    variance = pairs["variance"] + pairs["variance_baseline"]
    share = (pairs["variance"] / variance).fillna(0.5)
    degrees_of_freedom = 1 / (
        share**2 / (pairs["chain_count"] - 1) + (1 - share) ** 2 / (pairs["chain_count_baseline"] - 1)
    )
    margin = _compute_margin(variance, degrees_of_freedom)
    difference = pairs["mean"] - pairs["mean_baseline"]
    table = pairs[["measure", "statistic", "condition"]].assign(
        baseline=pairs["condition_baseline"],
        difference=difference,
        low=difference - margin,
        high=difference + margin,
        last_generation=last_generation,
    )
    return table.sort_values(["measure", "statistic", "baseline", "condition"], ignore_index=True)


def _find_last_generation(values: pd.DataFrame) -> int:
    """Return the last generation that at least half of the chains have reached."""
    return int(values.groupby("chain", observed=True)["generation"].max().quantile(0.5, "higher"))


def _compute_slopes(values: pd.DataFrame) -> pd.Series:
    """Return the least-squares slope of each chain and measure, or NaN if it has one generation."""
    keys = [values[name] for name in (*_KEYS, "chain")]
    points = values[["generation", "value"]]
    deviations = points - points.groupby(keys, observed=True).transform("mean")
    sums = deviations.mul(deviations["generation"], axis=0).groupby(keys, observed=True).sum()
    return sums["value"] / sums["generation"]


def _summarize_chains(chain_values: pd.Series) -> pd.DataFrame:
    """Return the mean over chains, the variance of that mean, and the number of chains that have a value."""
    groups = chain_values.groupby(level=_KEYS, observed=True)
    return pd.DataFrame({"mean": groups.mean(), "variance": groups.sem() ** 2, "chain_count": groups.count()})


def _compute_margin(variance: ArrayLike, degrees_of_freedom: ArrayLike) -> NDArray:
    return stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
