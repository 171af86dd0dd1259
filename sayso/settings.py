"""Settings, from the environment."""

import re
from typing import Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sayso.agent.durations import seconds
from sayso.agent.errors import SetupError

_SHORTEST_KEY = 32
_SHORTEST_SECRET = 8
_SCHEMES = {
    "database_url": ("postgres", "postgresql", "postgresql+psycopg", "postgresql+psycopg2", "postgresql+asyncpg"),
    "redis_url": ("redis", "rediss", "unix"),
    "slack_api_url": ("https", "http"),
    "openai_base_url": ("https", "http"),
}
_ADVICE = {
    "sayso_app": "name your agent (agent:agent) or a sayso.yml. Is your .env here? `sayso init` makes one",
    "database_url": "give the address of Postgres, such as postgresql://user:password@host/database",
    "redis_url": "give the address of Redis or Valkey, such as redis://host:6379",
    "sayso_secret_key": "make one with `openssl rand -hex 32`",
    "slack_bot_token": "copy the bot token (xoxb-…) from the Slack app's OAuth page",
    "slack_signing_secret": "set SLACK_APP_TOKEN for Socket Mode, or else this one for HTTP",
    "sayso_webhook_secret": "make one with `echo whsec_$(openssl rand -base64 32)`",
    "openai_api_key": "set it, or set OPENAI_BASE_URL to a compatible server",
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True, hide_input_in_errors=True)

    sayso_app: str = ""
    database_url: str = Field("", repr=False)
    redis_url: str = Field("", repr=False)
    sayso_secret_key: str = Field("", repr=False)
    slack_bot_token: str = Field("", repr=False)
    slack_signing_secret: str = Field("", repr=False)
    slack_app_token: str = Field("", repr=False)
    slack_api_url: str = "https://slack.com/api/"
    openai_api_key: str = Field("", repr=False)
    openai_base_url: str = ""
    sayso_webhook_urls: str = Field("", repr=False)
    sayso_webhook_secret: str = Field("", repr=False)
    sayso_allowed_origins: str = ""
    host: str = "127.0.0.1"
    port: int = Field(3000, ge=0, le=65535)
    sayso_threads: int = Field(100, ge=2, le=2000)
    sayso_model_timeout: str = "3m"
    sayso_log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator(*_SCHEMES)
    @classmethod
    def _known_scheme(cls, url: str, info: ValidationInfo) -> str:
        schemes = _SCHEMES[str(info.field_name)]
        try:
            (parts := urlsplit(url)).port  # noqa: B018 - reading it is the check
        except ValueError:
            raise ValueError("its host or port cannot be read; percent-encode any symbols in its password") from None
        if url and parts.scheme not in schemes:
            raise ValueError(f"it must start with {schemes[0]}:// or {schemes[1]}://")
        return url

    @field_validator("sayso_secret_key")
    @classmethod
    def _long_enough(cls, keys: str) -> str:
        if keys and any(len(key.strip()) < _SHORTEST_KEY for key in keys.split(",")):
            raise ValueError(f"each key needs at least {_SHORTEST_KEY} characters; {_ADVICE['sayso_secret_key']}")
        return keys

    @field_validator("sayso_webhook_urls")
    @classmethod
    def _web_addresses(cls, urls: str) -> str:
        if not all(urlsplit(url).scheme in ("https", "http") for url in _listed(urls)):
            raise ValueError("each address must start with https:// or http://")
        return urls

    @field_validator("sayso_webhook_secret")
    @classmethod
    def _standard_secret(cls, secret: str) -> str:
        if secret and not re.fullmatch(r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", secret):
            raise ValueError(_ADVICE["sayso_webhook_secret"])
        return secret

    @field_validator("sayso_model_timeout")
    @classmethod
    def _a_duration(cls, duration: str) -> str:
        seconds(duration)
        return duration

    @field_validator("sayso_log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.strip().lower()

    @property
    def keys(self) -> list[str]:
        return [key.strip() for key in self.sayso_secret_key.split(",")]

    @property
    def webhook_urls(self) -> list[str]:
        return _listed(self.sayso_webhook_urls)

    @property
    def allowed_origins(self) -> list[str]:
        return [origin.rstrip("/") for origin in _listed(self.sayso_allowed_origins)]

    @property
    def secret_values(self) -> list[str]:
        """Short ones are placeholders, such as a local server's "none", and scrubbing them would garble results."""
        values = [
            *self.keys,
            self.slack_bot_token,
            self.slack_signing_secret,
            self.slack_app_token,
            self.openai_api_key,
            self.sayso_webhook_secret,
        ]
        for url in (self.database_url, self.redis_url):
            if password := (parts := urlsplit(url)).password:
                values += [url] if password == parts.username else [url, password, unquote(password)]
        return [value for value in values if len(value) >= _SHORTEST_SECRET]


def _listed(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def read_settings(*needed: str) -> tuple[Settings, list[str]]:
    """Returns the settings with all their faults. One that is faulty reads as its default."""
    problems: dict[str, str] = {}
    try:
        settings = Settings()
    except ValidationError as error:
        problems = {str(problem["loc"][0]): problem["msg"].removeprefix("Value error, ") for problem in error.errors()}
        settings = Settings(**{name: Settings.model_fields[name].default for name in problems})
    needed += ("sayso_webhook_secret",) if settings.sayso_webhook_urls and "redis_url" in needed else ()
    stand_ins = {"slack_signing_secret": settings.slack_app_token, "openai_api_key": settings.openai_base_url}
    missing = [name for name in needed if not (getattr(settings, name) or stand_ins.get(name) or name in problems)]
    faults = [f"{name.upper()}: {problem}" for name, problem in problems.items()]
    return settings, faults + [f"{name.upper()} is not set: {_ADVICE[name]}" for name in missing]


def require_settings(*needed: str) -> Settings:
    settings, faults = read_settings(*needed)
    if faults:
        raise SetupError(faults)
    return settings
