"""The shared HTTP client, with the system's certificates, the user's proxies, and retries."""

import functools
import re
import ssl
from collections.abc import Callable
from typing import TypeVar

import httpx
import tenacity
import truststore

from packjob.errors import InputError, redacted
from packjob.version import __version__

Result = TypeVar("Result")

ATTEMPTS = 5
FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 60


@functools.cache
def client() -> httpx.Client:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(
        transport=_ByProxy(context),
        headers={"User-Agent": f"packjob/{__version__}", "Accept-Encoding": "identity"},
        timeout=httpx.Timeout(180, connect=15),
        follow_redirects=True,
    )


class _ByProxy(httpx.BaseTransport):
    """Chooses each request's proxy as requests does.

    httpx's own choice fails on common entries of no_proxy, such as [::1] and fd00::/8.
    """

    def __init__(self, context: ssl.SSLContext) -> None:
        self._through = functools.cache(lambda url: httpx.HTTPTransport(context, proxy=url))

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        from requests import utils

        url = str(request.url)
        proxy = utils.select_proxy(url, utils.get_environ_proxies(url))
        try:
            if proxy:  # desktops write socks://, and people leave the scheme out
                proxy = re.sub(
                    r"^socks:", "socks5:", proxy if "://" in proxy else f"http://{proxy}"
                )
            transport = self._through(proxy)
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                f"{request.url.scheme}_proxy or all_proxy: {redacted(str(proxy))} is not a proxy "
                "that packjob can use. Write it as http://HOST:PORT or socks5://HOST:PORT."
            ) from None
        return transport.handle_request(request)


def with_retries(request: Callable[[], Result]) -> Result:
    """Retry a request after transient errors. Raise the last httpx error if all attempts fail."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=_pause,
        reraise=True,
    )(request)


def cause(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"{error.response.status_code} {error.response.reason_phrase}"
    if "without sending complete message body" in str(error):
        return "the download was cut short"
    return str(error) or type(error).__name__


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (408, 429) or error.response.is_server_error
    return isinstance(error, httpx.TransportError)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, httpx.HTTPStatusError):
        retry_after = error.response.headers.get("Retry-After", "")
        if retry_after.isdecimal():
            return min(int(retry_after), MAX_PAUSE_S)
    return float(FIRST_PAUSE_S * 2 ** (state.attempt_number - 1))
