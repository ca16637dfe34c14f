"""The catalogue of games, by name."""

import inspect
from collections.abc import Callable
from typing import TypeAlias

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import build_from_spec
from learnscape.agents.games.catalogue.axelrod import AxelrodGame
from learnscape.agents.games.catalogue.compression import CompressionGame
from learnscape.agents.games.catalogue.conformity import ConformityGame
from learnscape.agents.games.catalogue.evolving_priors import EvolvingPriorsGame
from learnscape.agents.games.catalogue.moran import MoranGame
from learnscape.agents.games.catalogue.naming import NamingGame
from learnscape.agents.games.catalogue.open_naming import OpenNamingGame
from learnscape.agents.games.catalogue.rewiring import create_voter_game
from learnscape.agents.games.catalogue.signalling import SignallingGame
from learnscape.agents.games.game import Game, overrides_hook

__all__ = ["GAMES", "GameLike", "resolve_game"]

GameLike: TypeAlias = Game | type[Game] | str

#: The class or the factory of each game that has a name.
GAMES: dict[str, Callable[..., Game]] = {
    "voter": create_voter_game,
    "naming": NamingGame,
    "open-naming": OpenNamingGame,
    "conformity": ConformityGame,
    "moran": MoranGame,
    "axelrod": AxelrodGame,
    "signalling": SignallingGame,
    "compression": CompressionGame,
    "evolving-priors": EvolvingPriorsGame,
}
_HOOK_NAMES = [name for name, member in vars(Game).items() if inspect.isfunction(member) and not name.startswith("_")]


def resolve_game(game: GameLike) -> Game:
    """Return the game that a name with parameters, a class or an instance stands for."""
    if isinstance(game, str):
        game = build_from_spec("game", game, GAMES)
    elif isinstance(game, type) and issubclass(game, Game):
        game = game()
    if not isinstance(game, Game):
        raise InputError(f"game must be a Game or the name of one, not {game!r:.60}.", parameter="game")
    if not overrides_hook(game, "run_interaction") and not overrides_hook(game, "update_agent"):
        raise InputError(
            f"{type(game).__name__} must define run_interaction or update_agent. If all changes happen in "
            "update_population, let its body be `pass`.",
            parameter="game",
        )
    for hook_name in _HOOK_NAMES:
        if overrides_hook(game, hook_name):
            _check_hook_signature(game, hook_name)
    return game


def _check_hook_signature(game: Game, hook_name: str) -> None:
    expected_names = list(inspect.signature(getattr(Game, hook_name)).parameters)
    try:
        inspect.signature(getattr(game, hook_name)).bind(*expected_names[1:])
    except TypeError:
        raise InputError(
            f"{type(game).__name__}.{hook_name} must take ({', '.join(expected_names)}).", parameter="game"
        ) from None
