"""The connection to the model's API. Only workers import this, since openai is slow to load."""

import json
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from sayso.agent.definition import Api
from sayso.agent.errors import ContextOverflow, ModelError

_OVERFLOW = {"context_length_exceeded", "exceed_context_size_error"}


class ModelClient:
    def __init__(self, api_key: str | None, base_url: str | None, timeout: float) -> None:
        # Local servers take no key, but the package insists on one.
        self._client = openai.OpenAI(api_key=api_key or "none", base_url=base_url, timeout=timeout, max_retries=3)
        on_openai = base_url is None or f".{urlsplit(base_url).hostname}".endswith(".api.openai.com")
        self.default_api: Api = "responses" if on_openai else "chat"

    def send(self, path: str, body: bytes) -> Any:
        """Posts bytes, since the typed methods would parse and re-encode the whole transcript."""
        try:
            return json.loads(self._client.post(path, content=body, cast_to=httpx2.Response).content)
        except openai.APIStatusError as error:
            detail = str(error.body.get("message", "") if isinstance(error.body, dict) else "")[:300]
            if {error.code, error.type} & _OVERFLOW or "maximum context length" in detail:
                raise ContextOverflow("The conversation is too long for the model.") from None
            if error.status_code == httpx2.codes.UNAUTHORIZED:  # Its message quotes part of the key.
                detail = "Check OPENAI_API_KEY."
            raise ModelError(f"The model's server answered with HTTP {error.status_code}. {detail}".strip()) from None
        except openai.APITimeoutError:
            raise ModelError("The model did not answer in time.") from None
        except openai.APIConnectionError:
            raise ModelError("The model's server could not be reached.") from None
        except ValueError:
            raise ModelError("The model's server sent a reply that is not JSON.") from None
