"""A Claude Code hook. That host runs the tool if a hook crashes or overruns, so this one always answers, in time."""

import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number"}
_TIME_TO_WITHDRAW = 2
_answering = threading.Lock()


def run_hook(agent: str | None, channel: str | None, deadline: float) -> NoReturn:
    watchdog = threading.Timer(deadline, _answer, ("deny", "Sayso gave no decision in time, so the call was not run."))
    watchdog.daemon = True
    watchdog.start()
    try:
        _handle(json.load(sys.stdin), agent, channel, max(deadline - _TIME_TO_WITHDRAW, deadline / 2))
    except BaseException as error:  # noqa: BLE001 - anything else would let the call through
        _answer("deny", f"Sayso did not approve this call. {error}")


def _handle(event: dict[str, Any], agent: str | None, channel: str | None, wait: float) -> NoReturn:
    from sayso.agent.errors import SaysoError  # inside the watchdog and the handler, in case the install is broken
    from sayso.gate import Failed, Gate, Pending, edit_note

    gate, key = Gate(agent, channel, timeout="1h"), f"claude:{event['session_id']}:{event['tool_use_id']}"
    if event["hook_event_name"] != "PreToolUse":
        for call in gate.client.calls("running"):
            if call.key == key:
                gate.report(call, Failed(str(event["error"])) if "error" in event else event.get("tool_response"))
        os._exit(0)
    args = event["tool_input"]
    properties = {
        name: {"type": _JSON_TYPES[type(value)]} if type(value) in _JSON_TYPES else {} for name, value in args.items()
    }
    where = f"Claude Code, in {event.get('cwd')}"
    call = gate.ask(key, event["tool_name"], args, {"type": "object", "properties": properties}, where)
    try:
        call = gate.claim(call, wait)
    except Pending:
        with suppress(SaysoError):
            gate.client.withdraw(call.id)
        _answer("deny", "Nobody approved it in Slack in time, so the call was not run.")
    note = edit_note(call)
    _answer("allow", f"Approved through Sayso. {note}".strip(), **({"updatedInput": call.args} if note else {}))


def _answer(decision: str, reason: str, **more: Any) -> NoReturn:
    _answering.acquire()
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
    print(json.dumps({"hookSpecificOutput": output | more}), flush=True)
    os._exit(0)
