"""CPU time of reading large edge lists, sequences and matrices, beside pandas with the same result."""

import os
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from readers import measure_cpu_seconds
from timing import format_duration, print_row, print_table_header

from learnscape.runs.readers.graphs import load_graph
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.sequences.files import read_sequences
from learnscape.runs.readers.sequences.transitions import find_transitions

ROW_COUNT = 1_000_000
NODE_COUNT = 100_000
SEQUENCE_LENGTH = 20
MATRIX_SIZE = 1000


def write_inputs():
    """Write files of `ROW_COUNT` edges, steps or entries."""
    rng = np.random.default_rng(1)
    edges = pd.DataFrame(rng.integers(NODE_COUNT, size=(ROW_COUNT, 2)), columns=["source", "target"])
    edges.to_csv("numbered.txt", sep=" ", index=False, header=False)
    named_edges = "user" + edges.astype(str)
    named_edges.assign(weight=rng.random(ROW_COUNT).round(3)).to_csv("named.csv", index=False)

    chains, generations = np.divmod(np.arange(ROW_COUNT), SEQUENCE_LENGTH)
    states = rng.choice(["red", "green", "blue"], ROW_COUNT)
    pd.DataFrame({"chain": chains, "generation": generations, "state": states}).to_csv("long.csv", index=False)
    pd.DataFrame(states.reshape(-1, SEQUENCE_LENGTH)).add_prefix("t").to_csv("wide.csv", index_label="id")
    pd.DataFrame(rng.dirichlet(np.ones(MATRIX_SIZE), MATRIX_SIZE)).to_csv("matrix.csv")


def read_states(path):
    """Read the sequences of states in `path`."""
    table = read_raw_table(path, allow_space_separator=True)
    return read_sequences(table, dict.fromkeys(["state", "sequence", "step"]), ["state"])


def read_matrix(path):
    """Read the transition matrix in `path`."""
    return find_transitions(read_raw_table(path, allow_space_separator=True))


def index_nodes(edges):
    """Number the nodes of `edges`, as a graph needs."""
    return pd.factorize(edges.iloc[:, :2].to_numpy().ravel())


def compare_readers(label, path, read_file, arrange_table, **csv_options):
    """Print the times of `read_file`, of `pandas.read_csv`, and of the latter followed by `arrange_table`."""
    read_csv = partial(pd.read_csv, path, **csv_options)
    seconds, *peer_seconds = measure_cpu_seconds(partial(read_file, path), read_csv, lambda: arrange_table(read_csv()))
    cells = [f"{format_duration(peer)} ({seconds / peer:.1f}×)" for peer in peer_seconds]
    print_row(label, format_duration(seconds), *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        write_inputs()
        columns = "File", "learnscape", "`read_csv` (our time over its)", "`read_csv`, then indexing or sorting"
        print_table_header("Reading a million edges, steps or entries", *columns)
        compare_readers("numbered edges", "numbered.txt", load_graph, index_nodes, sep=" ", header=None)
        compare_readers("named, weighted edges", "named.csv", load_graph, index_nodes)
        compare_readers("long table", "long.csv", read_states, lambda table: table.sort_values(["chain", "generation"]))
        compare_readers("wide table", "wide.csv", read_states, lambda table: table.set_index("id").stack())
        compare_readers("matrix", "matrix.csv", read_matrix, pd.DataFrame.to_numpy, index_col=0)
