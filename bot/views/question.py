"""The model's question to a person, and the form for its answer."""

from sayso.agent.questions import answer_schema
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import Block, actions, bold, button, clip, header, modal, quote, rich, say, small
from sayso.bot.views.inputs import Input, inputs_for
from sayso.bot.views.subject import asked_by, reference
from sayso.jobs.store.records import Call, Version
from sayso.jobs.store.state import RunState

CHOICE_BUTTONS = [f"choose_{number}" for number in range(5)]
_LONGEST_LABEL = 30


def question_blocks(state: RunState, call: Call, version: Version) -> list[Block]:
    blocks = [header("The model has a question"), _question(version), say(*asked_by(state.run))]
    if call.status != "waiting":
        return [
            *blocks,
            say(bold("✅ " if call.status == "succeeded" else "🚫 "), clip(visible(call.output or ""), 2_000)),
            small(call.id),
        ]
    choices = [] if version.args["form"] else [visible(choice) for choice in version.args["choices"] or ()]
    if 0 < len(choices) <= len(CHOICE_BUTTONS) and max(map(len, choices)) <= _LONGEST_LABEL:
        buttons = [button(*pair, reference(version)) for pair in zip(choices, CHOICE_BUTTONS, strict=False)]
    else:
        buttons = [button("Answer", "answer", reference(version), "primary")]
    note = small(f"An answer approves nothing. Never give the model a secret.  ·  {call.id}")
    return [*blocks, note, actions(*buttons, button("Stop run", "stop", call.id))]


def answer_inputs(version: Version) -> list[Input]:
    return inputs_for(answer_schema(version.args), {})


def answer_form(version: Version) -> Block:
    blocks = [_question(version), *(one.block() for one in answer_inputs(version))]
    return modal("Answer", blocks, callback="answer", submit="Answer", reference=reference(version))


def _question(version: Version) -> Block:
    return rich(quote(clip(visible(version.args["question"]), 6_000)))
