"""The transmission world: iterated learning on a graph."""
