"""The Mesa agent of an interaction world."""

from collections.abc import Hashable
from typing import Any

import mesa

from learnscape.agents.games.fields import RESERVED_NAMES

__all__ = ["GameAgent"]


class GameAgent(mesa.Agent):
    """The agent at one node: a view on the world's arrays, whose fields can be read and set as attributes.

    Args:
        model: The `InteractionWorld`, which creates one agent for each node.
        node_index: The index of the node in the graph's order.
    """

    def __init__(self, model: Any, node_index: int) -> None:
        self.node_index = node_index
        super().__init__(model)

    @property
    def node(self) -> Hashable:
        """The label of this agent's node in the graph."""
        return self.model.nodes[self.node_index]

    def step(self) -> None:
        """Run one update of the game, which this agent initiates."""
        self.model.update_agent(self.node_index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in RESERVED_NAMES:
            raise AttributeError(name)
        return getattr(self.model.agent_array[self.node_index], name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or name in RESERVED_NAMES:
            super().__setattr__(name, value)
        else:
            setattr(self.model.agent_array[self.node_index], name, value)
