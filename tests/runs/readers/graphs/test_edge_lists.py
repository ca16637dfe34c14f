import networkx as nx
import pytest

from learnscape.agents import InputError


@pytest.mark.parametrize(
    "text",
    [
        "01,2,0.5\n2,3,1\n",
        "01 2 0.5\n2  3\n",
        "# my network, 2024\n01\t2\t0,5\n2\t3\t1\n",
        "My network\n\nTo;From;Weight\n2;01;0,5\n3;2;1\n",
        ",source,target,strength\n0,01,2,0.5\n1,2,3,1\n",
        "a,b,c\n01,2,0.5\n2,3,1\n",
        "01 2 {'colour': 'red', 'weight': 0.5}\n2 3 {}\n",
        "01 2 {'value': 0.5}\n2 3 {'value': 1}\n",
        "count,source,target\n0.5,01,2\n1,2,3\n",
        "year,frequency,target_id,km,source_id\n2020,0.5,2,7,01\n2021,1,3,8,2\n",
        "weight,who,whom\n0.5,01,2\n1,2,3\n",
        "time,who,whom,minutes\n20,01,2,0.5\n40,2,3,1\n",
        "# weight source target\n0.5 01 2\n1 2 3\n",
        "# from Ann to Bo\n01 2 0.5\n2 3 1\n",
        "01,2,0.5\n2.0,3,1\n",
        "% sym positive\n01 2 0.5 1700000000\n2 3 1 1700000060\n",
        "01,2,0.5\n2,3,1\n\nCollected by Lee\n",
    ],
)
def test_each_layout_gives_the_same_edges(parse_graph, text):
    assert parse_graph(text)[:3] == (["01", "2", "3"], [("01", "2", 0.5), ("2", "3", 1)], False)


def test_networkx_edge_list_round_trips(parse_graph, tmp_path):
    graph = nx.les_miserables_graph()
    nx.write_edgelist(graph, tmp_path / "e.txt")
    expected_edges = sorted((*sorted(nodes), weight) for *nodes, weight in graph.edges(data="weight"))
    assert parse_graph((tmp_path / "e.txt").read_text()).edges == expected_edges


@pytest.mark.parametrize(
    "text",
    [
        "teacher,parent\nparent,child\nchild,peer\npeer,teacher\n",
        "aunt,uncle\nteacher,student\nuncle,niece\n",
        "teacher,student,3\nAnn,Bo,1\n",
        "a,b\nb,a\n",
        "a,b\ni,j\nc,d\n",
        "Ann,Bo\nBo,Cy\nteacher,student\n",
        "6,8,1\n10,9,3\n11,3,4\n",
        "a,b\nc,d\nd,e\n",
        "p1,p2\np3,p4\np4,p5\n",
        "Ann,Bo\nCy,Di\nEd,Flo\n",
        "Ann,Bo,friend\nBo,Cy,rival\n",
        "1,2,5\n2,1,3\n5,1,1\n",
        "#mesa,#python\nnumpy,#mesa\n",
    ],
)
def test_no_edge_is_taken_for_a_header(parse_graph, text):
    expected_pairs = sorted(sorted(line.split(",")[:2]) for line in text.split())
    assert [list(edge[:2]) for edge in parse_graph(text).edges] == expected_pairs


@pytest.mark.parametrize("header", ["person1,person2", "V1,V2", "0,1", "u,v", "#who,whom", "FromNodeId,ToNodeId"])
def test_no_header_is_taken_for_an_edge(parse_graph, header):
    assert parse_graph(f"{header}\nAnn,Bo\nBo,Cy\n").nodes == ["Ann", "Bo", "Cy"]


@pytest.mark.parametrize(("first_row", "node"), [("who,whom", "Ann"), ("parent,child", "child")])
def test_row_that_may_be_a_header_or_an_edge_needs_endpoints(parse_graph, first_row, node):
    text = f"{first_row}\n{node},Bo\nBo,Cy\n"
    with pytest.raises(InputError, match=r"line 1: .* could be a header or an edge.* endpoints= 1,2"):
        parse_graph(text)
    assert len(parse_graph(text, endpoints=first_row).edges) == 2
    assert len(parse_graph(text, endpoints="1,2").edges) == 3


def test_contact_list_has_a_time_and_two_nodes(parse_graph):
    graph = parse_graph("140 11 12\n140 13 14\n160 11 12\n180 12 13\n200 11 12\n220 14 15\n")
    assert graph.nodes == ["11", "12", "13", "14", "15"]
    assert [weight for *nodes, weight in graph.edges if nodes == ["11", "12"]] == [1, 1, 1]


def test_integer_weights_of_a_star_are_not_taken_for_nodes(parse_graph):
    assert parse_graph("9 2 3\n9 3 2\n9 4 2\n9 5 4\n").nodes == ["9", "2", "3", "4", "5"]


@pytest.mark.parametrize(
    ("text", "options", "weights", "note"),
    [
        ("source,target,km\nx,y,2\ny,z,3\n", {}, [2, 3], '"km" was read as the edge weight'),
        ("source,target,km\nx,y,2\ny,z,3\n", {"weight": ""}, [1, 1], 'not used: "km"'),
        ("source,target,year\nx,y,2020\ny,z,2021\n", {}, [1, 1], 'not used: "year"'),
        ("km,source,target\n2,x,y\n3,y,z\n", {}, [1, 1], "set weight="),
        ("source,target,km,visits\nx,y,2,4\ny,z,3,5\n", {}, [1, 1], "set weight="),
        ("source,target,km,visits\nx,y,2,4\ny,z,3,5\n", {"weight": "Visits"}, [4, 5], 'not used: "km"'),
        ("x y 1700000000\ny z 1700000060\n", {}, [1, 1], 'not used: "3"'),
        ("5,x,y\n3,y,z\n", {"weight": "1"}, [5, 3], ""),
        ("x y {'km': 2}\ny z {'km': 3}\n", {}, [1, 1], '"km" are not used'),
        ("% asym posweighted\nx y 2\ny z 3\n", {}, [2, 3], "set directed="),
        ("x y 2\ny z\n", {}, [2, 1], "line 2"),
    ],
)
def test_notes_state_which_numbers_are_weights(parse_graph, text, options, weights, note):
    graph = parse_graph(text, **options)
    assert graph.edges == [("x", "y", weights[0]), ("y", "z", weights[1])]
    assert note in graph.notes


