"""The options that settle how a graph file is read."""

from typing import NamedTuple

__all__ = ["GraphOptions"]


class GraphOptions(NamedTuple):
    """The parameters of `read_graph` with the same names. None leaves the choice to the file."""

    directed: bool | None = None
    weight: str | None = None
    endpoints: str | None = None
    node_label: str | None = None
