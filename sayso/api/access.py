"""What one token may see and do."""

from dataclasses import dataclass
from functools import cached_property

from sayso.agent.definition import Agent
from sayso.agent.errors import InvalidArguments
from sayso.api import models
from sayso.api.people import Remembered, person_of
from sayso.api.views import call_view
from sayso.bot.desk import Desk
from sayso.bot.directory import SlackUnreachable
from sayso.bot.inbox import Inbox
from sayso.bot.messages import may_request
from sayso.jobs.audience import Audience
from sayso.jobs.authority import NotAllowed, require_member
from sayso.jobs.handle import NotFound
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.store import lists
from sayso.jobs.store.lists import Listed
from sayso.jobs.store.records import Call, Run, Token, could_be_id


@dataclass
class Caller:
    desk: Desk
    token: Token

    @property
    def runtime(self) -> Runtime:
        return self.desk.runtime

    def decider(self) -> Person:
        if not self.token.slack_user:
            raise NotAllowed("A program's token cannot decide. That takes a token made with --user.")
        return person_of(self.desk, self.token, fresh=True)

    def destination(self, agent_name: str | None, channel: str | None) -> tuple[Agent, str | None]:
        agents = self.runtime.listed
        if (agent := agents.get(agent_name or next(iter(agents)))) is None:
            raise InvalidArguments({"agent": f"there is no such agent; there are: {', '.join(agents)}"})
        if self._person and not may_request(agent, self._person):
            raise NotAllowed(f"You are not among those who may ask {agent.name} to do things.")
        listed = self.token.channels if agent.channels is None else agent.channels
        if channel not in (None, agent.channel, *listed) or (
            self.token.channels and channel not in (None, agent.channel, *self.token.channels)
        ):
            raise NotAllowed(f"This token cannot post to {channel} for {agent.name}. List it with --channel.")
        return agent, channel or agent.channel or next((one for one in self.token.channels if one in listed), None)

    def owns(self, call: Call) -> bool:
        return call.token_id == self.token.id or (call.kind == "client" and call.tool in self.token.tools)

    def sees(self, row: Listed) -> bool:
        """A person also sees what they asked for, and what they can decide."""
        call = row.call
        if self.owns(call) or not self._inbox:
            return self.owns(call)
        audience = call.audience and Audience.parse(call.audience)
        decidable = audience and self._inbox.decides(audience) and self._inbox.sees(audience)
        return bool(call.requester == self.token.slack_user or decidable)

    def call(self, call_id: str) -> Listed:
        if not self.sees(row := self.any_call(call_id)):
            raise NotAllowed("That call is not this token's. An approver sees it with a token made with --user.")
        return row

    def any_call(self, call_id: str) -> Listed:
        database = self.runtime.store.database
        if could_be_id(call_id) and (rows := lists.calls_where(database, before=None, limit=1, id=call_id)):
            return rows[0]
        raise NotFound("There is no call with that id.")

    def view(self, row: Listed) -> models.Call:
        return call_view(row, self.runtime.keys)

    def run(self, run_id: str) -> Run:
        if (run := self.runtime.store.run(run_id)) is None or run.origin == "admin":
            raise NotFound("There is no run with that id.")
        if run.token_id != self.token.id and not (self._person and run.requester == self._person.id):
            raise NotAllowed("That run is not this token's.")
        return run

    def calls(self, status: str | None, before: str | None, limit: int) -> list[Listed]:
        database, token = self.runtime.store.database, self.token
        scopes = [{"token_id": token.id}, *({"kind": "client", "tool": tool} for tool in token.tools)]
        scopes += [{"requester": self._person.id}] if self._person else []
        pages = [lists.calls_where(database, before=before, limit=limit, status=status, **scope) for scope in scopes]
        for waiting in (True, False):
            if (inbox := self._inbox) and (status is None or waiting == (status == "waiting")):
                pages.append(
                    inbox.page(waiting=waiting, limit=limit, before=before, wanted=inbox.decides, status=status)
                )
        return lists.newest(limit, *pages)

    @cached_property
    def _person(self) -> Person | None:
        if not self.token.slack_user:
            return None
        require_member(person := person_of(self.desk, self.token, fresh=False), "use the API")
        return person

    @cached_property
    def _inbox(self) -> Inbox | None:
        """While Slack cannot say who is in a channel, being a call's approver is enough to see it."""

        def can_see(user_id: str, channel: str) -> bool:
            try:
                return isinstance(self._person, Remembered) or self.desk.directory.can_see(user_id, channel)
            except SlackUnreachable:
                return True

        return Inbox(self.runtime, self._person, can_see) if self._person else None
