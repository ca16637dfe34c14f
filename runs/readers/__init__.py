"""Readers of users' files: tables, graphs, tasks and sequences."""
