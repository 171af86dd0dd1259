"""Sends lifecycle events to the operator's addresses, signed as Standard Webhooks. They carry ids, never arguments."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
from standardwebhooks import Webhook as Signer

from sayso.agent.digest import digest_of
from sayso.agent.encoding import encode
from sayso.jobs.pool import Pool
from sayso.jobs.store.database import Database

INTERVAL = 0.2
RETRY_SECONDS = (1, 5, 30, 300, 1_800, 7_200, 18_000, 36_000, 36_000)
_TIMEOUT = 15
_THREADS = 8
# Moving `due_at` is the lease: if this process dies, the webhook is due again by itself.
_TAKE = """
    WITH taken AS (
        UPDATE sayso_webhooks SET due_at = now() + interval '30 seconds' WHERE (run_id, number, endpoint) IN (
            SELECT run_id, number, endpoint FROM sayso_webhooks WHERE endpoint = %(endpoint)s AND due_at <= now()
            ORDER BY due_at, number LIMIT 1 FOR UPDATE SKIP LOCKED
        ) RETURNING run_id, number, json_array_length(attempts) AS tried
    )
    SELECT run_id, number, tried, e.kind, e.created_at, e.call_id, e.tool, e.actor, r.agent, r.key, r.token_id
    FROM taken JOIN sayso_events e USING (run_id, number) JOIN sayso_runs r ON r.id = run_id"""
_NOTE = """
    UPDATE sayso_webhooks SET attempts = (attempts::jsonb || %(attempt)s::jsonb)::json,
        due_at = now() + make_interval(secs => %(retry_in)s::int)
    WHERE (run_id, number, endpoint) = (%(run_id)s, %(number)s, %(endpoint)s)"""


def endpoint_name(url: str) -> str:
    """An address may hold a secret, so only its host is stored."""
    return f"{urlsplit(url).hostname}#{digest_of(url)[:8]}"


def client_key(key: str, token_id: str | None) -> str | None:
    """The idempotency key that a client gave, out of the run's."""
    return key.split(":", 2)[2] if token_id and key.startswith(f"{token_id}:") else None


class Webhooks:
    """Each address has threads of its own, so a slow one delays no other."""

    def __init__(self, database: Database, urls: Sequence[str], secret: str) -> None:
        self._database, self._signer, self._http = database, Signer(secret), httpx2.Client(timeout=_TIMEOUT)
        self._pools = {url: Pool("webhook", _THREADS) for url in urls}

    def sweep(self) -> None:
        for url, pool in self._pools.items():
            if pool.reserve():
                pool.run(partial(self._drain, url))

    def _drain(self, url: str) -> None:
        while rows := self._database.write(_TAKE, {"endpoint": endpoint_name(url)}):
            self._send(url, *rows[0])

    def _send(self, url: str, run_id: str, number: int, tried: int, kind: str, moment: datetime, *facts: Any) -> None:
        call_id, tool, actor, agent, key, token_id = facts
        data = {"run": run_id, "number": number, "agent": agent, "key": client_key(key, token_id)}
        data |= {"call": call_id, "tool": tool, "actor": actor}
        body = encode({"type": kind, "timestamp": moment.isoformat(), "data": data})
        message_id, now = f"{run_id}_{number}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            with self._http.stream("POST", url, content=body, headers=headers) as response:
                answer, delivered = f"HTTP {response.status_code}", response.is_success
        except httpx2.HTTPError as error:
            answer, delivered = type(error).__name__, False
        attempt = encode([{"at": now.isoformat(), "answer": answer, "delivered": delivered}])
        retry_in = None if delivered or tried >= len(RETRY_SECONDS) else RETRY_SECONDS[tried]
        where = {"run_id": run_id, "number": number, "endpoint": endpoint_name(url)}
        self._database.write(_NOTE, where | {"attempt": attempt, "retry_in": retry_in})


def attempts(database: Database, run_id: str | None, limit: int) -> list[dict[str, Any]]:
    """Newest first."""
    statement = f"""
        SELECT json_build_object('run', run_id, 'number', number, 'type', kind, 'endpoint', endpoint,
            'attempts', attempts, 'next_attempt', due_at)
        FROM sayso_webhooks JOIN sayso_events USING (run_id, number) {"WHERE run_id = %(run)s" if run_id else ""}
        ORDER BY run_id DESC, number DESC LIMIT %(limit)s"""
    return [row[0] for row in database.read(statement, {"run": run_id, "limit": limit})]
