"""The demo's scripted model: it picks a tool by a keyword, and reports what it is told."""

import re

from sayso.demo.ops import SERVICES
from sayso.sandbox.model import Conversation, Move, Use
from sayso.sandbox.scripts import report

SUGGESTIONS = [
    "@sayso checkout is failing, roll it back",
    "@sayso scale search to 20",
    "@sayso restart billing",
    "@sayso delete the old backups of billing",
    "/sayso pending",
]


def play_ops(conversation: Conversation) -> Move:
    request, turns = conversation.request.lower(), len(conversation.results)
    service = {"service": next((name for name in SERVICES if name in request), "checkout")}
    number = re.search(r"\b\d+\b", request)
    if "roll" in request:
        why = f"{conversation.results[0][0] if turns else ''} The previous release should be healthy."
        plan = [Move(uses=(Use("status", service),)), Move(why, (Use("rollback", service),))]
    elif "scale" in request and number:
        plan = [Move(uses=(Use("scale", service | {"replicas": int(number[0])}),))]
    elif "restart" in request:
        plan = [Move(uses=(Use("restart", service),))]
    elif "backup" in request:
        plan = [Move("The older backups only take up space.", (Use("delete_backups", service),))]
    elif re.search("status|how|" + "|".join(SERVICES), request):
        plan = [Move(uses=(Use("status", service),))]
    else:
        return Move("I am a **scripted model**. Try:\n\n" + "\n".join(f"- {text[7:]}" for text in SUGGESTIONS[:-1]))
    return plan[turns] if turns < len(plan) else report(conversation)
