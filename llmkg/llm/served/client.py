"""JSON over HTTP, with bounded retries."""

import json
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import httpx
import tenacity

from llmkg.llm.meter import Meter
from llmkg.llm.served import faults
from llmkg.llm.served.address import Address

ATTEMPTS = 4
BACKOFF = 0.5  # Seconds before the second attempt, at most. Each later pause is twice as long.
PARALLEL = 8  # Requests of one call that are under way at a time.

Json = dict[str, Any]
T = TypeVar("T")


class Client:
    """Threads may share one. `timeout` covers a request with all its attempts."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self.meter, self._timeout = address, Meter(), timeout
        self._http = httpx.Client(headers=address.headers, follow_redirects=False)
        weakref.finalize(self, self._http.close)

    def ask(self, endpoint: str, read: Callable[[Json], T], body: Json | None = None) -> T:
        """Post a body, or without one get the endpoint, and give what `read` finds in the reply."""
        content = self.send(endpoint, body)
        try:
            return read(json.loads(content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise faults.RefusedError(
                f"The server at {self.address} did not answer {endpoint} with the JSON expected. "
                "Check that --base-url is an OpenAI-style API."
            ) from None

    def ask_all(
        self,
        endpoint: str,
        read: Callable[[Json, Json], tuple[T, int]],
        bodies: Sequence[Json],
        parallel: int = PARALLEL,
    ) -> list[T]:
        """Post bodies at once. `read` gives a body's result and its cost in tokens from a reply."""

        def ask(body: Json) -> tuple[T, int]:
            return self.ask(endpoint, lambda reply: read(body, reply), body)

        pool = ThreadPoolExecutor(parallel)
        try:
            results = [*(pool.map if min(parallel, len(bodies)) > 1 else map)(ask, bodies)]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # One failure fails the call at once.
        self.meter.add(sum(tokens for _, tokens in results))
        return [result for result, _ in results]

    def send(self, endpoint: str, body: Json | None = None) -> bytes:
        backoff = tenacity.wait_random_exponential(BACKOFF, min=BACKOFF / 2)

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome and state.outcome.exception()
            return max(backoff(state), getattr(error, "pause", 0.0))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(faults.PassingError),
            wait=pause,
            stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_before_delay(self._timeout),
            reraise=True,
        )
        return retrying(self._attempt, endpoint, body, time.monotonic() + self._timeout)

    def _attempt(self, endpoint: str, body: Json | None, deadline: float) -> bytes:
        url, left = self.address.url(endpoint), max(deadline - time.monotonic(), 0.001)
        method, content = "GET" if body is None else "POST", bytearray()
        request = self._http.build_request(method, url, json=body, timeout=left)
        request.url = url  # Building made a plain copy of it, which prints its query.
        try:
            response = self._http.send(request, stream=True)
            try:
                # httpx times each read alone, and some APIs send blanks while they work.
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
            finally:
                response.close()
        except httpx.RequestError as error:
            raise faults.of_transport(self.address, error, self._timeout) from None
        if not response.is_success:
            raise faults.of_status(self.address, response, bytes(content))
        return bytes(content)
