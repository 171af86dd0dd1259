"""Puts a call through an agent's rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sayso.agent.definition import Agent
from sayso.agent.rules import Allow, Ask, CallInfo, Forbid, Rule
from sayso.agent.terms import Terms
from sayso.agent.tool import Tool

_DEFAULT = Ask()


@dataclass(frozen=True)
class Ruling:
    """With terms the call asks, with a refusal it is refused, and with neither it runs."""

    rule: str
    terms: Terms | None = None
    refusal: str | None = None
    passed_over: tuple[str, ...] = ()
    """The rules that were tried first and did not match."""


def judge(agent: Agent, tool: Tool | None, call: CallInfo) -> Ruling:
    """The tool's rules come first, then the agent's; the first match decides. A rule that raises refuses."""
    passed_over: tuple[str, ...] = ()
    for label, rule in rules_for(agent, call.tool, tool.rules if tool else ()):
        try:
            matched = rule.matches(call)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the call does not go through
            refusal = f"The call was refused because {label} could not be evaluated ({type(error).__name__}: {error})."
            return Ruling(label, refusal=refusal, passed_over=passed_over)
        if not matched:
            passed_over += (label,)
        elif isinstance(rule, Ask):
            terms = rule.terms(label, agent.approvers, agent.self_approval)
            return Ruling(label, _as_offered(terms, tool), passed_over=passed_over)
        else:
            reason = None if isinstance(rule, Allow) else getattr(rule, "reason", None) or Forbid.reason
            return Ruling(label, refusal=reason, passed_over=passed_over)
    if tool and not tool.asks_by_default:
        return Ruling("read_only" if tool.kind in ("function", "event") else tool.kind, passed_over=passed_over)
    return Ruling(Terms.rule, default_terms(agent, tool), passed_over=passed_over)


def default_terms(agent: Agent, tool: Tool | None = None) -> Terms:
    return _as_offered(_DEFAULT.terms(Terms.rule, agent.approvers, agent.self_approval), tool)


def _as_offered(terms: Terms, tool: Tool | None) -> Terms:
    """Without a schema an edit could not be validated."""
    if tool is None or tool.editable:
        return terms
    return replace(terms, decisions=tuple(decision for decision in terms.decisions if decision != "edit"))


def rules_for(agent: Agent, tool: str, own: tuple[Rule, ...]) -> Iterator[tuple[str, Rule]]:
    for owner, rules in ((tool, own), (f"agent {agent.name}", agent.rules)):
        for number, rule in enumerate(rules, 1):
            if rule.covers(tool):
                yield rule.name or f"rule {number} of {owner}", rule
