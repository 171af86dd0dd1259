"""API tokens. Only a hash is stored, sealed together with what the token may do."""

import secrets
from dataclasses import asdict, replace
from typing import Any

from sayso.agent.digest import digest_of
from sayso.jobs.controls import EVERY, on_record
from sayso.jobs.log import log
from sayso.jobs.runtime import Runtime
from sayso.jobs.seals import KeyMissing, Tampered
from sayso.jobs.store.database import Database, adapter
from sayso.jobs.store.records import Token, new_id
from sayso.jobs.store.tables import tokens


def create(runtime: Runtime, actor: str, name: str, **rights: Any) -> str:
    secret = f"sayso_{secrets.token_urlsafe(32)}"
    token = Token(id=new_id("token"), name=name, hash=digest_of(secret), created_at=runtime.store.now(), **rights)
    insert = tokens.insert().values(asdict(runtime.keys.seal(token))).returning(tokens.c.id)
    on_record(runtime, actor, EVERY, "token.created", insert, token=token.id, name=name, user=token.slack_user)
    return secret


def authenticate(runtime: Runtime, secret: str) -> Token | None:
    statement = "SELECT to_json(t)::text FROM sayso_tokens t WHERE hash = %(hash)s"
    for (row,) in runtime.store.database.quick_read(statement, {"hash": digest_of(secret)}):
        return token if is_authentic(runtime, token := adapter(Token).validate_json(row)) else None
    return None


def is_authentic(runtime: Runtime, token: Token) -> bool:
    try:
        runtime.keys.verify(token)
    except (Tampered, KeyMissing):
        log.error("token.not_authentic", token=token.id)
        return False
    return True


def listed(database: Database) -> list[Token]:
    return database.records(Token, tokens.select().order_by(tokens.c.id))


def revoke(runtime: Runtime, actor: str, token: Token) -> None:
    delete = tokens.delete().where(tokens.c.id == token.id).returning(tokens.c.id)
    on_record(runtime, actor, EVERY, "token.revoked", delete, token=token.id, name=token.name)


def remember(runtime: Runtime, token: Token, member_name: str | None, groups: tuple[str, ...]) -> None:
    """Keeps what Slack last said of the token's person. Without a name, they are not a full member."""
    confirmed_at = runtime.store.now() if member_name else None
    renewed = runtime.keys.seal(replace(token, member_name=member_name, groups=groups, confirmed_at=confirmed_at))
    runtime.store.database.write(tokens.update().where(tokens.c.id == token.id).values(asdict(renewed)))
