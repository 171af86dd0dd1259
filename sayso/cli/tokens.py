"""`sayso token`."""

import json
import re
from typing import Annotated, Any

import typer

from sayso.agent.errors import SaysoError
from sayso.agent.people import channel_faults, is_user, people_faults
from sayso.cli.options import Json, operator

app = typer.Typer(help="Make, list and revoke tokens for the HTTP API.", no_args_is_help=True)
_SHOWN = ("id", "name", "owner", "slack_user", "channels", "tools", "events", "created_at")


@app.command()
def create(
    name: str,
    owner: Annotated[str | None, typer.Option(help="The Slack user who is the requester of its calls.")] = None,
    user: Annotated[str | None, typer.Option(help="The Slack user as whom it may decide.")] = None,
    channel: Annotated[list[str] | None, typer.Option(help="A channel that it may post to. Repeatable.")] = None,
    tool: Annotated[list[str] | None, typer.Option(help="A client tool that it serves in every run.")] = None,
    event: Annotated[list[str] | None, typer.Option(help="Events, such as 'ci:*', that it posts to any run.")] = None,
    vouch: Annotated[
        list[str] | None,
        typer.Option(
            help="While Slack is down: your word, good for a day, that --user is this user id or in this group."
        ),
    ] = None,
) -> None:
    """Make a token and print it, alone. It is not stored, so it cannot be shown again."""
    from sayso.api.people import look_up
    from sayso.assembly import RECORD, SERVICE, assemble
    from sayso.bot.directory import SlackUnreachable
    from sayso.jobs import tokens
    from sayso.jobs.authority import require_member

    faults = [*channel_faults("--channel", channel or ()), *people_faults("--vouch", vouch or ())]
    faults += (f"{one!r} is not a Slack user id (U012ABCDE)" for one in (owner, user) if one and not is_user(one))
    faults += [] if re.fullmatch(r"[\w.@ -]{1,64}", name) else ["a name has up to 64 letters, digits and . @ _ -"]
    faults += ["give --owner or --user, not both"] if owner and user and owner != user else []
    if faults:
        raise SaysoError("; ".join(faults))
    assembly = assemble(*({*SERVICE} - {"redis_url"} if user else RECORD))
    rights: dict[str, Any] = {
        "channels": tuple(channel or ()),
        "tools": tuple(tool or ()),
        "events": tuple(event or ()),
    }
    if user:
        try:
            person, groups = look_up(assembly.desk, user)
            require_member(person, "have a token")
            rights |= {"member_name": person.name, "groups": groups}
        except SlackUnreachable:
            if not vouch:
                raise SaysoError(
                    f"Slack is down, so {user} cannot be checked. Add --vouch {user} or --vouch @group."
                ) from None
            rights |= {"member_name": name, "groups": tuple(one for one in vouch if not is_user(one))}
        rights["confirmed_at"] = assembly.runtime.store.now()
    print(tokens.create(assembly.runtime, operator(), name, owner=owner, slack_user=user, **rights))


@app.command("list")
def list_tokens(as_json: Json = False) -> None:
    """List the tokens."""
    from sayso.assembly import open_database
    from sayso.cli.display import print_table
    from sayso.jobs import tokens

    rows = [{name: getattr(token, name) for name in _SHOWN} for token in tokens.listed(open_database())]
    if as_json:
        print(json.dumps(rows, default=str))
    else:
        cells = ([" ".join(value) if isinstance(value, tuple) else value for value in row.values()] for row in rows)
        print_table(
            ("Id", "Name", "Owner", "Decides as", "Channels", "Tools", "Events", "Made"), cells, "There are no tokens."
        )


@app.command()
def revoke(name: Annotated[str, typer.Argument(help="A token's id, or a name, for every token that has it.")]) -> None:
    """Revoke a token, at once."""
    from sayso.assembly import RECORD, assemble
    from sayso.jobs import tokens

    runtime = assemble(*RECORD).runtime
    if not (named := [token for token in tokens.listed(runtime.store.database) if name in (token.id, token.name)]):
        raise SaysoError("There is no such token. `sayso token list` shows them.")
    for token in named:
        tokens.revoke(runtime, operator(), token)
        print(f"Revoked {token.name} ({token.id}).")
