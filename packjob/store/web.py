"""The shared HTTP client, with the system's certificates, the user's proxies, and retries."""

import functools
import ssl
from collections.abc import Callable
from typing import TypeVar

import httpx
import tenacity
import truststore

from packjob import __version__

Result = TypeVar("Result")

ATTEMPTS = 5
FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 60


@functools.cache
def client() -> httpx.Client:
    return httpx.Client(
        verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        headers={"User-Agent": f"packjob/{__version__}", "Accept-Encoding": "identity"},
        timeout=httpx.Timeout(180, connect=15),
        follow_redirects=True,
    )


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
