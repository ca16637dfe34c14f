import io

import networkx as nx
import numpy as np
import pytest
import scipy.io

from learnscape.agents import InputError

BANNER = "%%MatrixMarket matrix coordinate"


@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize("node_count", [4, 160])
@pytest.mark.parametrize("layout", ["pandas", "numpy", "sparse", "dense"])
def test_matrix_written_by_another_library_round_trips(parse_graph, layout, node_count, is_directed):
    graph = nx.gnp_random_graph(node_count, 2.4 / node_count, seed=1, directed=is_directed)
    nx.set_edge_attributes(graph, {edge: index + 1 for index, edge in enumerate(graph.edges)}, "weight")
    file = io.BytesIO()
    if layout == "pandas":
        nx.to_pandas_adjacency(graph).to_csv(file)
    elif layout == "numpy":
        np.savetxt(file, nx.to_numpy_array(graph))
    else:
        scipy.io.mmwrite(file, nx.to_scipy_sparse_array(graph) if layout == "sparse" else nx.to_numpy_array(graph))
    parsed = parse_graph(file.getvalue())
    assert (len(parsed.nodes), parsed.is_directed) == (node_count, is_directed)
    parsed_graph = type(graph)()
    parsed_graph.add_weighted_edges_from(parsed.edges)
    parsed_graph.add_nodes_from(parsed.nodes)
    assert (nx.to_numpy_array(parsed_graph, parsed.nodes) == nx.to_numpy_array(graph)).all()


@pytest.mark.parametrize(
    "text",
    [
        '"","1","2","3"\n"1",0,1,0\n"2",1,0,0\n"3",0,0,0\n',
        '"1" "2" "3"\n"1" 0 1 0\n"2" 1 0 0\n"3" 0 0 0\n',
        "name,2,1,3\n1,1,-,\n2,-,1,\n3,,,-\n",
        f"{BANNER} pattern symmetric\n% a comment\n3 3 1\n2 1",
        f"{BANNER[1:]} pattern symmetric \r\n3 3 1\r\n2 1\r\n",
    ],
)
def test_each_layout_keeps_the_isolated_node(parse_graph, text):
    assert parse_graph(text)[:3] == (["1", "2", "3"], [("1", "2", 1)], False)


def test_triangular_matrix_needs_a_direction(parse_graph):
    text = ",a,b,c\na,,,\nb,2,,\nc,0,3,\n"
    with pytest.raises(InputError, match="one side of its diagonal"):
        parse_graph(text)
    assert parse_graph(text, directed=False).edges == [("a", "b", 2), ("b", "c", 3)]
    assert parse_graph(text, directed=True).edges == [("b", "a", 2), ("c", "b", 3)]


def test_fraction_in_an_integer_matrix_is_not_truncated(parse_graph):
    assert parse_graph(f"{BANNER} integer general\n2 2 1\n1 2 0.5\n").edges == [("1", "2", 0.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c,d\na,0,1,0,0\nb,1,0,0,0\nc,0,0,0,1\ne,0,0,1,0\n", 'Check "d", "e"'),
        (",a,b\na,0,-1\nb,1,0\n", 'row "a" has -1 in column "b"'),
        (f"{BANNER} real general\n2 3 1\n1 2 1\n", "2 × 3"),
        (f"{BANNER} real general\n2 2 3\n1 2 1\n", "cannot be read as Matrix Market"),
        (f"{BANNER} real general\n2 2 99999999999\n1 2 1\n", "more entries than it has"),
        (f"{BANNER} pattern general\n2 2 1\n1 2 5\n", "entries have values"),
    ],
)
def test_invalid_matrix_is_refused(parse_graph, text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text)
