"""The sites of a niche world, and the rows of data in the neighborhood of each site."""

import math

import numpy as np
from numpy.typing import NDArray

__all__ = ["SiteGrid"]

#: A two-dimensional grid is made coarse enough that all its neighborhoods together hold about this many rows at most.
_MAX_NEIGHBORHOOD_ROWS = 1 << 20


class SiteGrid:
    """Sites over one or two columns. Distances are measured in ranks, so they depend on neither units nor skew.

    Over one column, each row is a site, and its neighborhood is the rows on either side. Over two columns, a site is
    a cell that contains at least one row, and its neighborhood is the rows nearest to the cell's center.

    Args:
        positions: The values of the columns that span the grid, with shape (1 or 2, row_count).
        neighborhood_size: The number of rows in a neighborhood. It is capped at the number of rows.

    Attributes:
        shape: The grid's width and height.
        cells: The cell coordinates of each site.
        row_sites: The site of each row.
        neighborhood_rows: The row indices of all neighborhoods, each as a contiguous slice. Slices may overlap.
        neighborhood_starts: For each site, the start of its slice of `neighborhood_rows`.
    """

    shape: tuple[int, int]
    cells: NDArray[np.intp]
    row_sites: NDArray[np.intp]
    neighborhood_rows: NDArray[np.intp]
    neighborhood_starts: NDArray[np.intp]

    def __init__(self, positions: NDArray[np.float64], neighborhood_size: int) -> None:
        axis_count, row_count = positions.shape
        self.neighborhood_size = min(neighborhood_size, row_count)
        sort_orders = np.argsort(positions, axis=1, kind="stable")
        self._sorted_positions = np.take_along_axis(positions, sort_orders, axis=1)
        if axis_count == 1:
            self._build_line(sort_orders[0])
        else:
            self._build_square(positions)

    def __len__(self) -> int:
        return len(self.cells)

    def find_nearest_sites(self, positions: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the site nearest to each new row, given the rows' `positions`."""
        return _find_nearest_points(self.cells, self._compute_coordinates(positions), 1)[:, 0]

    def find_nearest_agents(self, agent_sites: NDArray[np.intp], count: int) -> NDArray[np.intp]:
        """Return, for each site, the indices of the `count` nearest agents, where agent i is at `agent_sites[i]`."""
        return _find_nearest_points(self.cells[agent_sites], self.cells, min(count, len(agent_sites)))

    def _build_line(self, sort_order: NDArray[np.intp]) -> None:
        row_count = len(sort_order)
        sites = np.arange(row_count)
        self.shape = (row_count, 1)
        self.cells = np.column_stack([sites, np.zeros(row_count, np.intp)])
        self.row_sites = np.argsort(sort_order)
        self.neighborhood_rows = sort_order
        self.neighborhood_starts = np.clip(sites - self.neighborhood_size // 2, 0, row_count - self.neighborhood_size)

    def _build_square(self, positions: NDArray[np.float64]) -> None:
        row_count = positions.shape[1]
        cell_count = max(1, min(row_count, _MAX_NEIGHBORHOOD_ROWS // self.neighborhood_size))
        side_length = math.isqrt(cell_count - 1) + 1  # the square root, rounded up
        self.shape = (side_length, side_length)
        coordinates = self._compute_coordinates(positions)
        flat_cell_indices = np.rint(coordinates).astype(np.intp) @ (side_length, 1)
        occupied_cells, self.row_sites = np.unique(flat_cell_indices, return_inverse=True)
        self.cells = np.column_stack(np.divmod(occupied_cells, side_length))
        self.neighborhood_rows = _find_nearest_points(coordinates, self.cells, self.neighborhood_size).ravel()
        if self.neighborhood_size < row_count:
            self.neighborhood_starts = np.arange(len(self.cells)) * self.neighborhood_size
        else:  # every neighborhood is the entire table, so all sites share the first
            self.neighborhood_starts = np.zeros(len(self.cells), np.intp)

    def _compute_coordinates(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert `positions` to continuous grid coordinates. Tied values get the mean of their ranks."""
        coordinates = np.zeros((positions.shape[1], 2))
        for axis, (sorted_values, values) in enumerate(zip(self._sorted_positions, positions, strict=True)):
            ranks = (sorted_values.searchsorted(values, "left") + sorted_values.searchsorted(values, "right")) / 2
            coordinates[:, axis] = ranks / len(sorted_values) * self.shape[axis] - 0.5
        return coordinates


def _find_nearest_points(points: NDArray, queries: NDArray, count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` nearest `points` to each of `queries`."""
    from scipy.spatial import KDTree  # slow to import, and a one-dimensional world runs without it

    _, indices = KDTree(points).query(queries, count)
    return np.reshape(indices, (len(queries), count))
