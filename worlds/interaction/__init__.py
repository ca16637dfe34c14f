"""The interaction world: persistent agents that play a game on a graph."""
