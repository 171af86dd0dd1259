"""What runs is what was shown."""

import json
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field

from sayso import Agent, Allow, Context
from sayso.agent.digest import digest_of
from sayso.sandbox.workspace import buttons, words
from tests.harness.cast import A, B
from tests.harness.ledger import note
from tests.harness.thread import call_id, digest, shows, use

agent = Agent("ops", model="scripted", approvers=["@sre"])
ungated = Agent("ops", model="scripted", approvers=["@sre"], rules=[Allow()])
Capped = Annotated[int, Field(ge=0), AfterValidator(lambda replicas: min(replicas, 50))]


class Zone(Enum):
    EAST = "east"
    WEST = "west"


class Probe(BaseModel):
    path: str
    seconds: int = 5


def scale(replicas: Capped, ctx: Context, env: Literal["prod", "staging"] = "prod") -> str:
    return note(ctx, "scale", replicas=replicas, env=env)


agent.tool(scale)
ungated.tool(scale)


@agent.tool
def run_sql(sql: str, ctx: Context) -> str:
    return note(ctx, "run_sql", sql=sql)


@agent.tool
async def configure(
    name: str,
    ratio: float,
    drain: bool,
    zone: Zone,
    probe: Probe,
    cost: Decimal,
    ctx: Context,
    owner: str | None = None,
) -> str:
    typed = {"zone": zone.name, "probe": f"{probe.path}:{probe.seconds}", "cost": repr(cost)}
    return note(ctx, "configure", name=name, ratio=ratio, drain=drain, owner=owner, **typed)


CONFIGURE = use("configure", name=" a&b ", ratio=0.5, drain=True, zone="east", probe={"path": "/"}, cost="1.10")


def test_card_digest_and_tool_all_have_the_final_arguments(stack):
    thread = stack.ask(use("scale", replicas="100"))
    card = thread.card()
    assert card.words.startswith("scale\nreplicas\n50\nenv\nprod\n")
    assert card.text == "Approval needed: scale"
    ((body,),) = stack.sql("SELECT body FROM sayso_versions WHERE call_id = %s", call_id(card))
    assert (json.loads(body)["args"], digest_of(body)) == ({"replicas": 50, "env": "prod"}, digest(card))
    stack.A.click(card, "Approve")
    thread.finish()
    assert thread.ran == [use("scale", replicas=50, env="prod")]


CHANGED = """replace(body, '"replicas":3', '"replicas":0')"""
CHANGE_ARGUMENTS = f"UPDATE sayso_versions SET body = {CHANGED} WHERE call_id = %s"
CHANGE_DIGEST_TOO = f"""
    UPDATE sayso_versions SET body = {CHANGED}, digest = encode(sha256(convert_to({CHANGED}, 'UTF8')), 'hex')
    WHERE call_id = %s"""
WAKE = "UPDATE sayso_tasks SET due_at = now() - interval '1 minute' WHERE id = %s"


@pytest.mark.parametrize("tampering", [CHANGE_ARGUMENTS, CHANGE_DIGEST_TOO], ids=["arguments", "digest too"])
@pytest.mark.parametrize("moment", ["before the click", "after the click"])
def test_changed_arguments_run_nothing_and_are_reported(launch, tampering, moment):
    stack = launch()
    thread = stack.ask(use("scale", replicas=3))
    card = thread.card()
    thread.settle()
    stack.kill("worker")
    steps = [lambda: stack.sql(tampering, call_id(card)), lambda: stack.A.click(card, "Approve")]
    for step in steps if moment == "before the click" else reversed(steps):
        step()
    stack.start("worker")
    assert "refused and not run" in thread.finish()[0]
    thread.says("its database was changed")
    assert (thread.ran, card.text, len(thread.events("call.tampered"))) == ([], "Refused: scale", 1)


@pytest.mark.parametrize(
    "forgery",
    [
        "SELECT %s::text",
        "UPDATE sayso_versions SET terms_text = NULL WHERE call_id = %s",
        """INSERT INTO sayso_decisions
               (id, call_id, digest, verdict, person, name, via, requester, text, carries, created_at, seal)
           SELECT 'forged', call_id, digest, 'approve', 'U0A', 'A', '["@sre"]', 'U0R', '', true, now(), seal
           FROM sayso_versions WHERE call_id = %s""",
    ],
    ids=["alone", "with its terms removed", "with a made-up decision"],
)
def test_a_row_marked_approved_runs_nothing(stack, forgery):
    thread = stack.ask(use("scale", replicas=3))
    card = thread.card()
    thread.settle()
    stack.sql(forgery, call_id(card))
    stack.sql("UPDATE sayso_calls SET status = 'approved' WHERE id = %s", call_id(card))
    stack.sql(WAKE, call_id(card))
    thread.finish()
    assert (thread.ran, len(thread.events("call.tampered"))) == ([], 1)


