"""Which rule would decide a call, and why."""

import json
from dataclasses import dataclass
from typing import Any

from sayso.agent.definition import Agent
from sayso.agent.durations import spoken
from sayso.agent.encoding import Args
from sayso.agent.errors import SaysoError
from sayso.agent.policy import Ruling, judge, rules_for
from sayso.agent.rules import CallInfo, Rule


@dataclass(frozen=True)
class Explanation:
    call: CallInfo
    ruling: Ruling
    conditions: dict[str, str]

    @property
    def outcome(self) -> str:
        return "forbid" if self.ruling.refusal is not None else "ask" if self.ruling.terms else "allow"

    def as_json(self) -> dict[str, Any]:
        ruling = self.ruling
        facts = {"tool": self.call.tool, "args": self.call.args, "outcome": self.outcome, "rule": ruling.rule}
        terms = ruling.terms and json.loads(ruling.terms.text)
        return facts | {"passed_over": ruling.passed_over, "reason": ruling.refusal, "terms": terms}

    def __str__(self) -> str:
        ruling, terms = self.ruling, self.ruling.terms
        lines = [f"{self.call.tool} {json.dumps(self.call.args)}"]
        lines += (f"  no match  {label}: {self.conditions[label]}" for label in ruling.passed_over)
        verb = "fails  " if "could not be evaluated" in (ruling.refusal or "") else "decides"
        lines.append(f"  {verb}   {ruling.rule}: {self.conditions.get(ruling.rule, 'no rule matched')}")
        if terms:
            lines.append(f"Ask {terms.quorum} of {', '.join(terms.approvers)}; expires in {spoken(terms.expires)}.")
        else:
            lines.append("Allow: it runs without asking." if ruling.refusal is None else f"Forbid: {ruling.refusal}")
        return "\n".join(lines)


def explain_call(agent: Agent, name: str, args: Args, requester: str) -> Explanation:
    """An agent without tools has only outside calls, which may have any name."""
    tool = agent.tools.get(name)
    if tool is None and agent.tools:
        raise SaysoError(f"{agent.name} has no tool {name!r}. Its tools are: {', '.join(agent.tools)}.")
    call = CallInfo(name, tool.parameters.finalize(args) if tool else args, requester)
    conditions = {label: _condition(rule) for label, rule in rules_for(agent, name, tool.rules if tool else ())}
    return Explanation(call, judge(agent, tool, call), conditions)


def _condition(rule: Rule) -> str:
    if code := getattr(rule.when, "__code__", None):
        return f"{type(rule).__name__} by the function at {code.co_filename}:{code.co_firstlineno}"
    return f"{type(rule).__name__} " + ("always" if rule.when is None else f"when {rule.when}")
