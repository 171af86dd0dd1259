"""`sayso demo --auto`: plays the people's parts, prints what they see, and checks what the tools did."""

import re
from collections.abc import Callable

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from sayso.agent.errors import SaysoError
from sayso.demo import ops
from sayso.demo.script import SUGGESTIONS
from sayso.sandbox.cast import APPROVER, BYSTANDER, CHANNEL, REQUESTER, SECOND_APPROVER
from sayso.sandbox.server import Sandbox
from sayso.sandbox.workspace import BOT_USER, Message, words


class Story:
    def __init__(self, sandbox: Sandbox) -> None:
        self._workspace, self._console = sandbox.workspace, Console(highlight=False, width=100)
        self._requester, self._approver, self._second, self._bystander = map(
            sandbox.seat, (REQUESTER, APPROVER, SECOND_APPROVER, BYSTANDER)
        )

    def play(self) -> None:
        self._console.print("This is the sandbox, a stand-in for Slack, with a scripted model. The rest is real.")
        self._approve()
        self._edit()
        self._deny()
        self._two_people()
        self._console.rule("Every change was one that had been shown and approved")

    def _approve(self) -> None:
        card = self._ask("Approve, with a preview", SUGGESTIONS[0])
        self._tell("Bystander clicks Approve.")
        self._bystander.click(card, "Approve")
        self._show(self._next(card, lambda one: one.only_for == BYSTANDER).words, "only for Bystander")
        self._tell("Approver clicks Approve.")
        self._approver.click(card, "Approve")
        self._conclude(card, "Done", "checkout", "release", "v41")

    def _edit(self) -> None:
        card = self._ask("Edit", SUGGESTIONS[1])
        self._tell("Approver clicks Edit, and changes replicas to 8.")
        self._approver.click(card, "Edit")
        self._approver.submit({"replicas": 8})
        self._conclude(card, "Done", "search", "replicas", 8)

    def _deny(self) -> None:
        card = self._ask("Deny", SUGGESTIONS[2])
        self._tell("Approver clicks Deny, and gives a reason.")
        self._approver.click(card, "Deny")
        self._approver.submit({"Reason": "Invoices are going out. Wait for an hour."})
        self._conclude(card, "Denied", "billing", "restarts", 0)

    def _two_people(self) -> None:
        card = self._ask("A two-person rule, and Home", SUGGESTIONS[3])
        self._tell("Approver clicks Approve. Approver2 opens Home.")
        self._approver.click(card, "Approve")
        self._second.open_home()
        home = self._workspace.wait(lambda: self._second.home)
        self._show(words(home), "Approver2's Home")
        self._tell("Approver2 clicks Approve there.")
        self._second.click(home, "Approve")
        self._conclude(card, "Done", "billing", "backups", 1)

    def _ask(self, title: str, request: str) -> Message:
        self._console.rule(title)
        self._tell(f"Requester: {request}")
        card = self._next(self._requester.say(CHANNEL, request), lambda one: "Approve" in one.buttons)
        self._show(card.words, "the card")
        return card

    def _conclude(self, card: Message, headline: str, service: str, setting: str, expected: object) -> None:
        reply = self._next(card, lambda one: "Scripted model" in one.words)
        self._workspace.wait(lambda: card.text.startswith(headline))
        self._show(card.words, "the same card")
        self._show(reply.words, "the reply")
        self._tell(f"{service}.json has {setting} = {(found := ops.read(service)[setting])}")
        if found != expected:
            raise SaysoError(f"The demo went wrong: {setting} should be {expected}.")

    def _next(self, within: Message, wanted: Callable[[Message], bool]) -> Message:
        thread = self._workspace.threads[within.channel, within.thread_ts or within.ts]
        return self._workspace.wait(lambda: next((one for one in thread if one.user == BOT_USER and wanted(one)), None))

    def _tell(self, line: str) -> None:
        self._console.print(Text(line, "bold"))

    def _show(self, content: str, title: str) -> None:
        names = {user.id: user.name for user in self._workspace.users.values()}
        names |= {group.id: group.handle for group in self._workspace.groups.values()}
        content = re.sub(r"@(\w+)", lambda match: f"@{names.get(match[1], match[1])}", content)
        self._console.print(Panel(Text(content), title=title, title_align="left"))
