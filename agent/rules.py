"""Allow, Ask and Forbid: what happens to a call, by its tool, arguments and requester."""

import copy
import inspect
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from sayso.agent.digest import digest_of
from sayso.agent.durations import Duration, seconds
from sayso.agent.encoding import Args
from sayso.agent.people import Names, as_tuple, channel_faults, people_faults
from sayso.agent.terms import DECISIONS, Terms


@dataclass(frozen=True)
class CallInfo:
    """What a rule's `when` sees. A CEL expression has the same three names."""

    tool: str
    args: Args
    """The final arguments as JSON values, exactly as the card shows them."""
    requester: str

    @cached_property
    def _for_cel(self) -> Any:
        """Converted once, however many rules read it."""
        import cel

        return cel.Context({"tool": self.tool, "args": self.args, "requester": self.requester})


@dataclass(frozen=True)
class Rule:
    when: Callable[[CallInfo], object] | str | None = None
    """A function of the call, or a CEL expression. Without one the rule always matches."""
    _: KW_ONLY
    tools: Names | None = None
    """Tool names or patterns such as `git_*`, for a rule on the agent."""
    name: str | None = None
    """What cards and the record call this rule."""
    place: str = field(default="", compare=False, repr=False)
    """Where a file declared it, for errors."""

    def covers(self, tool: str) -> bool:
        return self.tools is None or any(fnmatchcase(tool, pattern) for pattern in as_tuple(self.tools))

    def matches(self, call: CallInfo) -> bool:
        if self.when is None:
            return True
        if isinstance(self.when, str):
            result = self._program.execute(call._for_cel)
            if not isinstance(result, bool):
                raise TypeError("the expression gave neither true nor false")
            return result
        answer = self.when(replace(call, args=copy.deepcopy(call.args)))
        if inspect.isawaitable(answer) or inspect.isgenerator(answer):
            raise TypeError("`when` must return its answer, not a coroutine or a generator")
        return bool(answer)

    def faults(self) -> Iterator[str]:
        if isinstance(self.when, str):
            try:
                self._program  # noqa: B018 - compiling is the check
            except ValueError as error:
                yield f"`when` is not valid CEL ({str(error).splitlines()[0]})"
        elif self.when is not None and (not callable(self.when) or inspect.iscoroutinefunction(self.when)):
            yield "`when` must be a CEL expression or a plain (not async) function of the call"

    @cached_property
    def condition_id(self) -> str:
        code = getattr(self.when, "__code__", None)
        constants = code and [constant for constant in code.co_consts if isinstance(constant, str | int | float)]
        condition = (code.co_code, code.co_names, constants) if code else self.when if isinstance(self.when, str) else 0
        return digest_of(repr((condition, as_tuple(self.tools))))[:12]

    @cached_property
    def _program(self) -> Any:
        import cel  # loaded only for those who write CEL

        return cel.compile(str(self.when))


@dataclass(frozen=True)
class Allow(Rule):
    """Runs the call without asking."""


@dataclass(frozen=True, kw_only=True)
class Forbid(Rule):
    """Refuses the call, and tells the model why."""

    reason: str = "A rule forbids this call."


@dataclass(frozen=True, kw_only=True)
class Ask(Rule):
    """Raises a card. `approvers` and `self_approval` are the agent's unless set."""

    approvers: Names | None = None
    quorum: int = 1
    self_approval: bool | None = None
    channel: str | None = None
    """Where the card goes, in place of the run's thread."""
    decisions: Names = ("approve", "edit", "deny")
    """Which of approve, edit, deny and respond are offered."""
    editable: Names | None = None
    """The arguments that Edit may change; all unless set."""
    expires: Duration = "7d"
    run_by: Duration = "1h"
    """How long an approval stays good. Past it, the card asks again."""
    remind: Duration | None = None
    """How often the approvers are reminded."""
    escalate_after: Duration | None = None
    escalate_to: Names | None = None
    grants: Duration | None = None
    """Offers grants that last at most this long."""
    break_glass: Names | None = None
    """Who may approve alone, even their own request, by giving a reason that is announced."""

    def terms(self, label: str, approvers: tuple[str, ...], self_approval: bool) -> Terms:
        return Terms(
            rule=label,
            rule_id=self.condition_id,
            approvers=approvers if self.approvers is None else as_tuple(self.approvers),
            quorum=self.quorum,
            self_approval=self_approval if self.self_approval is None else self.self_approval,
            channel=self.channel,
            decisions=as_tuple(self.decisions),
            editable=None if self.editable is None else as_tuple(self.editable),
            escalate_to=as_tuple(self.escalate_to),
            break_glass=as_tuple(self.break_glass),
            **self._times,
        )

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        for setting in ("approvers", "escalate_to", "break_glass"):
            yield from people_faults(setting, as_tuple(getattr(self, setting)))
        yield from channel_faults("channel", [self.channel])
        for setting, duration in self._durations.items():
            try:
                seconds(duration)
            except ValueError as error:
                yield f"`{setting}`: {error}"
        if type(self.quorum) is not int or self.quorum < 1:
            yield "`quorum` must be a whole number, 1 or more"
        elif self.grants is not None and self.quorum > 1:
            yield "`grants` needs a quorum of 1"
        if not isinstance(self.self_approval, bool | None):
            yield "`self_approval` must be True or False"
        if not as_tuple(self.decisions) or not set(as_tuple(self.decisions)) <= set(DECISIONS):
            yield f"`decisions` must list some of {', '.join(DECISIONS)}"
        if (self.escalate_after is None) != (not self.escalate_to):
            yield "`escalate_after` and `escalate_to` go together"

    @property
    def _durations(self) -> dict[str, Duration]:
        settings = ("expires", "run_by", "remind", "escalate_after", "grants")
        return {setting: getattr(self, setting) for setting in settings if getattr(self, setting) is not None}

    @cached_property
    def _times(self) -> dict[str, Any]:
        return {setting: seconds(duration) for setting, duration in self._durations.items()}
