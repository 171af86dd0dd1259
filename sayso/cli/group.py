"""What all commands share: the `.env` file, and errors as one message."""

import os
from typing import Any

import typer
from typer.core import TyperGroup

from sayso.agent.errors import SaysoError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except SaysoError as error:
            typer.echo(str(error), err=True)
            raise typer.Exit(1) from None


def load_env_file(context: typer.Context) -> None:
    """The hook and the gateway run in a folder that the gated agent can write to, so they read nothing from it."""
    from dotenv import load_dotenv

    try:
        # In a container the file may be another user's, with its settings already in the environment.
        if context.invoked_subcommand not in ("hook", "mcp") and os.access(".env", os.R_OK):
            load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
    except ValueError:
        raise SaysoError(".env is not UTF-8 text. Save it as UTF-8.") from None
