"""What the finished runs of a sweep have fixed for all its later runs."""

from dataclasses import dataclass, field
from typing import Any

__all__ = ["Baseline"]


@dataclass
class Baseline:
    """The defaults and inputs that a sweep began with. They take precedence over this release's defaults and readers.

    Attributes:
        world: The world of the finished runs, or None if there are none.
        default_values: The default of each parameter when the sweep began.
        series_interval: The interval of the stored time series, or 0 if there are none.
        snapshots: The archive of each input file as it was first read, by `compute_snapshot_key`.
        format_1_release: The release that began the sweep, if it did so in format 1, which had no snapshots.
        graph_hashes: With a `format_1_release`, the content hashes of the stored graphs.
    """

    world: str | None = None
    default_values: dict[str, Any] = field(default_factory=dict)
    series_interval: int = 0
    snapshots: dict[str, bytes] = field(default_factory=dict)
    format_1_release: str | None = None
    graph_hashes: set[str] = field(default_factory=set)
