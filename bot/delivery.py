"""Delivers the outbox to Slack: each message once, and each card as it now stands."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.people import is_user
from sayso.bot.client import SlackClient, SlackFailure
from sayso.bot.directory import Directory
from sayso.bot.pacing import PacedClient
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import Block, Groups, actions, button, clip, link, mentions, message, say
from sayso.bot.views.card import card
from sayso.bot.views.lists import permalink
from sayso.bot.views.markdown import reply_messages
from sayso.jobs.log import log
from sayso.jobs.runtime import LookupFailed, Receipt
from sayso.jobs.store.records import APPROVERS_DIRECTLY, Call, Letter, Posted
from sayso.jobs.store.state import RunState

_EVENT_TYPE = "sayso_message"
_MOST_DIRECT_CARDS = 20
_BAD_PAYLOAD = ("invalid_blocks", "msg_blocks_too_long", "msg_too_long", "block_mismatch")
_OUT_OF_REACH = (
    *("not_in_channel", "channel_not_found", "is_archived", "restricted_action", "cannot_reply_to_message"),
    *("messages_tab_disabled", "cannot_dm_bot", "user_not_found", "user_disabled", "thread_not_found"),
    *("message_not_found", "cant_update_message", "edit_window_closed", "is_inactive", "ekm_access_denied"),
)


class Delivery:
    def __init__(self, client: SlackClient, directory: Directory, agents: Mapping[str, Agent]) -> None:
        self._client, self._paced = client, PacedClient(client)
        self._directory, self._agents = directory, agents

    def __call__(self, state: RunState, letter: Letter) -> Receipt:
        if letter.kind == "working":
            with suppress(SlackFailure):  # A courtesy, which would be stale by the time of a retry.
                status = {"channel_id": letter.channel, "thread_ts": letter.thread_ts, "status": "is working…"}
                self._paced.tell("assistant.threads.setStatus", **status)
            return Receipt()
        if letter.kind == "card":
            return self._deliver_card(state, state.calls[letter.id], letter)
        return self._deliver_text(state, letter)

    def _deliver_card(self, state: RunState, call: Call, letter: Letter) -> Receipt:
        """A waiting call whose card is gone, or cannot go where it should, gets one in the next best place."""
        cards = list(call.cards)
        try:
            for posted in call.cards:
                if not self._update_card(state, call, posted):
                    cards.remove(posted)
            if not call.cards or (call.status == "waiting" and not self._is_complete(call, cards, letter)):
                return self._place_card(state, call, letter, cards)
        except (SlackFailure, LookupFailed) as failure:
            return replace(_retry(letter, failure), cards=tuple(cards))
        return Receipt(cards=tuple(cards))

    def _is_complete(self, call: Call, cards: list[Posted], letter: Letter) -> bool:
        if call.card_channel == APPROVERS_DIRECTLY:
            return any(posted.recipient for posted in cards) and not (
                letter.attempts or call.escalated or call.version > 1
            )
        return any(posted.channel == call.card_channel for posted in cards)

    def _place_card(self, state: RunState, call: Call, letter: Letter, cards: list[Posted]) -> Receipt:
        agent = self._agents.get(state.run.agent)
        places = [call.card_channel, agent.channel if agent else None, APPROVERS_DIRECTLY]
        problem = "nobody to send it to"
        for place in dict.fromkeys(places if call.status in ("waiting", "unknown") else places[:1]):
            if place is None or (call.is_unreleased_reply and place == state.run.channel):
                continue
            for channel in [place] if place != APPROVERS_DIRECTLY else self._approvers(state, call):
                if not any(channel in (posted.channel, posted.recipient) for posted in cards):
                    try:
                        cards.append(self._post_card(state, call, letter, channel, direct=channel != place))
                    except SlackFailure as failure:
                        if not failure.code.startswith(_OUT_OF_REACH):
                            raise
                        problem = failure.code
            if any(posted.channel == place or (posted.recipient and place == APPROVERS_DIRECTLY) for posted in cards):
                return Receipt(cards=tuple(cards), moved_to=place)
        retry_in = _backoff(letter) if call.status == "waiting" else None
        return Receipt(cards=tuple(cards), problem=problem, retry_in=retry_in)

    def _approvers(self, state: RunState, call: Call) -> list[str]:
        version, agent = state.version(call), self._agents.get(state.run.agent)
        if version is None or (terms := version.terms) is None:
            return self._directory.eligible(agent.approvers if agent else (), None, _MOST_DIRECT_CARDS)
        names = (*terms.approvers, *(terms.escalate_to if call.escalated else ()))
        left_out = None if terms.self_approval or terms.break_glass else state.run.requester
        return self._directory.eligible(names, left_out, _MOST_DIRECT_CARDS)

    def _post_card(self, state: RunState, call: Call, letter: Letter, channel: str, *, direct: bool) -> Posted:
        thread_ts = state.run.thread_ts if channel == state.run.channel else None
        if letter.uncertain and (found := self._find(letter, call.id, channel, thread_ts)):
            posted = Posted(*found, thread_ts, channel if direct else None)
            if self._update_card(state, call, posted):
                return posted
        sent = self._send_card("chat.postMessage", state, call, **_posting(call.id, channel, thread_ts))
        return Posted(sent["channel"], sent["ts"], thread_ts, channel if direct else None)

    def _update_card(self, state: RunState, call: Call, posted: Posted) -> bool:
        try:
            self._send_card("chat.update", state, call, channel=posted.channel, ts=posted.ts)
        except SlackFailure as failure:
            if not failure.code.startswith(_OUT_OF_REACH):
                raise
            log.warning("card.lost", call=call.id, error=failure.code)
            return False
        return True

    def _send_card(self, method: str, state: RunState, call: Call, **fields: Any) -> dict[str, Any]:
        groups = groups_for(self._directory, state, call)
        try:
            return self._paced.tell(method, **card(state, call, groups), **fields)
        except SlackFailure as failure:
            if not failure.code.startswith(_BAD_PAYLOAD):
                raise
            return self._paced.tell(method, **card(state, call, groups, compact=True), **fields)

    def _deliver_text(self, state: RunState, letter: Letter) -> Receipt:
        """What cannot be said in the thread is said to the requester."""
        parts = reply_messages(letter.text) if letter.kind == "reply" else [self._notice(state, letter)]
        places = [(letter.channel, letter.thread_ts or _thread_for(state, letter))] if letter.channel else []
        places += (
            [(state.run.requester, None)]
            if letter.channel == state.run.channel and is_user(state.run.requester)
            else []
        )
        sent, problem = letter.parts_sent, None
        for channel, thread_ts in places:
            try:
                while sent < len(parts):
                    key = f"{letter.id}_{sent}"
                    found = self._find(letter, key, channel, thread_ts) if letter.uncertain else None
                    ts = found[1] if found else self._post_part(parts[sent], _posting(key, channel, thread_ts))["ts"]
                    sent += 1
                    if letter.kind == "opening" and channel == letter.channel:
                        return Receipt(cards=(Posted(channel, ts),))
                return Receipt()
            except (SlackFailure, LookupFailed) as failure:
                if not str(failure).startswith(_OUT_OF_REACH + _BAD_PAYLOAD):
                    return replace(_retry(letter, failure), parts_sent=sent)
                problem = str(failure)
        return Receipt(problem=problem)

    def _post_part(self, part: Block, posting: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._paced.tell("chat.postMessage", **part, **posting)
        except SlackFailure as failure:
            if not failure.code.startswith(_BAD_PAYLOAD):
                raise
            return self._paced.tell(
                "chat.postMessage", **message(part["text"], [say(_words(part["blocks"]))]), **posting
            )

    def _notice(self, state: RunState, letter: Letter) -> Block:
        words = clip(visible(letter.text), 4_000)
        addressed = mentions(letter.mentions, group_ids(self._directory, letter.mentions))
        call = state.calls.get(letter.call_id or "")
        cards = [posted for posted in call.cards if not posted.recipient] if call else []
        to_card = link(permalink(self._directory.workspace.url, cards[-1]), "Open the card") if cards else ""
        stop = [actions(button("Stop run", "stop", call.id))] if call and call.waits_for and not call.audience else []
        return message(
            words, [say(*addressed, " " if addressed else "", words, " " if to_card else "", to_card), *stop]
        )

    def _find(self, letter: Letter, key: str, channel: str, thread_ts: str | None) -> tuple[str, str] | None:
        """Slack has no idempotency key for posts, so one that may have landed is looked for by its metadata."""
        if channel[0] in "UW":
            channel = self._client.tell("conversations.open", users=channel)["channel"]["id"]
        query = {"channel": channel, "ts": thread_ts, "oldest": f"{letter.created_at.timestamp() - 60:.6f}"}
        method, cursor = "conversations.replies" if thread_ts else "conversations.history", None
        while True:
            try:
                page = self._client.ask(method, **query, cursor=cursor, limit=200, include_all_metadata=True)
            except SlackFailure as failure:
                if failure.transient or failure.retry_after is not None:
                    raise
                return None  # A second card is harmless, and a missing one is not.
            for found in page.get("messages", ()):
                ours = found.get("bot_id") == self._directory.workspace.bot_id
                if ours and (found.get("metadata") or {}).get("event_payload", {}).get("id") == key:
                    return channel, found["ts"]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return None


def groups_for(directory: Directory, state: RunState, call: Call) -> Groups:
    version = state.version(call)
    terms = version.terms if version and call.status == "waiting" else None
    return group_ids(directory, terms.approvers + terms.escalate_to) if terms else {}


def group_ids(directory: Directory, names: Iterable[str]) -> Groups:
    """Without them, handles are shown as text."""
    try:
        return {name: found for name in names if name.startswith("@") and (found := directory.group_id(name))}
    except LookupFailed:
        return {}


def _thread_for(state: RunState, letter: Letter) -> str | None:
    """A run that a program started has no thread until its first message is posted."""
    if letter.channel != state.run.channel:
        return None
    cards = (posted for call in state.calls.values() for posted in call.cards if posted.channel == letter.channel)
    return state.run.thread_ts or next((posted.ts for posted in cards), None)


def _posting(key: str, channel: str, thread_ts: str | None) -> dict[str, Any]:
    metadata = {"event_type": _EVENT_TYPE, "event_payload": {"id": key}}
    return {
        "channel": channel,
        "thread_ts": thread_ts,
        "metadata": metadata,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _words(part: Any) -> str:
    if isinstance(part, list):
        return "".join(map(_words, part))
    return str(part.get("text") or part.get("url") or _words(part.get("elements", [])) + "\n")


def _backoff(letter: Letter) -> float:
    return float(min(30, 0.5 * 2 ** min(letter.attempts, 10)))


def _retry(letter: Letter, failure: SlackFailure | LookupFailed) -> Receipt:
    if isinstance(failure, SlackFailure) and failure.retry_after is not None:
        return Receipt(retry_in=failure.retry_after, uncertain=letter.uncertain)
    log.warning("delivery.postponed", run=letter.run_id, call=letter.call_id, error=str(failure))
    if isinstance(failure, SlackFailure) and not failure.transient:
        return Receipt(retry_in=_backoff(letter), uncertain=letter.uncertain, problem=failure.code)
    return Receipt(retry_in=_backoff(letter), uncertain=True)
