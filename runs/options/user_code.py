"""The options that name a user's own code."""

from typing import Annotated

import typer

__all__ = ["LearnersOption", "ReportersOption"]

LearnersOption = Annotated[str | None, typer.Option(help="Your subclass of Learner, as path.py:Name.")]
ReportersOption = Annotated[
    list[str] | None,
    typer.Option(help="Your function of the world, as path.py:name, which adds a measure. It can be repeated."),
]
