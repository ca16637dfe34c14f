"""The positions of a graph's nodes in a figure, and the drawing of its edges."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from numpy.typing import NDArray
from scipy import sparse

from learnscape.viz.style import GREY
from learnscape.worlds.graphs.network import Network

__all__ = ["MAX_NODES", "compute_edge_points", "compute_layout", "create_legend_handle", "plot_edges"]

MAX_NODES = 1000
MAX_EDGES = 2000


def create_legend_handle(label: str, color: ColorType) -> Line2D:
    """Return a legend entry for nodes of one `color`."""
    return Line2D([], [], marker="o", linestyle="", color=color, label=label)


def compute_layout(network: Network) -> tuple[NDArray, NDArray, NDArray]:
    """Return node positions, the edges as one polyline broken by NaN, and the direction of each edge."""
    size = min(network.size, MAX_NODES)
    pairs = _sample_pairs(network, 10 * MAX_EDGES)
    if (pairs[1] - pairs[0] > 1).any():
        adjacency = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(size, size))
        positions = _embed_distances(sparse.csgraph.shortest_path(adjacency, "D", directed=False, unweighted=True))
        points = positions @ [1, 1j]  # rotated so that the edges of a lattice are horizontal and vertical
        points *= np.exp(-0.25j * np.angle(((points[pairs[0]] - points[pairs[1]]) ** 4).sum()))
        positions = np.column_stack([points.real, points.imag])
    else:  # independent chains or a line, in rows of alternating direction
        width = int(np.ceil(size**0.5))
        row_indices, column_indices = np.divmod(np.arange(size), width)
        positions = np.column_stack(
            [np.where(row_indices % 2, width - 1 - column_indices, column_indices), -row_indices]
        )
    return positions, *compute_edge_points(network, positions)


def compute_edge_points(network: Network, positions: NDArray) -> tuple[NDArray, NDArray]:
    """Return the edges and their directions, as `compute_layout` does, between nodes at given `positions`."""
    size = len(positions)
    first, second = _sample_pairs(network, MAX_EDGES)
    edge_points = np.stack([positions[first], positions[second], np.full((len(first), 2), np.nan)], axis=1).reshape(
        -1, 2
    )
    is_taught = network.teachers[:size, :size].toarray() > 0
    return edge_points, is_taught[second, first].astype(int) - is_taught[first, second]


def _sample_pairs(network: Network, max_count: int) -> NDArray:
    """Return at most `max_count` pairs of neighbors among the nodes that are drawn, the same ones at each call."""
    pairs = network.neighbor_pairs[:, network.neighbor_pairs[1] < MAX_NODES]
    return pairs[:, np.random.default_rng(0).permutation(pairs.shape[1])[:max_count]]


def plot_edges(ax: Axes, edge_points: NDArray, directions: NDArray) -> None:
    """Draw the edges that `compute_layout` returns."""
    line_width = float(np.clip(500 / max(len(edge_points), 1), 0.25, 0.8))
    ax.plot(*edge_points.T, color=GREY, linewidth=line_width, zorder=1)
    _plot_arrowheads(ax, edge_points, directions)


def _plot_arrowheads(ax: Axes, edge_points: NDArray, directions: NDArray) -> None:
    """Draw arrowheads on directed edges: forwards where `directions` is 1, and backwards where it is −1."""
    if directions.any():
        starts = edge_points[::3][directions != 0]
        ends = edge_points[1::3][directions != 0]
        vectors = (ends - starts) * directions[directions != 0, None]
        vectors = vectors / np.hypot(*vectors.T)[:, None]
        length = float(np.clip(1.5 / len(directions) ** 0.5, 0.05, 0.12))  # in inches
        head_style: dict = {
            "headwidth": 6,
            "headlength": 9,
            "headaxislength": 8,
            "width": length / 9,
            "units": "inches",
        }
        ax.quiver(
            *((starts + ends) / 2).T, *vectors.T, scale=1 / length, pivot="middle", color=GREY, zorder=1, **head_style
        )


def _embed_distances(distances: NDArray) -> NDArray:
    """Find points that approximate the graph `distances`: classical scaling, then stress majorization.

    networkx's spring layout takes seconds for a thousand nodes, and leaves rings and lattices folded.
    """
    distances = np.minimum(distances, distances[np.isfinite(distances)].max() + 1).astype(np.float32)
    rng = np.random.default_rng(0)
    squares = distances[:, rng.permutation(len(distances))[:50]] ** 2
    squares -= squares.mean(axis=0)
    singular_vectors, singular_values, _ = np.linalg.svd(
        squares - squares.mean(axis=1, keepdims=True), full_matrices=False
    )
    positions = singular_vectors[:, :2] * singular_values[:2] ** 0.5
    positions = (positions * distances.max() / np.ptp(positions) + rng.normal(0, 0.05, positions.shape)).astype(
        np.float32
    )
    weights = np.divide(1, distances**2, out=np.eye(len(distances), dtype=np.float32), where=distances > 0)
    for _ in range(min(200, 20_000 // len(distances))):
        current_distances = np.sqrt(sum(np.subtract.outer(vectors, vectors) ** 2 for vectors in positions.T) + 1e-6)
        ratios = weights * distances / current_distances
        positions = ((weights - ratios) @ positions + ratios.sum(axis=1, keepdims=True) * positions) / weights.sum(
            axis=1
        )[:, None]
    return positions
