"""Each stated limit, just inside and at ten times over, in processes that have 1 GB."""

import pytest

from sayso import Agent, Allow
from sayso.agent import limits
from sayso.client import ApiError
from sayso.sandbox.model import Use
from tests.harness import faults
from tests.harness.cast import OPS
from tests.harness.thread import use

agent = Agent("ops", model="scripted", approvers="@sre", channel=OPS)


@agent.tool(rules=[Allow()])
def measure(value: object) -> int:
    return len(str(value))


@agent.tool(read_only=True)
def dump(size: int) -> str:
    return "x" * size


@agent.tool
def restart(number: int) -> None: ...


@pytest.fixture
def capped(launch):
    stack = launch(roles=())
    stack.start(before=faults.cap_memory)
    return stack


def nested(depth):
    return Use("measure", '{"value":' + "[" * depth + "]" * depth + "}")


def test_arguments_and_results(capped):
    size, depth = limits.ARGUMENT_BYTES, limits.ARGUMENT_NESTING
    moves = [use("measure", value="x" * (size - 20)), use("measure", value="x" * size * 10), nested(depth - 1)]
    moves += [nested(depth * 10), nested(100_000), use("dump", size=limits.RESULT_CHARACTERS * 10)]
    large, too_large, deep, too_deep, absurd, result = capped.ask(moves).finish()
    assert (large, "larger than the limit of 1,000,000 bytes" in too_large) == (str(size - 20), True)
    assert "nested more than 32 deep" in too_deep
    assert ("nested more than 32 deep" in absurd, "nested" in deep) == (True, False)
    assert result.endswith("[cut: 1,800,000 more characters]")


def test_calls_in_one_turn_which_are_all_that_a_run_can_have_waiting(capped):
    allowed = capped.ask([use("restart", number=number) for number in range(limits.CALLS_PER_TURN)])
    refused = capped.ask([use("restart", number=number) for number in range(limits.CALLS_PER_TURN * 10)])
    refused.says("made 500 calls at once; the limit is 50")
    allowed.card(limits.CALLS_PER_TURN - 1)
    assert refused.cards == []


def test_request_bodies(capped):
    client = capped.client()
    assert client.ask("k", "tool", {"value": "x" * 900_000}).status == "waiting"
    for action, status in [
        (lambda: client.ask("k2", "tool", {"value": "x" * 2_000_000}), 422),
        (lambda: client.start("x" * limits.INPUT_CHARACTERS * 10), 422),
        (lambda: client.start("x" * limits.REQUEST_BYTES * 10), 413),
    ]:
        with pytest.raises(ApiError) as raised:
            action()
        assert raised.value.status == status


def test_only_a_persons_unfinished_runs_count(capped):
    first = capped.ask(use("restart", number=0))
    first.card()
    capped.sql(
        """INSERT INTO sayso_runs SELECT (json_populate_record(r, json_build_object('id', n, 'key', n, 'thread', n))).*
           FROM sayso_runs r, generate_series(2, %s::int) AS n""",
        limits.UNFINISHED_RUNS_PER_PERSON,
    )
    capped.ask(within=first).says("1,000 unfinished runs, which is the limit", to=capped.R.id)
    assert capped.ask(by=capped.A).finish() == []
    capped.R.click(first.card(), "Stop run")
    assert capped.ask().finish() == []
