"""The Slack client, and the only file that reaches into slack_sdk."""

import json
import warnings
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urlsplit

from slack_sdk import WebClient
from slack_sdk.web import SlackResponse
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from sayso.agent.encoding import encode
from sayso.agent.http import Http

# Its successor works only for apps that are declared as agents.
warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")

_TRANSIENT = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_LIMITED = {"ratelimited", "rate_limited"}


class SlackFailure(Exception):
    """Any way in which a request to Slack can fail."""

    def __init__(self, code: str, *, transient: bool = False, retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.transient = transient
        """The request may have taken effect, and is worth trying again."""
        self.retry_after = retry_after


class SlackClient(WebClient):
    """Keeps its connections alive, and never retries: the SDK's resend after a dropped connection posts twice."""

    def __init__(self, token: str, base_url: str, timeout: float) -> None:
        super().__init__(token=token, base_url=base_url.rstrip("/") + "/", retry_handlers=[])
        self._http = Http(base_url, timeout)
        self.proxy = None if urlsplit(base_url).hostname in ("127.0.0.1", "localhost") else self.proxy

    def _sync_send(self, api_url: str, req_args: dict[str, Any]) -> SlackResponse:
        """Raises SlackFailure, where the SDK would raise errors of several kinds."""
        fields, form = req_args["json"], req_args["params"] or req_args["data"] or {}
        form = {
            name: int(value) if isinstance(value, bool) else value for name, value in form.items() if value is not None
        }
        kind = "application/json;charset=utf-8" if fields else "application/x-www-form-urlencoded"
        headers = {"Authorization": req_args["headers"]["Authorization"], "Content-Type": kind}
        response = self._post(api_url, encode(fields) if fields else urlencode(form), headers)
        try:
            data = json.loads(response.data) if response.status == HTTPStatus.OK else None
        except ValueError:
            data = None
        code = str(data.get("error")) if isinstance(data, dict) else f"http_{response.status}"
        if response.status == HTTPStatus.TOO_MANY_REQUESTS or code in _LIMITED:
            wait = response.headers.get("retry-after", "")
            raise SlackFailure("ratelimited", retry_after=int(wait) if wait.isdecimal() else 1)
        if not isinstance(data, dict) or not data.get("ok"):
            raise SlackFailure(code, transient=code in _TRANSIENT or code.startswith("http_"))
        facts = {"http_verb": "POST", "api_url": api_url, "req_args": req_args, "status_code": response.status}
        return SlackResponse(client=self, data=data, headers=response.headers, **facts)  # type: ignore[arg-type]

    def ask(self, method: str, **params: Any) -> dict[str, Any]:
        """For methods that read, which take a form."""
        return self._call(method, params={name: value for name, value in params.items() if value is not None})

    def tell(self, method: str, **fields: Any) -> dict[str, Any]:
        """For methods that write, which take JSON."""
        return self._call(method, json={name: value for name, value in fields.items() if value is not None})

    def respond(self, response_url: str, message: dict[str, Any]) -> None:
        """Replaces the ephemeral message that a click came from."""
        response = self._post(
            response_url, encode(message | {"replace_original": True}), {"Content-Type": "application/json"}
        )
        if response.status != HTTPStatus.OK:
            raise SlackFailure(f"http_{response.status}", transient=True)

    def scopes(self) -> set[str]:
        return {scope.strip() for scope in self.api_call("auth.test").headers.get("x-oauth-scopes", "").split(",")}

    def _call(self, method: str, **request: Any) -> dict[str, Any]:
        data = self.api_call(method, **request).data
        assert isinstance(data, dict)
        return data

    def _post(self, url: str, body: str, headers: dict[str, str]) -> BaseHTTPResponse:
        try:
            return self._http.send("POST", url, body.encode(), headers)
        except HTTPError as error:
            raise SlackFailure(type(error).__name__, transient=True) from None
