"""Reading Pajek's networks.

networkx parses a section at a time, because in a whole file it takes a second section for edges of the first, merges
vertices with equal labels, and skips a weight or a section that it does not understand.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["parse_pajek"]

#: One line declares the number of vertices, and networkx needs about 500 bytes for each.
MAX_VERTEX_COUNT = 5_000_000
#: The keywords of a project file's blocks of data about vertices. Each block has a *Vertices section of its own.
_DATA_KEYWORDS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_VERTEX_PATTERN = re.compile(r'(?P<id>\d{1,9})(?:\s+(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+)).*)?')
#: Two vertices and a weight, which drawing attributes or times may follow.
_EDGE_PATTERN = re.compile(rf"(?P<edge>\d+\s+\d+(?:\s+{_NUMBER})?)(?:\s+(?:\[|[a-zA-Z]+\d?\s).*)?")
_LIST_PATTERN = re.compile(r"\d+(?:\s+\d+)*")
_MATRIX_ROW_PATTERN = re.compile(rf"{_NUMBER}(?:\s+{_NUMBER})*")


class _Line(NamedTuple):
    location: str
    text: str


class _Section(NamedTuple):
    heading: _Line
    lines: list[_Line]

    @property
    def keyword(self) -> str:
        return self.heading.text.split()[0].lower()


def parse_pajek(file_name: str, text: str) -> nx.Graph:
    """Parse a network. Nodes go by their numbers, and have a `label`. With any arc, an edge is a pair of arcs."""
    vertex_section, *edge_sections = _select_network_sections(file_name, _split_sections(file_name, text))
    labels = _parse_vertices(vertex_section)
    parts = [_parse_edges(section, labels) for section in edge_sections if section.lines]
    is_directed = any(part.is_directed() for part in parts)
    graph = nx.MultiDiGraph() if is_directed else nx.MultiGraph()
    graph.add_nodes_from((vertex, {"label": label}) for vertex, label in labels.items())
    for part in parts:
        graph.add_edges_from((part.to_directed() if is_directed else part).edges(data=True))
    return graph


def _split_sections(file_name: str, text: str) -> list[_Section]:
    sections: list[_Section] = []
    for line_number, line_text in enumerate(text.splitlines(), 1):
        line = _Line(f"{file_name}, line {line_number}", line_text.strip())
        if line.text.startswith("*"):
            sections.append(_Section(line, []))
        elif line.text and not line.text.startswith("%"):
            if not sections:
                raise InputError(f"{line.location} precedes *Vertices. Begin a comment with %.")
            sections[-1].lines.append(line)
    return sections


def _select_network_sections(file_name: str, sections: list[_Section]) -> list[_Section]:
    """Return the *Vertices section of the only network, followed by its sections of edges."""
    network_sections: list[_Section] = []
    is_in_network = True
    for section in sections:
        if section.keyword == "*network":
            is_in_network = True
        elif section.keyword in _DATA_KEYWORDS:
            is_in_network = False
            add_reader_note(
                f'{section.heading.location}: "{section.heading.text[:60]}" is not used.', should_warn=False
            )
        elif is_in_network:
            if section.keyword == "*vertices" and network_sections:
                raise InputError(f"{section.heading.location} begins a second network. Save it in a file of its own.")
            network_sections.append(section)
    if not network_sections or network_sections[0].keyword != "*vertices":
        raise InputError(f"{file_name} cannot be read as a Pajek network: it does not begin with *Vertices.")
    return network_sections


def _parse_vertices(section: _Section) -> dict[str, str]:
    """Return the label of each vertex, by its number. A vertex that is not listed is labeled by its number."""
    count = re.fullmatch(r"\S+\s+(\d{1,9})(\s+\d+)?", section.heading.text)
    if not count or int(count[1]) > MAX_VERTEX_COUNT:
        raise InputError(f"{section.heading.location}: *Vertices needs their number, up to {MAX_VERTEX_COUNT:,}.")
    labels = {vertex: vertex for vertex in map(str, range(1, int(count[1]) + 1))}
    for line in section.lines:
        match = _match_line(_VERTEX_PATTERN, line, "a number and a label")
        _check_vertices(line, [match["id"]], labels)
        labels[match["id"]] = match["quoted"] or match["bare"] or match["id"]
    return labels


def _parse_edges(section: _Section, labels: dict[str, str]) -> nx.Graph:
    if section.keyword not in ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"):
        raise InputError(f"{section.heading.location}: the section {section.keyword[:60]} is not supported.")
    heading = "*edges" if section.keyword.startswith("*edges") else "*arcs"
    return nx.parse_pajek(["*vertices 0", heading, *_list_edge_lines(section, labels)])


def _list_edge_lines(section: _Section, labels: dict[str, str]) -> Iterator[str]:
    """Yield each edge of `section` as two vertices and an optional weight."""
    for row_number, line in enumerate(section.lines, 1):
        if section.keyword == "*matrix":
            weights = _match_line(_MATRIX_ROW_PATTERN, line, "a row of numbers")[0].split()
            if not len(weights) == len(section.lines) == len(labels):
                raise InputError(f"{line.location}: the matrix needs {len(labels):,} rows and columns.")
            yield from (f"{row_number} {target} {weight}" for target, weight in enumerate(weights, 1) if float(weight))
        elif section.keyword.endswith("list"):
            source, *targets = _match_line(_LIST_PATTERN, line, "a list of vertex numbers")[0].split()
            _check_vertices(line, [source, *targets], labels)
            yield from (f"{source} {target}" for target in targets)
        else:
            edge = _match_line(_EDGE_PATTERN, line, "two vertex numbers and an optional weight")["edge"]
            _check_vertices(line, edge.split()[:2], labels)
            yield edge


def _match_line(pattern: re.Pattern[str], line: _Line, description: str) -> re.Match[str]:
    match = pattern.fullmatch(line.text)
    if not match:
        raise InputError(f'{line.location}: "{line.text[:60]}" is not {description}.')
    return match


def _check_vertices(line: _Line, vertices: list[str], labels: dict[str, str]) -> None:
    for vertex in vertices:
        if vertex not in labels:
            raise InputError(f"{line.location}: there is no vertex {vertex}. They run from 1 to {len(labels):,}.")
