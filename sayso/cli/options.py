"""Options that several commands share."""

import getpass
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AgentName = Annotated[str | None, typer.Option("--agent", help="The agent; the first listed unless set.")]
CallId = Annotated[str, typer.Argument(metavar="ID", help="The id at the foot of the card.")]


def operator() -> str:
    """Who the record names for an act in the terminal."""
    return f"terminal:{getpass.getuser()}"
