"""Hooks, reviews of prompts and replies, and what a run keeps."""

import pytest

from sayso import Agent, Allow, Context, NeedsApproval, Refuse
from sayso.sandbox.model import ModelFailure, Move
from tests.harness.cast import APPROVALS, OPS
from tests.harness.ledger import note
from tests.harness.thread import FINAL_WORDS, call_id, shows, use
from tests.harness.waiting import until

agent = Agent("ops", model="first", instructions="Be brief.", approvers="@sre", channel=APPROVALS)
redeployed = Agent("ops", model="second", instructions="Be long.", approvers="@sre", api="responses")


def scale(env: str, ctx: Context, replicas: int = 1) -> str:
    note(ctx, "scale", env=env, replicas=replicas)
    if env == "failing":
        raise ValueError("card 4111 declined")
    return f"scaled {env}, card 4111"


hooked = agent.tool(rules=[Allow(when="args.env != 'prod'")])(scale)
redeployed.tool(scale)


@hooked.before
async def cap(call):
    return call.args | {"replicas": min(call.args["replicas"], 10)}


@agent.before_tool
def guard(call):
    match call.args["env"]:
        case "holiday":
            raise Refuse("Wait for Monday.")
        case "doubtful":
            raise NeedsApproval("An odd name.")
        case "buggy":
            raise KeyError("oops")
        case "mangled":
            return {"env": 5}


@agent.after_tool
def redact(call, result):
    if call.args["env"] == "unredactable":
        raise RuntimeError(result)
    return result.replace("4111", "****")


@hooked.on_error
def advise(_call, error):
    return f"{type(error).__name__}. Try staging."


@agent.before_model
def screen_prompt(_run, text):
    if "jailbreak" in text:
        raise Refuse("Not that.")
    if "customer" in text:
        raise NeedsApproval("It names a customer.")
    return text.replace("hunter2", "[password]")


@agent.after_model
def screen_reply(_run, text):
    if "$" in text:
        raise NeedsApproval("It promises money.")
    if "darn" in text:
        raise Refuse("Mind your language.")
    if "crash" in text:
        raise KeyError("oops")


def review_card(stack, words):
    return until(lambda: [card for card in stack.cards_in(APPROVALS) if words in card.words])[0]


def test_a_hook_rewrites_arguments_before_the_digest_and_again_after_an_edit(stack):
    thread = stack.ask(use("scale", env="prod", replicas=99))
    card = thread.card()
    assert "replicas\n10" in card.words
    stack.A.click(card, "Edit")
    stack.A.submit({"replicas": 5})
    stack.A.click(shows(card, "replicas from 10 to 5"), "Approve")
    assert thread.finish()[0].endswith("scaled prod, card ****")
    assert thread.ran == [use("scale", env="prod", replicas=5)]
    assert "4111" not in card.words


@pytest.mark.parametrize(
    ("env", "told", "runs"),
    [
        ("holiday", "The call was refused and not run. Wait for Monday.", 0),
        ("buggy", "The call was refused and not run. The hook guard failed. KeyError: 'oops'", 0),
        ("mangled", "The call was refused and not run. Invalid arguments: env: Input should be a valid string.", 0),
        ("failing", "The tool failed. ValueError. Try staging.", 1),
        ("unredactable", "Its output was withheld. A hook failed (RuntimeError).", 1),
    ],
)
def test_what_the_model_hears_of_hooks(stack, env, told, runs):
    thread = stack.ask(use("scale", env=env))
    assert (thread.finish(), len(thread.ran)) == ([told], runs)


def test_a_hook_can_require_approval_of_what_a_rule_allows(stack):
    thread = stack.ask(use("scale", env="doubtful"))
    assert ("An odd name." in thread.card().words, thread.ran) == (True, [])
    stack.A.click(thread.card(), "Approve")
    thread.finish()
    assert len(thread.ran) == 1


def test_a_prompt_is_rewritten_or_refused_before_the_model_has_it(stack):
    rewritten, refused = stack.ask(text="use hunter2"), stack.ask(text="jailbreak")
    rewritten.finish()
    refused.says("Not that.")
    assert (rewritten.plan.seen[0].request.startswith("use [password]"), refused.plan.seen) == (True, [])
    assert rewritten.plan.seen[0].tools == ["scale"]


