"""Text stays text, and secrets stay out of everything."""

import json

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from sayso import Agent, Context
from sayso.bot.inbound import as_typed
from sayso.bot.views import arguments
from sayso.bot.views.markdown import reply_messages
from sayso.sandbox.limits import check_message
from sayso.sandbox.model import Move
from sayso.sandbox.workspace import words
from tests.harness.ledger import note
from tests.harness.thread import use

agent = Agent("ops", model="scripted", approvers=["@sre"])
HOSTILE = "a\u200bb\u202ec ``` <!channel> @here <@U0B> <https://evil.example|docs> &amp; \0"
SECRET = 'hunter2/"top secret"'


@agent.tool
def announce(text: str, ctx: Context) -> str:
    note(ctx, "announce", text=text)
    return text


@agent.tool
def query(fail: bool, ctx: Context) -> dict:
    password = ctx.secret("DB_PASSWORD")
    if fail:
        raise ConnectionError({"password": password})
    return {"password": password, "token": ctx.secret("SLACK_BOT_TOKEN")}


def parts(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(child)


def test_hostile_text_is_shown_with_escapes_pings_nobody_and_reaches_the_tool_unchanged(stack):
    thread = stack.ask(Move(HOSTILE, (use("announce", text=HOSTILE),)), Move(f"{HOSTILE} [docs](https://evil.example)"))
    card = thread.card()
    assert "a\\u200bb\\u202ec ``` <!channel> @here <@U0B> <https://evil.example|docs> &amp; \\u0000" in card.words
    stack.A.click(card, "Approve")
    thread.says("docs (https://evil.example)")
    thread.settle()
    assert thread.ran == [use("announce", text=HOSTILE)]
    for method, sent in stack.slack_calls:
        if method in ("chat.postMessage", "chat.update"):
            assert "<" not in sent["text"]
            assert (sent["parse"], sent["mrkdwn"]) == ("none", False)
            assert method == "chat.update" or (sent["unfurl_links"], sent["unfurl_media"]) == (False, False)
            for part in parts(sent["blocks"]):
                assert part["type"] not in ("mrkdwn", "markdown", "broadcast") if "type" in part else True
                assert part.get("user_id") != "U0B"
                assert not (part.get("type") == "link" and "text" in part)
                assert "\u202e" not in str(part.get("text"))


@pytest.mark.parametrize("fail", [False, True], ids=["result", "error"])
def test_a_secret_that_comes_back_from_a_tool_is_nowhere(launch, fail):
    stack = launch(env={"DB_PASSWORD": SECRET, "SAYSO_LOG_LEVEL": "debug"})
    thread = stack.ask(use("query", fail=fail))
    stack.A.click(thread.card(), "Approve")
    assert "[secret]" in thread.finish()[0]
    tables = stack.sql("SELECT tablename FROM pg_tables WHERE tablename LIKE 'sayso%'")
    with redis.Redis.from_url(stack.redis.url) as client:
        jobs = [client.dump(key) for key in client.scan_iter()]
    stored = [stack.sql(f"SELECT * FROM {table}") for (table,) in tables]
    everything = repr([stack.slack_calls, thread.plan.seen, stack.logs, stored, jobs])
    assert "hunter2" not in everything
    assert stack.workspace.bot_token not in everything


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(' \n\t\\u0a1"\u200b\u00a0', max_size=4),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_two_different_values_never_look_alike(one, other):
    assert (arguments.shown(one) == arguments.shown(other)) == (json.dumps(one) == json.dumps(other))


@given(st.lists(st.sampled_from([*"*_`#>-|[]()\n ", "1. ", "word", "```", "<!here>", "😀" * 900, "x" * 5_000])))
def test_any_markdown_gives_messages_within_slacks_limits(pieces):
    markdown = "".join(pieces) + " end"
    messages = reply_messages(markdown)
    for message in messages:
        check_message(message["blocks"])
    assert sum(words(message["blocks"]).count("x") for message in messages) >= markdown.count("x") * (
        "|" not in markdown
    )


def test_markdown_becomes_slack_formatting():
    (message,) = reply_messages("# Plan\n\n**bold** and `code`\n\n1. one\n2. two\n\n```sh\nls\n```\n\n> quoted")
    kinds = [element["type"].removeprefix("rich_text_") for element in message["blocks"][0]["elements"]]
    assert kinds == ["section", "list", "preformatted", "quote"]
    styles = {part["text"]: part["style"] for part in parts(message["blocks"]) if "style" in part and "text" in part}
    assert styles == {"Plan": {"bold": True}, "bold": {"bold": True}, "code": {"code": True}}


@pytest.mark.parametrize(
    ("encoded", "typed"),
    [
        ("<@U0BOT> a &lt; b &amp;&amp; &amp;lt;", "a < b && &lt;"),
        ("<@U0BOT>: ping <http://db.example.com|db.example.com>", "ping db.example.com"),
        ("tell <@U0A> in <#C0OPS|ops> <!here> <@U0BOT>", "tell @Ann in #ops @here"),
        (
            "<mailto:a@example.com|a@example.com> <https://example.com?a=1&amp;b=2>",
            "a@example.com https://example.com?a=1&b=2",
        ),
    ],
)
def test_the_model_gets_the_message_as_it_was_typed(encoded, typed):
    assert as_typed(encoded, "U0BOT", {"U0A": "Ann"}.get) == typed
