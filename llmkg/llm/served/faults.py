"""Turn what went wrong with a request into an error that names the cause and the remedy."""

import json
import re
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import httpx

from llmkg.errors import LlmkgError, ModelError, QuestionError
from llmkg.llm.limits import SHORTEN
from llmkg.llm.served.address import Address

QUOTED = 300  # Characters of a server's own explanation.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long", re.I
)


class RefusedError(ModelError):
    """The server does not take such a request. It may take another."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class PassingError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, pause: float = 0.0) -> None:
        super().__init__(message)
        self.pause = pause  # Seconds that the server asked for.


def of_transport(address: Address, error: httpx.RequestError, timeout: float) -> ModelError:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return PassingError(
            f"Cannot reach the model server at {address} ({address.hide(str(error))}). "
            "Check --base-url, and that the server is running."
        )
    if isinstance(error, httpx.TimeoutException):
        return ModelError(
            f"The model server at {address} gave no reply in {timeout:g} s. "
            "Check its load, or raise --timeout."
        )
    return PassingError(f"The model server at {address} broke off its reply. See its log.")


def of_status(address: Address, response: httpx.Response, content: bytes) -> LlmkgError:
    status, server = response.status_code, f"The model server at {address}"
    if status in (401, 403):  # Its words are left out: some servers quote a part of the key.
        denied = f"{server} refused access (HTTP {status}). Check LLMKG_API_KEY."
        # A valid key may be good for some endpoints only.
        return RefusedError(denied, status) if status == 403 else ModelError(denied)
    if 300 <= status < 400:
        return ModelError(
            f"{server} redirects elsewhere (HTTP {status}), where llmkg does not follow. "
            "Give the final address as --base-url."
        )
    said = _explanation(content)
    quote = "".join(filter(str.isprintable, " ".join(address.hide(said).split())))[:QUOTED]
    cause = f"HTTP {status}: {quote}" if quote else f"HTTP {status}"
    pause = _pause(response.headers.get("Retry-After", ""))
    if status == 429:
        later = f"in {pause:.0f} s" if pause >= 1 else "later"
        return PassingError(f"{server} is limiting requests ({cause}). Try again {later}.", pause)
    if status == 408 or (status >= 500 and status != 501):
        return PassingError(f"{server} failed ({cause}). See its log.", pause)
    if status == 413 or _TOO_LONG.search(said):
        return QuestionError(f"The prompt has too many tokens for the model ({cause}). {SHORTEN}")
    remedy = " Check --base-url and --model." * (status == 404)
    return RefusedError(f"{server} refused the request ({cause}).{remedy}", status)


def _explanation(content: bytes) -> str:
    """Find the message in an error's JSON. Anything else may echo the request, so is dropped."""
    with suppress(ValueError, RecursionError):
        found = json.loads(content)
        for key in ("error", "message", "detail"):
            found = found.get(key, found) if isinstance(found, dict) else found
        if isinstance(found, str):
            return found
    return ""


def _pause(retry_after: str) -> float:
    """Read a number of seconds, or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(0.0, mktime_tz(date) - time.time() if date else float(retry_after))
    return 0.0