@pytest.mark.parametrize(
    ("text", "directed", "expected_pairs"),
    [
        ("learner,teacher\nb,a\nc,b\n", None, ["ab", "bc"]),
        ("source,target\na,b\nb,c\n", True, ["ab", "bc"]),
        ("Source,Target,Type,Id,Label,Weight\na,b,Directed,0,,1\nb,c,Directed,1,,1\n", None, ["ab", "bc"]),
        ("source,target,type\na,b,directed\nb,c,undirected\n", None, ["ab", "bc", "cb"]),
        ("source,target,directed\na,b,0\nb,c,1\n", None, ["ab", "ba", "bc"]),
        ("from,direction,to\na,<-,b\nb,->,c\n", None, ["ba", "bc"]),
    ],
)
def test_directed_edges(parse_graph, text, directed, expected_pairs):
    graph = parse_graph(text, directed=directed)
    assert graph.is_directed
    assert graph.edges == [(*pair, 1) for pair in expected_pairs]
    assert parse_graph(text, directed=False)[1:3] == ([("a", "b", 1), ("b", "c", 1)], False)


@pytest.mark.parametrize(
    "text", ["from,to\n1,2\n3,\n", "1 2\n3\n", "from,to,weight\n1,2,1\n3,NA,NA\n", "from,to\n1,2.0\n3,\n"]
)
def test_row_with_no_target_is_an_isolated_node(parse_graph, text):
    assert parse_graph(text)[:2] == (["1", "2", "3"], [("1", "2", 1)])


def test_full_width_spelling_is_the_same_node(parse_graph):
    assert parse_graph("from,to\nA1,B\nＡ１,Ｃ\n").nodes == ["A1", "B", "Ｃ"]


def test_similar_labels_are_different_nodes(parse_graph):
    graph = parse_graph("from,to\nSox2,Nanog\nSOX2,Nanog\nSox2,Klf4\nUS,NA\n")
    assert graph.nodes == ["Sox2", "Nanog", "SOX2", "Klf4", "US", "NA"]
    assert '"Sox2", "SOX2" are different nodes' in graph.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\na,b,\nb,c,2\n", 'line 2, column "weight"'),
        ("source,target,weight\na,b,1\nb,,2\n", 'line 3, column "target" is empty'),
        ("source,target\na,b\n,c\n", 'line 3, column "source" is empty'),
        ("source,target,weight\na,b,1\nb,c,-2\n", "line 3: .* at least 0"),
        ("Ann,Bo,NaN\nBo,Cy,2\n", 'line 1, column "3": "NaN"'),
        ("target,weight\na,1\nb,2\n", "two columns"),
        ("source,target,count,value\na,b,1,2\n", "could be the edge weight. Select one with weight="),
        ("5,a,b\n3,b,c\n", "line 1: .* column 1 could be the edge weight"),
        ("Ann,likes,Bo\nBo,likes,Cy\n", "line 1 has 3 cells.* endpoints="),
        ("1 2 3 4\n2 3\n3 4 1\n", "line 1 has 4 cells"),
        ("source,target,direction\na,b,in\n", 'line 2, column "direction": "in" .* directed='),
    ],
)
def test_ambiguous_or_incomplete_file_is_refused(parse_graph, text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text)


@pytest.mark.parametrize("data", [True, False, ["weight"]])
@pytest.mark.parametrize("row_index", [0, 1])
def test_name_with_a_space_is_refused_or_quoted(parse_graph, data, row_index):
    edges = [("Cosette", "Marius", 2)]
    edges.insert(row_index, ("Jean Valjean", "Javert", 3))
    graph = nx.Graph()
    graph.add_weighted_edges_from(edges)
    text = "\n".join(nx.generate_edgelist(graph, data=data))
    with pytest.raises(InputError, match=rf"line {row_index + 1} has .* if names contain spaces"):
        parse_graph(text)
    assert parse_graph(text.replace("Jean Valjean", '"Jean Valjean"'), endpoints="1,2").nodes == list(graph)


@pytest.mark.parametrize("node", ["7", "007", "2E3", "-7", "# a comment"])
def test_long_list_of_numbered_nodes_keeps_each_spelling(parse_graph, node):
    rows = [f"{index}\t{index + 1}\t{index % 3 + 0.5}\n" for index in range(1000, 3000)]
    is_comment = node.startswith("#")
    rows.insert(1000, f"{node}\n" if is_comment else f"{node}\t1000\t2\n")
    graph = parse_graph("".join(rows))
    assert set(graph.nodes) - set(map(str, range(1000, 3001))) == (set() if is_comment else {node})
    assert ("2000", "2001", 2.5) in graph.edges


def test_first_row_that_is_in_no_other_edge_is_noted_when_read_as_an_edge(parse_graph):
    graph = parse_graph("x,y\na,b\nb,c\n")
    assert graph.nodes == ["x", "y", "a", "b", "c"]
    assert '"x" and "y" are in no other edge' in graph.notes
