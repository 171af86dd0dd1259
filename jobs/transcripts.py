"""A thread's items, ready for a request: never parsed, read from Postgres once, and trimmed when too long."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sayso.agent.dialects import items_text, user_message
from sayso.agent.errors import ContextOverflow
from sayso.agent.propose import translate
from sayso.jobs.store.database import Database
from sayso.jobs.store.records import Run

_CACHE_CHARACTERS = 24_000_000
_TRIMMED = "[Sayso removed the earlier part of this conversation, which had grown too long for you.]"
_ROWS = """
    SELECT number, run_id, kind, api, CASE WHEN number > %(known)s::bigint THEN items END FROM sayso_transcript
    WHERE thread = %(thread)s AND number >= greatest(
        %(known)s, (SELECT max(skip_to) FROM sayso_transcript WHERE thread = %(thread)s AND skip_to IS NOT NULL)
    ) ORDER BY number"""


@dataclass(frozen=True)
class _Row:
    number: int
    run_id: str
    kind: str
    start: int


@dataclass(frozen=True)
class Transcript:
    text: str = ""
    rows: tuple[_Row, ...] = ()
    last: tuple[int, str] = (0, "")

    @property
    def is_new(self) -> bool:
        """It holds one request, with no note of a trim before it."""
        return len(self.rows) == 1 and self.rows[0].start == 0

    def trim(self, run: Run) -> tuple[str, int]:
        """A note for the model, and the row to go on from: about half-way, and never between a call and its result."""
        cuts = [row for row in self.rows[1:] if row.kind == "user" or (row.kind == "model" and row.run_id == run.id)]
        if not cuts:
            raise ContextOverflow("The request, or one result, is too long for the model by itself.")
        cut = next((row for row in cuts if row.start >= len(self.text) / 2), cuts[-1])
        drops_request = self.rows[self.rows.index(cut) - 1].run_id == run.id
        note = f"{_TRIMMED} The request that you are working on is:\n\n{run.input}" if drops_request else _TRIMMED
        return items_text([user_message(note)]), cut.number


class Transcripts:
    """Rows are only ever appended, so a worker that has seen a thread asks for the new ones alone."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._cache: OrderedDict[tuple[str, str], Transcript] = OrderedDict()
        self._size = 0

    def read(self, thread: str, api: str) -> Transcript:
        with self._lock:
            known = self._cache.pop((thread, api), Transcript())
            self._size -= len(known.text)
        transcript = self._extend(known, thread, api) or self._extend(Transcript(), thread, api)
        assert transcript
        with self._lock:
            self._size += len(transcript.text) - len(self._cache.pop((thread, api), Transcript()).text)
            self._cache[thread, api] = transcript
            while self._size > _CACHE_CHARACTERS or len(self._cache) > 1_000:
                self._size -= len(self._cache.popitem(last=False)[1].text)
        return transcript

    def _extend(self, known: Transcript, thread: str, api: str) -> Transcript | None:
        """None if the thread was trimmed, pruned or restored since."""
        stored = self._database.quick_read(_ROWS, {"thread": thread, "known": known.last[0]})
        found: list[Any] = [(int(number), *(text and text.decode() for text in rest)) for number, *rest in stored]
        notes = [items for _, _, kind, _, items in found if kind == "trim" and items]
        if known.text and (notes or not found or tuple(found[0][:2]) != known.last):
            return None
        new = [row for row in found if row[4] and row[2] != "trim"]
        opening = [known.text] if known.text else notes[-1:]
        pieces = [items if dialect in (None, api) else translate(items, api) for _, _, _, dialect, items in new]
        starts = accumulate(map(len, pieces), initial=sum(map(len, opening)))
        rows = (_Row(row[0], row[1], row[2], start) for row, start in zip(new, starts, strict=False))
        last = (found[-1][0], found[-1][1]) if found else known.last
        return Transcript(",".join(filter(None, opening + pieces)), (*known.rows, *rows), last)
