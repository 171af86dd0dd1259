"""The modals behind a card's buttons."""

from typing import Any

from sayso.agent.durations import spoken
from sayso.agent.terms import Terms
from sayso.bot.views import arguments
from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import (
    Block,
    actions,
    bold,
    button,
    clip,
    field,
    header,
    mention,
    modal,
    option,
    rich,
    say,
    small,
)
from sayso.bot.views.card import other_ways_to_approve
from sayso.bot.views.inputs import MOST_INPUTS, Input, inputs_for
from sayso.bot.views.subject import reference
from sayso.jobs.grants import MOST_USES
from sayso.jobs.store.records import Version

THIS_RUN = "run"
_GRANT_LENGTHS = (600, 1_800, 3_600, 14_400, 28_800, 86_400, 604_800)
_ARGUMENTS_OFFERED = 10
_TEXT_FORMS = {
    "deny": ("Deny", "Reason", "The model is told this, so say what it should do instead."),
    "respond": ("Respond", "Response", "The tool will not run. The model gets this in place of its result."),
    "break_glass": ("Break glass", "Reason", "The call runs on your word alone. Your name and reason are announced."),
}


def notice(content: str) -> Block:
    return modal("Sayso", [say(clip(visible(content), 2_000))])


def text_form(verdict: str, version: Version) -> Block:
    title, label, hint = _TEXT_FORMS[verdict]
    element = {"type": "plain_text_input", "multiline": True, "max_length": 3_000}
    blocks = [*_subject(version), field("text", label, element, optional=verdict == "deny", hint=hint)]
    return modal(title, blocks, callback=verdict, submit=title, reference=reference(version))


def editable_inputs(schema: dict[str, Any], version: Version, terms: Terms) -> list[Input]:
    return [one for one in inputs_for(schema, version.args) if terms.may_edit(one.name) and one.fits][:MOST_INPUTS]


def edit_form(inputs: list[Input], version: Version, *, asks_again: bool) -> Block:
    if not inputs:
        return notice("None of this call's arguments can be edited here. Deny it, and tell the model what to change.")
    blocks = [header(visible(version.content["tool"])), *(one.block() for one in inputs)]
    if kept := [visible(name) for name in version.args if name not in {one.name for one in inputs}]:
        blocks.append(small(f"Kept as they are, being locked by the rule or too long to edit: {', '.join(kept)}"))
    after = "The card will ask again." if asks_again else "Saving counts as your approval, if the rules accept it."
    submit = "Save" if asks_again else "Save and approve"
    return modal("Edit", [*blocks, small(after)], callback="edit", submit=submit, reference=reference(version))


def review_page(version: Version, terms: Terms, page: int, *, may_approve: bool) -> Block:
    """Approval is offered on the last page only, which is reached through all the others."""
    pages = arguments.pages(version.args, version.preview)
    page = min(page, len(pages) - 1)
    last, value = page == len(pages) - 1, reference(version)
    blocks = [header(visible(version.content["tool"])), *map(rich, pages[page])]
    blocks.append(small(f"Page {page + 1} of {len(pages)}  ·  digest {version.digest[:12]}"))
    buttons = [button("Previous page", "review_page", f"{value}:{page - 1}")] if page else []
    if buttons := [*buttons, *(other_ways_to_approve(terms, f"{value}:reviewed") if last else ())]:
        blocks.append(actions(*buttons))
    submit = "Next page" if not last else "Approve" if may_approve else ""
    return modal("Review", blocks, callback="review", submit=submit, reference=value, page=page, last=last)


def grant_form(version: Version, terms: Terms, requester: str) -> Block:
    """Starts at the narrowest grant: every argument fixed, for the shortest time."""
    longest = terms.grants or 0
    lengths = [option(spoken(n), f"{n:.0f}") for n in (*(n for n in _GRANT_LENGTHS if n < longest), longest)]
    lengths.append(option("The rest of this run", THIS_RUN))
    intro = say("This approves the call, and lets ", mention(requester), " repeat it without asking.")
    blocks = [*_subject(version), intro]
    if offered := grantable_arguments(version):
        boxes = [option(arguments.summary({name: version.args[name]}, 75), str(n)) for n, name in enumerate(offered)]
        element = {"type": "checkboxes", "options": boxes, "initial_options": boxes}
        hint = "An argument that you untick may have any value."
        blocks.append(field("arguments", "Only with these arguments", element, optional=True, hint=hint))
    blocks.append(field("seconds", "For", {"type": "static_select", "options": lengths, "initial_option": lengths[0]}))
    bounds = {"min_value": "1", "max_value": str(MOST_USES), "initial_value": "5"}
    blocks.append(field("uses", "Uses", {"type": "number_input", "is_decimal_allowed": False, **bounds}))
    return modal(
        "Allow for a while", blocks, callback="grant", submit="Approve and allow", reference=reference(version)
    )


def grantable_arguments(version: Version) -> list[str]:
    """Those that a grant may leave free. Slack shows ten boxes at most, so any others stay fixed."""
    return list(version.args)[:_ARGUMENTS_OFFERED]


def _subject(version: Version) -> list[Block]:
    return [say(bold(visible(version.content["tool"])), "  ", arguments.summary(version.args, 300))]