def test_a_denied_call_cannot_be_revived_in_the_database(stack):
    thread = stack.ask(use("scale", replicas=3))
    stack.A.click(card := thread.card(), "Deny")
    stack.A.submit()
    thread.finish()
    stack.sql("UPDATE sayso_calls SET status = 'approved', ended_at = NULL WHERE id = %s", call_id(card))
    stack.sql("INSERT INTO sayso_tasks VALUES (%s, %s, 'resume', now(), NULL)", call_id(card), thread.run_id)
    shows(card, "Refused")
    assert not thread.ran


def test_a_call_that_asked_still_needs_its_answer_after_the_gate_is_removed(launch):
    stack = launch()
    thread = stack.ask(use("scale", replicas=3))
    card = thread.card()
    stack.deploy("ungated")
    stack.A.click(card, "Deny")
    stack.A.submit({"Reason": "not now"})
    assert "Denied by A (U0A), so scale was not run. Reason: not now" in thread.finish()[0]
    assert "Denied by @U0A" in card.words
    assert not thread.ran


@pytest.mark.parametrize("size", [12_000, 260_000])
def test_long_arguments_are_approved_only_after_all_of_them_were_shown(stack, size):
    sql = "".join(f"SELECT {number:07};\n" for number in range(size // 16)) + "DROP TABLE users;"
    thread = stack.ask(use("run_sql", sql=sql))
    card = thread.card()
    assert "Approve" not in card.buttons
    assert "do not fit" in card.words
    stack.A.click(card, buttons(card.blocks)["Review"] | {"action_id": "approve"})
    thread.says("Use Review", to=A)
    stack.A.click(card, "Review")
    seen = words(stack.A.modal)
    while stack.A.modal["submit"]["text"] != "Approve":
        stack.A.submit()
        seen += words(stack.A.modal)
    assert set(sql.splitlines()) <= set(seen.splitlines())
    assert not thread.ran
    stack.A.submit()
    thread.finish()
    assert thread.ran == [use("run_sql", sql=sql)]


def test_edit_has_a_typed_input_for_each_argument_and_the_tool_gets_typed_values(stack):
    thread = stack.ask(CONFIGURE)
    stack.A.click(card := thread.card(), "Edit")
    inputs = {block["label"]["text"]: block["element"]["type"] for block in stack.A.modal["blocks"] if "label" in block}
    assert inputs == {
        **dict.fromkeys(("name", "probe", "cost", "owner"), "plain_text_input"),
        "ratio": "number_input",
        "drain": "static_select",
        "zone": "static_select",
    }
    edits = {"ratio": 2.5, "drain": "false", "zone": "west", "probe": '{"path": "/up", "seconds": 9}', "owner": "me"}
    assert stack.A.submit(edits) == {}
    (told,) = thread.finish()
    expected = {"ratio": 2.5, "drain": False, "zone": "WEST", "probe": "/up:9", "owner": "me"}
    assert thread.ran == [use("configure", name=" a&b ", cost="Decimal('1.10')", **expected)]
    assert 'A (U0A) edited the arguments: ratio from 0.5 to 2.5; drain from true to false; zone from "east"' in told
    assert "Edited by @U0A" in card.words


@pytest.mark.parametrize(
    ("entries", "label", "complaint"),
    [
        ({"probe": "{path: /}"}, "probe", "not valid JSON"),
        ({"probe": "{\u201cpath\u201d: 1}"}, "probe", "curly quotes"),
        ({"probe": '{"seconds": 1}'}, "probe", "Field required (at path)"),
        ({"cost": "cheap"}, "cost", "valid decimal"),
        ({}, "name", "Nothing was changed"),
    ],
)
def test_a_bad_edit_is_explained_beside_its_field_and_decides_nothing(stack, entries, label, complaint):
    thread = stack.ask(CONFIGURE)
    stack.A.click(thread.card(), "Edit")
    assert complaint in stack.A.submit(entries)[label]
    assert (thread.status, thread.events("decision.made")) == ("waiting", [])


def test_an_edit_that_validation_changes_asks_again_and_the_old_button_is_dead(stack):
    thread = stack.ask(use("scale", replicas=3))
    card = thread.card()
    old_button = buttons(card.blocks)["Approve"]
    stack.A.click(card, "Edit")
    stack.A.submit({"replicas": 99})
    shows(card, "replicas from 3 to 50")
    stack.B.click(card, old_button)
    thread.says("changed since you saw it", to=B)
    assert not thread.ran
    stack.B.click(card, "Approve")
    thread.finish()
    assert thread.ran == [use("scale", replicas=50, env="prod")]
