"""The attributes that a user's code adds to a world and its agents. They are the memory of such a model."""

import contextlib
import copy
from collections.abc import Collection, Sequence
from typing import Any

import mesa

__all__ = ["UserAttributes"]


class UserAttributes:
    """The values that the user's attributes had before the first step, to which a restart returns.

    Args:
        world: The world.
        agents: Its agents. The list may be filled later.
        builtin_names: The names of the attributes that a world or an agent has without a user's code.
    """

    def __init__(self, world: mesa.Model, agents: Sequence[mesa.Agent], builtin_names: Collection[str]) -> None:
        self._world = world
        self._agents = agents
        self._builtin_names = builtin_names
        self._initial_values = self._copy_values(self._get_current_values())

    @property
    def is_empty(self) -> bool:
        """Whether neither the world nor any agent has an attribute of the user's."""
        return not any(self._get_current_values())

    def restore_initial_values(self) -> None:
        """Replace the user's attributes with new copies of their initial values."""
        owners = [self._world, *self._agents]
        for owner, values in zip(owners, self._get_current_values(), strict=True):
            for name in values:
                del vars(owner)[name]
        # Agents that were created after the first step have no initial values.
        for owner, values in zip(owners, self._copy_values(self._initial_values), strict=False):
            vars(owner).update(values)

    def _get_current_values(self) -> list[dict[str, Any]]:
        return [
            {name: value for name, value in vars(owner).items() if name not in self._builtin_names}
            for owner in (self._world, *self._agents)
        ]

    def _copy_values(self, values_by_owner: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Copy deeply, but keep references to the world, its own parts and its agents."""
        world_parts = [value for name, value in vars(self._world).items() if name in self._builtin_names]
        memo = {id(shared): shared for shared in (self._world, *world_parts, *self._agents)}
        copies = [dict(values) for values in values_by_owner]
        for values in copies:
            for name, value in values.items():
                with contextlib.suppress(TypeError):  # an open file or a lock cannot be copied, and holds no memory
                    values[name] = copy.deepcopy(value, memo)
        return copies
