"""Tables for the terminal. Nothing that a person or a model wrote becomes markup or a control sequence."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayso.api.models import Call
from sayso.bot.views.arguments import shown, visible


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", no_wrap=position == 0)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table if table.row_count else Text(empty))


def print_call(call: Call) -> None:
    """Every argument, whole, as on the card. Values are indented, so that none can pass for a line of ours."""
    print(f"{visible(call.tool)}  ({call.status})")
    for name, value in (call.args or {}).items():
        content, remark = shown(value)
        _print_block(f"{shown(name)[0]}  ({remark})" if remark else shown(name)[0], content)
    _print_block("Preview", call.preview)
    _print_block("Result", call.result)
    _print_block("Note", call.note)
    approvers = call.approvers and f"{call.quorum} of {', '.join(call.approvers)}"
    facts: dict[str, object] = {
        "Asked by": f"{call.requester} through {call.agent}",
        "Rule": call.rule,
        "Approvers": approvers,
    }
    facts |= {"Expires": call.expires_at and _cell(call.expires_at), "Digest": call.digest, "Run": call.run}
    for label, fact in facts.items():
        if fact:
            print(f"{label:<10} {_cell(fact)}")
    for made in call.decisions:
        print(
            f"{made.decision:<10} {_cell(made.name)} ({made.person}), {_cell(made.at)}  {_cell(made.reason)}".rstrip()
        )


def _print_block(label: str, content: str | None) -> None:
    if content:
        print(f"  {_cell(label)}", *(f"    | {line}" for line in visible(content).split("\n")), sep="\n")


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M %Z}"
    return "" if value is None else visible(str(value)).replace("\n", "\\n")
