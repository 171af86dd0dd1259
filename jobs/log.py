"""Logs carry an event name and ids. An error's message may quote arguments or secrets, so only its place is kept."""

import traceback

import structlog

log = structlog.get_logger("sayso")
_SAFE_TO_QUOTE = ("StoreUnavailable", "LookupFailed", "SlackUnreachable", "SlackFailure", "KeyMissing")


def describe(error: BaseException) -> dict[str, object]:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    if type(error).__name__ in _SAFE_TO_QUOTE:
        return {"error": str(error)}
    return {"error": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}
