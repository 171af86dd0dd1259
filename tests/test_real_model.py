"""One run through a real model server on each API: `REAL_MODEL_URL=http://127.0.0.1:8080/v1 pytest -m real_model`."""

import os

import pytest

from sayso import Agent, Context
from tests.harness.cast import OPS
from tests.harness.ledger import note
from tests.harness.thread import Thread
from tests.harness.waiting import until

pytestmark = pytest.mark.real_model
SETTINGS = {"model": os.environ.get("REAL_MODEL", "local"), "approvers": "@sre", "model_options": {"temperature": 0}}
chat, responses = (Agent("ops", api=api, max_steps=4, **SETTINGS) for api in ("chat", "responses"))


def restart_service(service: str, ctx: Context) -> str:
    """Restart a service."""
    note(ctx, "restart_service", service=service)
    return f"{service} was restarted."


chat.tool(restart_service)
responses.tool(restart_service)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_model_proposes_a_call_and_takes_its_result(launch, api):
    passed_on = {name: os.environ[name] for name in ("REAL_MODEL", "OPENAI_API_KEY") if name in os.environ}
    stack = launch(api, env={"OPENAI_BASE_URL": os.environ["REAL_MODEL_URL"], **passed_on})
    thread = Thread(stack, stack.R.say(OPS, "@sayso Restart the service named checkout."), None)
    stack.A.click(until(lambda: thread.cards, timeout=90)[0], "Approve")
    until(lambda: thread.status in ("finished", "failed") or thread.cards[1:], timeout=90)
    assert [call.args for call in thread.ran] == [{"service": "checkout"}]
    assert thread.status != "failed"
    assert stack.sql("SELECT count(*) FROM sayso_transcript WHERE kind = 'model' AND api = %s", api)[0][0] >= 2
