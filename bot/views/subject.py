"""What every card says about whose call it is, and what its buttons carry."""

from sayso.bot.views.blocks import Inline, bold, mention
from sayso.jobs.store.records import Run, Version


def asked_by(run: Run) -> list[Inline]:
    outside = ", for a call that runs outside Sayso" if run.origin == "outside" else ""
    return [bold("Asked by "), mention(run.requester), f" through {' → '.join((*run.via, run.agent))}{outside}"]


def reference(version: Version) -> str:
    """The call, and the digest that the button or form was drawn from."""
    return f"{version.call_id}:{version.digest}"
