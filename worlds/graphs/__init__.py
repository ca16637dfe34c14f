"""Graphs: array representation, named topologies and metrics."""
