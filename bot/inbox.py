"""Which calls a person may see. A private channel's call is never shown to somebody outside it."""

from collections.abc import Callable

from sayso.jobs.audience import Audience
from sayso.jobs.runtime import Person, Runtime
from sayso.jobs.store import lists
from sayso.jobs.store.lists import Listed
from sayso.jobs.store.records import APPROVERS_DIRECTLY, Call


class Inbox:
    """One person's view, for the length of one request."""

    def __init__(self, runtime: Runtime, person: Person, can_see: Callable[[str, str], bool]) -> None:
        self._database, self._person, self._can_see = runtime.store.database, person, can_see
        self._channels: dict[str, bool] = {}

    def decides(self, audience: Audience) -> bool:
        return bool(self._person.among(audience.approvers))

    def sees_channel(self, channel: str) -> bool:
        if channel not in self._channels:
            self._channels[channel] = self._can_see(self._person.id, channel)
        return self._channels[channel]

    def sees(self, audience: Audience) -> bool:
        return self.decides(audience) if audience.channel == APPROVERS_DIRECTLY else self.sees_channel(audience.channel)

    def sees_call(self, call: Call, run_channel: str | None) -> bool:
        if call.requester == self._person.id or (call.audience and self.sees(Audience.parse(call.audience))):
            return True
        return run_channel is not None and not call.is_unreleased_reply and self.sees_channel(run_channel)

    def page(
        self,
        *,
        waiting: bool,
        limit: int,
        before: str | None = None,
        wanted: Callable[[Audience], bool] = lambda _: True,
        not_from: str = "",
        status: str | None = None,
    ) -> list[Listed]:
        """Asks Slack only about the channels that would appear on the page."""
        keys = [key for key in lists.audiences(self._database, waiting=waiting) if wanted(Audience.parse(key))]
        while True:
            rows = lists.calls_for(
                self._database, keys, waiting=waiting, before=before, limit=limit, not_from=not_from, status=status
            )
            hidden = {key for row in rows if not self.sees(Audience.parse(key := str(row.call.audience)))}
            if not hidden:
                return rows
            closed = {channel for channel, is_open in self._channels.items() if not is_open}
            keys = [key for key in keys if key not in hidden and Audience.parse(key).channel not in closed]

    def own(self, *, limit: int, before: str | None = None, status: str | None = None) -> list[Listed]:
        return lists.calls_where(self._database, before=before, limit=limit, requester=self._person.id, status=status)

    def own_cards(
        self, *, waiting: bool, limit: int, before: str | None, wanted: Callable[[Audience], bool]
    ) -> list[Listed]:
        """People always see what they asked for, wherever its card went."""
        keys = [key for key in lists.audiences(self._database, waiting=waiting) if wanted(Audience.parse(key))]
        return lists.calls_of(self._database, self._person.id, keys, waiting=waiting, before=before, limit=limit)
