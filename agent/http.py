"""Kept-alive HTTP for Slack and the model. urllib3 takes less CPU than httpx, and slack_sdk keeps no connection."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import httpx2
import urllib3

_CONNECT_TIMEOUT = 5
_KEPT_ALIVE = 100


class Http:
    """Never retries and follows no redirect: the caller knows what is safe to send twice."""

    def __init__(self, url: str, timeout: float) -> None:
        address = urllib3.util.parse_url(url)
        options: dict[str, Any] = {
            "maxsize": _KEPT_ALIVE,
            "retries": False,
            "timeout": urllib3.Timeout(connect=min(timeout, _CONNECT_TIMEOUT), read=timeout),
            "ssl_context": httpx2.create_ssl_context() if address.scheme == "https" else None,
        }
        is_local = address.host in ("127.0.0.1", "localhost") or proxy_bypass(address.netloc or "")
        if proxy := not is_local and getproxies().get(address.scheme or ""):
            login = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
            self._pools: urllib3.PoolManager = urllib3.ProxyManager(proxy, proxy_headers=headers, **options)
        else:
            self._pools = urllib3.PoolManager(**options)
        self._origin = f"{address.scheme}://{address.netloc}/"
        self._pool = None if proxy else self._pools.connection_from_url(url)

    def send(self, method: str, url: str, body: bytes | None, headers: Mapping[str, str]) -> urllib3.BaseHTTPResponse:
        """Raises urllib3's HTTPError."""
        if self._pool and url.startswith(self._origin):
            return self._pool.urlopen(
                method, url[len(self._origin) - 1 :], body, headers, redirect=False, assert_same_host=False
            )
        return self._pools.urlopen(method, url, body=body, headers=headers, redirect=False)
