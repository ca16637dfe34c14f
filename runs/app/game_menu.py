"""The games that the Interaction page offers: the catalogue, and those that `learnscape app --game` names.

A page can only select among them, so that no text from a browser names a Python file to run.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from learnscape.agents._base.validation import match_choice, parse_spec
from learnscape.agents.games.catalogue.rewiring import RewiringVoterGame
from learnscape.agents.games.game import Game
from learnscape.agents.games.registry import GAMES
from learnscape.runs.app.descriptions import describe_parameters
from learnscape.runs.readers.games import read_game
from learnscape.runs.readers.user_code.definitions import list_defaults, load_definition
from learnscape.runs.readers.user_code.files import split_code_spec

__all__ = ["GAME_MENU", "GameEntry", "add_user_games"]

#: The types of the parameters that have an input. Any other parameter keeps its value.
_INPUT_TYPES = (bool, int, float, str, type(None))


class GameEntry(NamedTuple):
    """One game in the menu.

    Attributes:
        name: A catalogue name, or path.py:Name.
        parameters: The initial value of each parameter that has an input.
        fixed_parameters: The other parameters that the user has given on the command line.
        tooltips: The description of each of `parameters`.
    """

    name: str
    parameters: dict[str, Any]
    fixed_parameters: dict[str, Any]
    tooltips: dict[str, str]

    def format_spec(self, parameters: dict[str, Any]) -> str:
        """Return the spec of this game with `parameters`. An empty input leaves its parameter at the default."""
        items = (self.fixed_parameters | parameters).items()
        arguments = ", ".join(f"{name}={value!r}" for name, value in items if value is not None)
        return f"{self.name}({arguments})" if arguments else self.name


def _create_entry(name: str, source: Any, given_parameters: Mapping[str, Any]) -> GameEntry:
    """Create the entry for `source`, which is a game, its class, or a function that creates it."""
    if isinstance(source, Game):
        values = {key: getattr(source, key) for key in list_defaults(type(source), 0, ())}
    else:
        values = list_defaults(source, 0, given_parameters)
    given_parameters = {match_choice("parameter", key, values): value for key, value in given_parameters.items()}
    parameters = {key: value for key, value in (values | given_parameters).items() if type(value) in _INPUT_TYPES}
    descriptions = describe_parameters(RewiringVoterGame if name == "voter" else source)
    return GameEntry(
        name,
        parameters,
        {key: value for key, value in given_parameters.items() if key not in parameters},
        {key: descriptions.get(key, f"The game's parameter {key}.") for key in parameters},
    )


#: The entries by label. The first is the page's initial game.
GAME_MENU = {name: _create_entry(name, factory, {}) for name, factory in GAMES.items()}


def add_user_games(specs: Iterable[str]) -> None:
    """Put the games that `specs` name first in the menu. Their files are run now, so that an error ends the command."""
    entries = {}
    for spec in specs:
        read_game(spec)
        file_name, _ = split_code_spec(spec)
        if file_name is None:
            name, parameters = parse_spec(spec)
            name = match_choice("game", name, GAMES)
            entries[name] = _create_entry(name, GAMES[name], parameters)
        else:
            definition = load_definition(spec, base_class=Game)
            name = f"{file_name}:{definition.name}"
            entries[name] = _create_entry(name, definition.value, definition.parameters)
    entries |= {label: entry for label, entry in GAME_MENU.items() if label not in entries}
    GAME_MENU.clear()
    GAME_MENU.update(entries)