def test_a_prompt_under_review_reaches_the_model_only_as_approved(launch):
    stack = launch()
    edited, denied = stack.ask(text="customer Ann"), stack.ask(text="customer Bob")
    cards = [edited.card(), denied.card()]
    stack.deploy()
    stack.A.click(cards[0], "Edit")
    stack.A.submit({"text": f"a buyer {edited.message.text.split()[-1]}"})
    stack.A.click(cards[1], "Deny")
    stack.A.submit()
    edited.finish()
    denied.says("not sent to the model")
    later = stack.ask(within=denied)
    later.finish()
    assert ("customer" in str([edited.plan.seen, later.plan.seen]), denied.plan.seen) == (False, [])


def test_a_reply_under_review_is_not_shown_to_the_requester_until_it_is_approved(launch):
    stack = launch()
    thread = stack.ask(Move("We will pay $500."), by=stack.B)
    card = review_card(stack, "$500")
    stack.workspace.channels[APPROVALS].private = True
    stack.workspace.channels[APPROVALS].members.remove(stack.B.id)
    stack.deploy()
    for command in ("pending", f"show {call_id(card)}"):
        assert "$500" not in stack.B.command(OPS, f"/sayso {command}").words
    stack.A.click(card, "Edit")
    stack.A.submit({"text": "We will pay $50."})
    thread.says("We will pay $50.")
    assert not any("$500" in post.words for post in thread.posts)


@pytest.mark.parametrize("words", ["Have $900.", "Well darn."])
def test_a_withheld_reply_goes_back_to_the_model_with_the_reason(stack, words):
    thread = stack.ask(lambda seen: Move(FINAL_WORDS if "withheld" in seen.request else words))
    if "$" in words:
        stack.A.click(review_card(stack, words), "Deny")
        stack.A.submit({"Reason": "Mind your language."})
    thread.finish()
    assert "Mind your language." in thread.plan.seen[-1].request
    assert not any(words in post.words for post in thread.posts)


def test_words_that_a_hook_did_not_pass_go_out_nowhere(stack):
    on_card, crashed = stack.ask(Move("It costs $7.", (use("scale", env="prod"),))), stack.ask(Move("crash-words"))
    assert "$7" not in on_card.card().words
    assert "crash-words" not in crashed.says("The hook screen_reply failed").words


def test_a_run_keeps_its_model_and_instructions_and_its_thread_outlives_a_change_of_api(launch):
    stack = launch()
    thread = stack.ask(use("scale", env="prod"))
    card = thread.card()
    stack.deploy("redeployed")
    stack.A.click(card, "Approve")
    thread.finish()
    later = stack.ask(within=thread)
    later.finish()
    kept, new = thread.plan.seen[-1].body, later.plan.seen[0].body
    assert (kept["model"], kept["messages"][0]["content"]) == ("first", "Be brief.")
    assert (new["model"], new["instructions"], "scaled prod" in str(new["input"])) == ("second", "Be long.", True)


def within(limit, move):
    def reply(seen):
        if len(seen.body["messages"]) > limit:
            raise ModelFailure(400, "Too long.", "context_length_exceeded")
        return move(seen) if callable(move) else move

    return reply


def test_a_long_thread_is_trimmed_between_calls_and_the_model_is_told(stack):
    first = stack.ask(use("scale", env="oldest"))
    first.finish()
    for _ in range(4):
        stack.ask(use("scale", env="newer"), within=first).finish()
    last = stack.ask(within(12, Move(FINAL_WORDS)), within=first)
    last.finish()  # The stand-in, like the real APIs, rejects a call without its result.
    sent = str(last.plan.seen[-1].body["messages"])
    assert ("removed the earlier part" in sent, "oldest" in sent, "newer" in sent) == (True, False, True)
    after = stack.ask(within(16, Move(FINAL_WORDS)), within=first)
    after.finish()
    assert len(after.plan.seen) == 1


def test_a_run_that_outgrows_the_model_keeps_its_request(stack):
    steps = iter(range(8))
    move = within(8, lambda _: Move(FINAL_WORDS) if (n := next(steps, None)) is None else use("scale", env=f"e{n}"))
    thread = stack.ask(*[move] * 9, text="the goal")
    thread.finish()
    assert (len(thread.ran), "the goal" in thread.plan.seen[-1].request) == (8, True)


def test_a_request_too_long_by_itself_ends_clearly(stack):
    stack.ask(within(1, None)).says("too long for the model by itself")


def test_the_model_learns_that_a_reply_was_not_sent_when_its_run_is_stopped(stack):
    thread = stack.ask(Move("You get $77."))
    stack.A.click(review_card(stack, "$77"), "Stop run")
    later = stack.ask(within=thread)
    later.finish()
    assert "withheld your reply" in str(later.plan.seen[0].body)
