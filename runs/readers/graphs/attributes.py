"""Selecting the node labels and the edge weights of a graph that networkx has parsed."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import networkx as nx

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.graphs.options import GraphOptions
from learnscape.runs.readers.graphs.weights import select_weight_attribute
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["apply_attributes"]

#: The node attributes that hold names, in order of preference.
NAME_ATTRIBUTES = ("name", "label")
#: The node ids that igraph, yEd, Gephi and Pajek generate.
_GENERATED_ID_PATTERN = re.compile(r"n?\d+")


def apply_attributes(file_name: str, graph: nx.Graph, options: GraphOptions) -> nx.Graph:
    """Return `graph` with text labels for nodes, and a valid `weight` on every edge."""
    if options.directed is not None and options.directed != graph.is_directed():
        direction = "directed" if graph.is_directed() else "undirected"
        add_reader_note(
            f"{file_name} declares {direction} edges, and they were read so.", remedy="{directed} has no effect."
        )
    labels = _select_node_labels(file_name, graph, options.node_label)
    if any(node != label for node, label in labels.items()):
        graph = nx.relabel_nodes(graph, labels)
    _assign_weights(file_name, graph, options.weight)
    return graph


def _select_node_labels(file_name: str, graph: nx.Graph, node_label: str | None) -> dict[Hashable, str]:
    ids = {node: str(node) for node in graph}
    if node_label:
        labels = _get_attribute_values(graph, node_label)
        if defect := _describe_label_defect(labels):
            raise InputError(f'{file_name}: "{node_label}" cannot label the nodes: {defect}.', parameter="node_label")
        return labels
    if node_label == "" or not all(map(_GENERATED_ID_PATTERN.fullmatch, ids.values())):
        return ids
    for attribute_name in NAME_ATTRIBUTES:
        labels = _get_attribute_values(graph, attribute_name)
        if not any(labels.values()) or labels == ids:
            continue
        if defect := _describe_label_defect(labels):
            add_reader_note(f'{file_name}: "{attribute_name}" does not label the nodes: {defect}.')
            continue
        add_reader_note(
            f'{file_name}: the nodes are labeled by their "{attribute_name}".',
            remedy='For their ids, set {node_label} "".',
            should_warn=False,
        )
        return labels
    return ids


def _get_attribute_values(graph: nx.Graph, attribute_name: str) -> dict[Hashable, str]:
    """Return each node's value of `attribute_name`, in any letter case, or "" if it has none."""
    key = attribute_name.casefold()
    return {
        node: next((str(value) for name, value in attributes.items() if _has_value(name, value, key)), "")
        for node, attributes in graph.nodes(data=True)
    }


def _has_value(name: object, value: object, key: str) -> bool:
    return str(name).casefold() == key and value is not None


def _describe_label_defect(labels: Mapping[Hashable, str]) -> str:
    """Return why `labels` cannot identify nodes, or "" if they can."""
    unlabeled_nodes = [node for node, label in labels.items() if not label]
    if unlabeled_nodes:
        return f"it is missing at {format_labels(unlabeled_nodes, 3)}"
    repeated_labels = [label for label, count in Counter(labels.values()).items() if count > 1]
    return f"several nodes have {format_labels(repeated_labels, 3)}" if repeated_labels else ""


def _assign_weights(file_name: str, graph: nx.Graph, weight: str | None) -> None:
    default_attributes = graph.graph.get("edge_default")
    if not isinstance(default_attributes, dict):
        default_attributes = {}
    edges = list(graph.edges(data=True))
    examples = dict(default_attributes)
    for *_, attributes in edges:
        examples.update(attributes)
    numeric_names = [str(name) for name, value in examples.items() if not math.isnan(_convert_to_float(value))]
    # Text can be a weight only by request or by the name "weight", and is then refused with its edge.
    names = [str(name) for name in examples if weight or name in numeric_names or str(name).casefold() == "weight"]
    weight_name = select_weight_attribute(file_name, names, numeric_names, weight)

    unweighted_count = 0
    for source, target, attributes in edges:
        value = attributes.get(weight_name, default_attributes.get(weight_name))
        if value is None:
            unweighted_count += 1
            value = 1
        number = _convert_to_float(value)
        if not 0 <= number < math.inf:
            raise InputError(
                f'{file_name}: the "{weight_name}" of the edge from "{source}" to "{target}" is {value!r:.60}, and '
                "must be a number that is not negative.",
                remedy='Correct it, or set {weight} to another attribute or to "".',
            )
        attributes["weight"] = number
    if weight_name is not None and unweighted_count:
        add_reader_note(f'{file_name}: {unweighted_count:,} of the edges have no "{weight_name}", and have weight 1.')


def _convert_to_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
