"""The connection to the model's API. Only workers import this, since openai is slow to load."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import urllib3

from sayso.agent.definition import Api
from sayso.agent.errors import ContextOverflow, ModelError
from sayso.agent.http import Http

_OPENAI = "https://api.openai.com/v1"
_READ_BY_OPENAI = ("content-type", "location", "retry-after", "retry-after-ms", "x-should-retry")
_OVERFLOW = {"context_length_exceeded", "exceed_context_size_error"}


class _Transport(httpx2.BaseTransport):
    def __init__(self, http: Http) -> None:
        self._http = http

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = dict(request.headers.multi_items()) | {"accept-encoding": "gzip"}
        try:
            response = self._http.send(request.method, str(request.url), request.read() or None, headers)
        except urllib3.exceptions.ReadTimeoutError:
            raise httpx2.ReadTimeout("timed out") from None
        except urllib3.exceptions.HTTPError as error:
            raise httpx2.NetworkError(type(error).__name__) from None
        wanted = [(name, value) for name in _READ_BY_OPENAI if (value := response.headers.get(name))]
        return httpx2.Response(response.status, headers=wanted, content=response.data)


class ModelClient:
    def __init__(self, api_key: str | None, base_url: str | None, timeout: float) -> None:
        """Local servers take no key, but the package insists on one."""
        transport = _Transport(Http(base_url or _OPENAI, timeout))
        self._client = openai.OpenAI(
            api_key=api_key or "none",
            base_url=base_url or _OPENAI,
            max_retries=3,
            http_client=httpx2.Client(transport=transport, trust_env=False, follow_redirects=True),
        )
        on_openai = base_url is None or f".{urlsplit(base_url).hostname}".endswith(".api.openai.com")
        self.default_api: Api = "responses" if on_openai else "chat"

    def models(self) -> set[str]:
        listing = self._request(
            lambda: self._client.with_options(max_retries=0).get("/models", cast_to=httpx2.Response)
        )
        return {model["id"] for model in listing.get("data") or ()}

    def send(self, path: str, body: bytes) -> Any:
        """Posts bytes, since the typed methods would parse and re-encode the whole transcript."""
        return self._request(lambda: self._client.post(path, content=body, cast_to=httpx2.Response))

    def _request(self, request: Callable[[], httpx2.Response]) -> Any:
        try:
            return json.loads(request().content)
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
