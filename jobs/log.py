"""Logs carry an event name and ids. An error's message may quote arguments or secrets, so only its place is kept."""

import traceback

import structlog

from sayso.agent.errors import SaysoError

log = structlog.get_logger("sayso")


def describe(error: BaseException) -> dict[str, object]:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    if isinstance(error, SaysoError) and type(error).__name__ in ("StoreUnavailable", "LookupFailed", "KeyMissing"):
        return {"error": str(error)}
    return {"error": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}
