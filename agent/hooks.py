"""Hooks around tools and the model. One that fails never lets anything through."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from sayso.agent.context import RunInfo
from sayso.agent.encoding import Args
from sayso.agent.errors import CallRefused, NeedsApproval, Refuse
from sayso.agent.execute import Executor, Outcome
from sayso.agent.rules import CallInfo

T = TypeVar("T")
Hook = Callable[..., Any]


class HookFailed(CallRefused):
    """A hook raised something other than Refuse or NeedsApproval, or overran."""


@dataclass
class ToolHooks:
    before: list[Hook] = field(default_factory=list)
    after: list[Hook] = field(default_factory=list)
    on_error: list[Hook] = field(default_factory=list)

    def __add__(self, other: "ToolHooks") -> "ToolHooks":
        return ToolHooks(self.before + other.before, self.after + other.after, self.on_error + other.on_error)


@dataclass(frozen=True)
class Screened(Generic[T]):
    value: T
    needs_approval: str | None = None


def screen_arguments(executor: Executor, hooks: list[Hook], call: CallInfo) -> Screened[Args]:
    return _screen(executor, hooks, call.args, lambda hook, args: hook(replace(call, args=copy.deepcopy(args))))


def screen_text(executor: Executor, hooks: list[Hook], run: RunInfo, text: str) -> Screened[str]:
    return _screen(executor, hooks, text, lambda hook, text: hook(run, text))


def after_tool(executor: Executor, hooks: ToolHooks, call: CallInfo, outcome: Outcome) -> Outcome:
    """Hooks change the words and never the status. If one fails, the words are withheld, since it may redact."""
    for hook in hooks.after if outcome.status == "succeeded" else hooks.on_error if outcome.error else ():
        said = executor.run(partial(hook, call, outcome.error or outcome.text))
        if said.status != "succeeded":
            why = said.text if isinstance(said.error, Refuse) else f"A hook failed ({type(said.error).__name__})."
            return replace(outcome, text=f"Its output was withheld. {why}")
        if said.value is not None:
            outcome = replace(outcome, text=said.text)
    return outcome


def _screen(executor: Executor, hooks: list[Hook], value: T, call: Callable[[Hook, T], Any]) -> Screened[T]:
    """Each hook sees what the one before it returned. Raises CallRefused."""
    reasons = []
    for hook in hooks:
        outcome = executor.run(partial(call, hook, value))
        name = getattr(hook, "__name__", "")
        if isinstance(outcome.error, NeedsApproval):
            reasons.append(outcome.text or "A hook asked for approval.")
        elif isinstance(outcome.error, Refuse):
            raise CallRefused(outcome.text or "A hook refused it.")
        elif outcome.status != "succeeded":
            raise HookFailed(f"The hook {name} failed. {outcome.text}")
        elif isinstance(outcome.value, type(value)):
            value = outcome.value
        elif outcome.value is not None:
            raise HookFailed(f"The hook {name} must return a {type(value).__name__} or None.")
    return Screened(value, " ".join(reasons) or None)
