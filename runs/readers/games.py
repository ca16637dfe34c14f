"""Loading a game from the catalogue, or from a user's Python file."""

import os

from learnscape.agents.games.game import Game
from learnscape.agents.games.registry import resolve_game
from learnscape.runs.readers.user_code.arguments import replace_fields
from learnscape.runs.readers.user_code.definitions import Definition, load_definition
from learnscape.runs.readers.user_code.files import is_code_spec

__all__ = ["create_game", "read_game"]


def read_game(spec: str | os.PathLike[str], base_directory: str | os.PathLike[str] = ".") -> Game:
    """Create the game that `spec` names. A Python file is run, so it must be one that you trust.

    Args:
        spec: A catalogue name or `path.py:Name`, with any parameters: "models.py:NamingGame(bias=0.4)". A file that
            defines one game needs no name.
        base_directory: The directory that a relative path starts from.

    Returns:
        The game.

    Raises:
        InputError: The file is missing or fails, it has no such game, or a parameter is invalid.
    """
    spec = os.fspath(spec)
    return create_game(load_definition(spec, base_directory, Game)) if is_code_spec(spec) else resolve_game(spec)


def create_game(definition: Definition) -> Game:
    """Return the game that `definition` is or creates."""
    is_instance = isinstance(definition.value, Game)
    return resolve_game(replace_fields(definition) if is_instance else definition.create_instance())
