"""The options that settle how a graph's file is read."""

from typing import Annotated

import typer

__all__ = ["DirectedOption", "EndpointsOption", "NodeLabelOption", "WeightOption"]

DirectedOption = Annotated[
    bool | None,
    typer.Option(
        "--directed/--undirected",
        help="In an edge list or a matrix, whether only the source teaches the target. By default, as the file says.",
    ),
]
WeightOption = Annotated[
    str | None, typer.Option(help="The column or attribute of edge weights, or '' for equal weights.")
]
EndpointsOption = Annotated[
    str | None, typer.Option(help="An edge list's columns of nodes: who,whom, or 2,3 if it has no header.")
]
NodeLabelOption = Annotated[
    str | None, typer.Option(help="The attribute that labels nodes in GraphML, GEXF or GML, or '' for their ids.")
]
