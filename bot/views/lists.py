"""Lists of calls and grants, for commands and for Home."""

import json
from collections.abc import Iterator

from sayso.bot.views.arguments import summary, visible
from sayso.bot.views.blocks import (
    Block,
    Inline,
    actions,
    bold,
    button,
    clip,
    code,
    link,
    mention,
    moment,
    say,
    text,
)
from sayso.bot.views.card import headline
from sayso.jobs.store.lists import Listed
from sayso.jobs.store.records import Freeze, Grant, Posted
from sayso.jobs.transitions import TAMPERED


def permalink(workspace_url: str, posted: Posted) -> str:
    in_thread = f"?thread_ts={posted.thread_ts}&cid={posted.channel}" if posted.thread_ts else ""
    return f"{workspace_url.rstrip('/')}/archives/{posted.channel}/p{posted.ts.replace('.', '')}{in_thread}"


def call_row(row: Listed, workspace_url: str, viewer: str) -> Block:
    call = row.call
    args = summary(row.version.args, 150) if row.version and not (call.output or "").startswith(TAMPERED) else ""
    status = "" if call.waits_for == "approval" else f"{headline(call)}  ·  "
    cards = [posted for posted in call.cards if posted.recipient in (None, viewer)]
    where: Inline = ""
    if cards:
        where = link(permalink(workspace_url, cards[-1]), "Open the card")
    elif call.status == "waiting" and call.card_channel is not None:
        where = "sent to the approvers" if call.cards else bold("card undelivered")
    facts: list[Inline] = [f"\n{status}asked by ", mention(row.requester), "  ·  ", moment(call.created_at)]
    return say(bold(visible(call.tool)), "  ", code(args) if args else "", *facts, "  ·  " if where else "", where)


def call_page(title: str, empty: str, rows: list[Block], next_page: str | None) -> list[Block]:
    if not rows:
        return [say(empty)]
    return [say(bold(title)), *rows, *([actions(button("Next page", "page", next_page))] if next_page else [])]


def grant_rows(grants: list[Grant]) -> Iterator[Block]:
    for grant in grants:
        bound = summary(json.loads(grant.args), 150) or "any arguments"
        scope = "for one run, until " if grant.only_run else "until "
        yield say(
            *(bold(visible(grant.tool)), "  ", code(bound), "\nfor ", mention(grant.requester), " from "),
            *(mention(grant.granter), f"  ·  {grant.uses} of {grant.max_uses} used  ·  {scope}"),
            *(moment(grant.expires_at), text(f"\n{grant.id}", italic=True)),
        )
        yield actions(button("Revoke", "revoke", grant.id))


def freeze_row(freeze: Freeze) -> Block:
    tools = "All writes are" if freeze.tools == "*" else f"Writes by {visible(freeze.tools)} are"
    agent = "" if freeze.agent == "*" else f" for {freeze.agent}"
    reason = f": {clip(visible(freeze.reason), 300)}" if freeze.reason else "."
    return say("🧊 ", bold(f"{tools} frozen{agent}"), " by ", mention(freeze.person), reason)
