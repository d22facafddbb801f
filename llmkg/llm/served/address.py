"""Where a server is and how to be let in, with the secrets kept apart from what may be shown."""

import re
from base64 import b64encode
from urllib.parse import unquote

import httpx

from llmkg.errors import InputError

_SHORT = 8  # A secret below this length is hidden only as a whole word, or "x" would ruin a text.


class Address:
    """Prints as the base URL without its user, password and query."""

    def __init__(self, base_url: str, api_key: str = "") -> None:
        url, key = _parsed(base_url), api_key.strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("LLMKG_API_KEY has a character that no key has. Copy it again.")
        if key and url.userinfo:
            raise InputError("Give either LLMKG_API_KEY or a user name in --base-url, not both.")
        login = b64encode(f"{url.username}:{url.password}".encode()).decode() * bool(url.userinfo)
        scheme = "Bearer" if key else "Basic"
        self.headers = {"Authorization": f"{scheme} {key or login}"} if key or login else {}
        self.path = url.raw_path.decode().partition("?")[0].rstrip("/")
        self._query = url.query or None
        self._origin = url.copy_with(userinfo=b"", path="", query=None, fragment=None)
        written = [*url.userinfo.decode().split(":"), *url.query.decode().split("&")]
        values = [each.partition("=")[2] or each for each in written]
        secrets = {key, login, url.username, url.password, *values, *map(unquote, values)} - {""}
        self._secrets = [
            rf"(?<!\w){re.escape(each)}(?!\w)" if len(each) < _SHORT else re.escape(each)
            for each in sorted(secrets, key=len, reverse=True)
        ]

    def __repr__(self) -> str:
        return f"{self._origin}{self.hide(self.path)}"

    def url(self, endpoint: str) -> httpx.URL:
        """An endpoint that starts with a slash lies beside /v1, and any other under it."""
        base = self.path.removesuffix("/v1") if endpoint.startswith("/") else f"{self.path}/"
        return _Discreet(self._origin.copy_with(path=base + endpoint, query=self._query))

    def hide(self, text: str) -> str:
        """Take every secret out of a text, such as one that the server sent."""
        return re.sub("|".join(self._secrets), "***", text) if self._secrets else text


class _Discreet(httpx.URL):
    """httpx logs each URL that it asks for, and some APIs take their key in the query."""

    def __str__(self) -> str:
        return super().__str__().partition("?")[0]

    __repr__ = __str__


def _parsed(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url.strip())
        host = url.raw_host.decode().encode("idna")  # The resolver would fail on "a..b".
        # A later "@" means that a password was cut short, and part of it taken for the host.
        whole = "@" not in url.path + url.fragment
        if url.scheme in ("http", "https") and host and 0 <= (url.port or 0) < 1 << 16 and whole:
            return url
    except (httpx.InvalidURL, ValueError):
        pass  # Its message may quote a password.
    raise InputError(
        "--base-url takes an address such as http://localhost:8000/v1. "
        "Percent-encode the punctuation in a password."
    )
