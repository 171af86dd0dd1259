"""The Slack client, and the only file that reaches into slack_sdk."""

from typing import Any
from urllib.request import Request

import httpx2
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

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
        self._http = httpx2.Client(timeout=timeout)
        self.proxy = None if httpx2.URL(base_url).host in ("127.0.0.1", "localhost") else self.proxy

    def _perform_urllib_http_request_internal(self, url: str, req: Request) -> dict[str, Any]:
        body = req.data if isinstance(req.data, bytes) else b""
        response = self._http.post(url, content=body, headers=dict(req.header_items()))
        return {"status": response.status_code, "headers": response.headers, "body": response.text}

    def ask(self, method: str, **params: Any) -> dict[str, Any]:
        """For methods that read, which take a form."""
        return self._call(method, params={name: value for name, value in params.items() if value is not None})

    def tell(self, method: str, **fields: Any) -> dict[str, Any]:
        """For methods that write, which take JSON."""
        return self._call(method, json={name: value for name, value in fields.items() if value is not None})

    def respond(self, response_url: str, message: dict[str, Any]) -> None:
        """Replaces the ephemeral message that a click came from."""
        try:
            self._http.post(response_url, json=message | {"replace_original": True}).raise_for_status()
        except httpx2.HTTPError as error:
            raise SlackFailure(type(error).__name__, transient=True) from None

    def _call(self, method: str, **request: Any) -> dict[str, Any]:
        try:
            data = self.api_call(method, **request).data
        except httpx2.HTTPError as error:
            raise SlackFailure(type(error).__name__, transient=True) from None
        except SlackApiError as error:
            status, code = error.response.status_code, str(error.response.get("error"))
            if status == httpx2.codes.TOO_MANY_REQUESTS or code in _LIMITED:
                wait = str(error.response.headers.get("retry-after", ""))
                raise SlackFailure("ratelimited", retry_after=int(wait) if wait.isdigit() else 1) from None
            if status != httpx2.codes.OK or " " in code:
                raise SlackFailure(f"http_{status}", transient=True) from None
            raise SlackFailure(code, transient=code in _TRANSIENT) from None
        assert isinstance(data, dict)
        return data
