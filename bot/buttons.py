"""Clicks on a card, and the forms that they open. Each is authorised afresh."""

import json
from dataclasses import replace
from typing import Any

from sayso.agent.errors import InvalidArguments
from sayso.agent.questions import ANSWER
from sayso.bot.desk import Desk, Payload, explain
from sayso.bot.home import publish_home
from sayso.bot.views import arguments, forms, question
from sayso.bot.views.blocks import clip
from sayso.bot.views.inputs import Input, entered, read_changes
from sayso.jobs.authority import SETTLEMENTS, NotAllowed
from sayso.jobs.cancel import cancel_run
from sayso.jobs.decisions import decide, standing
from sayso.jobs.edits import edited_tool
from sayso.jobs.grants import GrantRequest
from sayso.jobs.runtime import Person
from sayso.jobs.store.records import Verdict, Version
from sayso.jobs.voting import Request, Standing

DIRECT: dict[str, Verdict] = {verdict: verdict for verdict in ("approve", "withdraw", *SETTLEMENTS)}
FORMS: dict[str, Verdict] = {
    "deny": "deny",
    "respond": "respond",
    "break_glass": "break_glass",
    "edit": "edit",
    "answer": "answer",
    "grant": "approve",
    "review": "approve",
}
ACTIONS = (*DIRECT, *FORMS, *question.CHOICE_BUTTONS, "review_page", "stop")


def on_click(desk: Desk, body: Payload) -> None:
    action, value = body["actions"][0]["action_id"], body["actions"][0]["value"]
    try:
        person = desk.directory.person(body["user"]["id"], fresh=True)
        if action == "stop":
            cancel_run(desk.runtime, value, person.id, person)
        elif action in DIRECT:
            decide(desk.runtime, person, replace(_request(value, DIRECT[action]), has_seen=_fits_on_card))
        elif action in question.CHOICE_BUTTONS:
            choices = standing(desk.runtime, person, request := _request(value, "answer")).version.args["choices"]
            choice = choices[question.CHOICE_BUTTONS.index(action)]
            decide(desk.runtime, person, replace(request, changes={ANSWER: choice}))
        else:
            desk.show(body, _form(desk, person, action, value))
    except Exception as error:  # noqa: BLE001 - whoever clicked is always told
        desk.answer_click(body, explain(error))
    if (body.get("view") or {}).get("type") == "home" and action not in FORMS:
        desk.later(lambda: publish_home(desk, body["user"]["id"]))


def on_submit(desk: Desk, body: Payload) -> Payload | None:
    """Returns the answer to the submit; None closes the form."""
    view = body["view"]
    form, metadata, values = view["callback_id"], json.loads(view["private_metadata"]), view["state"]["values"]
    request = _request(metadata["reference"], FORMS[form])
    inputs: list[Input] = []
    try:
        person = desk.directory.person(body["user"]["id"], fresh=True)
        if form == "review" and not metadata["last"]:
            return _showing(_review(desk, person, request, metadata["page"] + 1))
        if form == "edit":
            inputs = _edit_inputs(desk, standing(desk.runtime, person, request))
            request = replace(request, changes=read_changes(inputs, values), has_seen=_fits_on_card)
        elif form == "answer":
            inputs = question.answer_inputs(standing(desk.runtime, person, request).version)
            request = replace(request, changes=read_changes(inputs, values))
        elif form == "grant":
            request = replace(request, grant=_grant(standing(desk.runtime, person, request).version, values))
        decide(desk.runtime, person, replace(request, text=entered(values, "text")))
    except InvalidArguments as error:
        blocks = {one.name: one.block_id for one in inputs if one.block_id in values} or {key: key for key in values}
        return {"response_action": "errors", "errors": _beside_fields(error, blocks)}
    except Exception as error:  # noqa: BLE001 - whoever submitted is always told
        return _showing(forms.notice(explain(error)))
    desk.later(lambda: publish_home(desk, body["user"]["id"]))
    return None


def _request(value: str, verdict: Verdict) -> Request:
    call_id, digest, *_ = value.split(":")
    return Request(call_id=call_id, digest=digest, verdict=verdict)


def _fits_on_card(version: Version) -> bool:
    return arguments.fits(version.args)


def _form(desk: Desk, person: Person, action: str, value: str) -> Payload:
    if action in ("review", "review_page"):
        page = int(value.rpartition(":")[2]) if action == "review_page" else 0
        return _review(desk, person, _request(value, "approve"), page)
    found = standing(desk.runtime, person, _request(value, FORMS[action]))
    if action == "edit":
        inputs = _edit_inputs(desk, found)
        agent, tool = edited_tool(desk.runtime, found)
        asks_again = agent.prepares_in_worker(tool) or not _fits_on_card(found.version)
        return forms.edit_form(inputs, found.version, asks_again=asks_again)
    if action == "answer":
        return question.answer_form(found.version)
    if action == "grant":
        if not found.terms.grants:
            raise NotAllowed("The rule for this call no longer offers grants.")
        return forms.grant_form(found.version, found.terms, found.state.run.requester)
    return forms.text_form(action, found.version)


def _review(desk: Desk, person: Person, request: Request, page: int) -> Payload:
    """Open to anybody who could decide the call in some way."""
    found = standing(desk.runtime, person, replace(request, verdict="review"))
    return forms.review_page(found.version, found.terms, page, may_approve="approve" in found.terms.decisions)


def _edit_inputs(desk: Desk, found: Standing) -> list[Input]:
    return forms.editable_inputs(edited_tool(desk.runtime, found)[1].schema, found.version, found.terms)


def _grant(version: Version, values: dict[str, Any]) -> GrantRequest:
    ticked = {box["value"] for box in values.get("arguments", {}).get("value", {}).get("selected_options") or ()}
    free = {name for number, name in enumerate(forms.grantable_arguments(version)) if str(number) not in ticked}
    length, uses = entered(values, "seconds"), entered(values, "uses").strip()
    if not uses.isdecimal():
        raise InvalidArguments({"uses": "must be a whole number"})
    fixed = tuple(name for name in version.args if name not in free)
    return GrantRequest(fixed, int(uses), None if length == forms.THIS_RUN else float(length))


def _beside_fields(error: InvalidArguments, blocks: dict[str, str]) -> dict[str, str]:
    """A problem with no field of its own goes beside the first."""
    errors: dict[str, str] = {}
    for name, problem in error.problems.items():
        block = blocks.get(name) or next(iter(blocks.values()))
        words = problem if name in blocks or not name else f"{name}: {problem}"
        errors[block] = clip(f"{errors[block]} {words}" if block in errors else words, 500)
    return errors


def _showing(view: Payload) -> Payload:
    return {"response_action": "update", "view": view}
