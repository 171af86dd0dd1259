"""What all commands share: the `.env` file, and errors as one message."""

from typing import Any

import typer
from typer.core import TyperGroup

from sayso.agent.errors import SaysoError


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        from dotenv import load_dotenv

        try:
            try:
                load_dotenv(".env", encoding="utf-8-sig", interpolate=False)
            except ValueError:
                raise SaysoError(".env is not UTF-8 text. Save it as UTF-8.") from None
            return super().invoke(ctx)
        except SaysoError as error:
            typer.echo(str(error), err=True)
            raise typer.Exit(1) from None
