import contextlib
import io
import re
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.runs.readers.graphs import load_graph

MANUAL = (Path(__file__).parents[4] / "docs" / "graphs.md").read_text()
EXAMPLES = re.findall(r"^```text\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
PAJEK_VERTICES = '*Vertices 3\n1 "Ana Lee" 0.1 0.2 0.5\n2 O\'Neil\n3 "Cy"\n'


def build_graphml(content):
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="n" for="node" attr.name="name" attr.type="string"/>'
        '<key id="w" for="edge" attr.name="Weight" attr.type="string"/>'
        f'<graph id="G" edgedefault="undirected">{content}</graph></graphml>'
    )


@pytest.mark.parametrize("text", EXAMPLES)
def test_each_documented_layout_is_the_same_path(parse_graph, text):
    nodes, edges, *_ = parse_graph(text)
    graph = nx.MultiGraph()
    graph.add_weighted_edges_from(edge for edge in edges if edge[0] < edge[1])
    assert nx.to_numpy_array(graph, nodes).tolist() == [[0, 5, 0], [5, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("write_graph", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_file_written_by_networkx_round_trips(parse_graph, write_graph, graph_class):
    graph = graph_class()
    graph.add_weighted_edges_from([("Ana Lee", "Bö", 0.5), ("Bö", "Cy", 2.0), ("Bö", "Cy", 3.0), ("Cy", "Cy", 1.0)])
    graph.add_node("Di")
    file = io.BytesIO()
    write_graph(graph, file)
    assert parse_graph(file.getvalue())[:3] == (list(graph), sorted(graph.edges(data="weight")), graph.is_directed())


@pytest.mark.parametrize(
    ("ids", "names", "node_label", "expected_nodes"),
    [
        (["n0", "n1"], ["Ada", "Ben"], None, ["Ada", "Ben"]),
        (["n0", "n1"], ["Ada", "Ben"], "", ["n0", "n1"]),
        (["n0", "n1"], ["Ada", "Ada"], None, ["n0", "n1"]),
        (["0", "1"], ["1", "0"], None, ["1", "0"]),
        (["ada", "ben"], ["Ada Lee", "Ben Li"], None, ["ada", "ben"]),
        (["ada", "ben"], ["Ada Lee", "Ben Li"], "name", ["Ada Lee", "Ben Li"]),
    ],
)
def test_distinct_names_replace_generated_ids(parse_graph, ids, names, node_label, expected_nodes):
    nodes = "".join(
        f'<node id="{id_}"><data key="n">{name}</data></node>' for id_, name in zip(ids, names, strict=True)
    )
    assert parse_graph(build_graphml(nodes), node_label=node_label).nodes == expected_nodes


@pytest.mark.parametrize(
    "sections",
    [
        "*Arcs\n1 2 1 c Blue\n\n% both ways\n*Edges\n2 3\n",
        "*Edges\n2 3 1\n*Arcs\n1 2 1\n*Partition sex\n*Vertices 3\n1\n2\n1\n",
        "*Arcslist\n1 2\n2 3\n3 2\n",
        "*Matrix\n0 1.0 0\n0 0 1\n0 1 0\n",
    ],
)
def test_pajek_sections_are_all_read(parse_graph, sections):
    expected_edges = [("Ana Lee", "O'Neil", 1), ("Cy", "O'Neil", 1), ("O'Neil", "Cy", 1)]
    assert parse_graph(PAJEK_VERTICES + sections).edges == expected_edges


@pytest.mark.parametrize("vertices", ["", '1 "Ana"\n2 "Ana"\n'])
def test_pajek_vertices_without_distinct_labels_go_by_number(parse_graph, vertices):
    assert parse_graph(f"*Vertices 3\n{vertices}*Arcs\n*Edges\n1 2\n")[:3] == (["1", "2", "3"], [("1", "2", 1)], False)


def test_gexf_edges_have_their_own_direction(parse_graph):
    edges = '<edge id="0" source="a" target="b" type="directed"/><edge id="0" source="a" target="b" weight="2"/>'
    graph = parse_graph(f'<gexf xmlns="http://gexf.net/1.3"><graph><edges>{edges}</edges></graph></gexf>')
    assert graph.edges == [("a", "b", 1), ("a", "b", 2), ("b", "a", 2)]


def test_gml_may_repeat_an_edge_and_select_its_weight(parse_graph):
    text = "graph [ node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 km 3 ] edge [ source 1 target 2 km 4 ] ]"
    assert '"km" are not used' in parse_graph(text).notes
    assert parse_graph(text, weight="km").edges == [("1", "2", 3), ("1", "2", 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_graphml('<node id="a"/></graph><graph id="H">'), '2 graphs: "G", "H"'),
        (build_graphml('<node id="a"><graph><node id="b"/></graph></node>'), 'nested graph inside "a"'),
        (build_graphml('<hyperedge><endpoint node="a"/></hyperedge>'), "a hyperedge"),
        (build_graphml('<edge id="e" source="a" target="b"/>' * 2), "2 edges, of which only 1"),
        (build_graphml('<edge source="a" target="b"><data key="w">high</data></edge>'), 'from "a" to "b" is .high'),
        (PAJEK_VERTICES + "*Edges\n1 2 1,5\n", 'line 6: "1 2 1,5" is not'),
        (PAJEK_VERTICES + "*Edges\n1 4\n", "line 6: there is no vertex 4"),
        (PAJEK_VERTICES * 2, "line 5 begins a second network"),
        ("graph [ node [ id 1 ] ] graph [ ]", "more than one graph"),
    ],
)
def test_content_that_would_be_skipped_is_refused(parse_graph, text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text)


def test_option_that_does_not_apply_is_refused(parse_graph):
    with pytest.raises(InputError, match='weight does not apply to "ring"'):
        load_graph("ring", weight="km")
    with pytest.raises(InputError, match="endpoints does not apply"):
        parse_graph(PAJEK_VERTICES, endpoints="1,2")


@given(st.sampled_from(EXAMPLES), st.integers(0, 400), st.integers(0, 9), st.text('a01,;."\n\t /-#{', max_size=9))
def test_damaged_file_gives_a_graph_or_an_input_error(parse_graph, text, start, length, replacement):
    start %= len(text)
    with contextlib.suppress(InputError):
        graph = parse_graph(text[:start] + replacement + text[start + length :])
        assert all(weight >= 0 for *_, weight in graph.edges)
