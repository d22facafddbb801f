"""A connection to Neo4j on which every query has a time limit, and every failure a plain cause."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions

from llmkg.errors import DatabaseError, InputError, SlowQueryError

OLDEST = (5, 23)  # The first release with `CALL (*)`.
ROWS_AT_ONCE = 10_000
_GRACE = 2.0  # Seconds in which the server can report its own timeout first.
_LOG = logging.getLogger("llmkg.neo4j")
# The driver warns of each retry, which is no news to a user.
logging.getLogger("neo4j").addHandler(logging.NullHandler())
Row = Sequence[Any]
T = TypeVar("T")


class Database:
    """Threads may share one. It reads in read mode, and only `write` can change anything."""

    def __init__(self, url: str, timeout: float) -> None:
        self.address, self.timeout = _address(url), timeout
        self.name = os.environ.get("NEO4J_DATABASE") or None
        self.user = os.environ.get("NEO4J_USERNAME") or "neo4j"
        self.queries, self.seconds = 0, 0.0  # The server's own account of its time.
        self.bookmark = ""  # It moves on with every commit, by anyone.
        password = os.environ.get("NEO4J_PASSWORD")
        with self._explained():
            self._driver = neo4j.GraphDatabase.driver(
                self.address,
                auth=(self.user, password) if password else None,
                connection_timeout=timeout,
                connection_acquisition_timeout=timeout,
                max_transaction_retry_time=timeout,
                liveness_check_timeout=5,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                fetch_size=ROWS_AT_ONCE,
            )
        self.version = self._within(timeout, self._greet)

    @property
    def identity(self) -> tuple[str, str | None]:
        """Which database this is, whatever the URL's scheme."""
        return self.address.partition("://")[2], self.name

    def close(self) -> None:
        self._driver.close()

    def __del__(self) -> None:
        if hasattr(self, "_driver"):
            self.close()

    def read(self, query: str, values: Mapping[str, Any] = {}, patience: float = 1) -> list[Row]:
        return [row for rows in self.stream(query, values, patience) for row in rows]

    def stream(
        self, query: str, values: Mapping[str, Any] = {}, patience: float = 1
    ) -> Iterator[Sequence[Row]]:
        """Give rows some thousands at a time. A scan takes `patience` times the usual limit."""
        _LOG.debug("%s", query)
        timeout = self.timeout * patience
        session = self._driver.session(database=self.name, default_access_mode=neo4j.READ_ACCESS)
        result = self._within(
            timeout, lambda: session.run(neo4j.Query(query, timeout=timeout), dict(values))
        )
        while True:
            rows = self._within(timeout, lambda: result.fetch(ROWS_AT_ONCE))
            if last := len(rows) < ROWS_AT_ONCE:
                self._count(self._within(timeout, result.consume))
                self.bookmark = min(session.last_bookmarks().raw_values, default="")
                session.close()
            yield rows
            if last:
                return

    def write(self, statements: Sequence[tuple[str, Mapping[str, Any]]]) -> list[list[Row]]:
        """Run statements as one transaction, again if it meets another writer."""

        @neo4j.unit_of_work(timeout=self.timeout)
        def work(transaction: neo4j.ManagedTransaction) -> list[list[Row]]:
            return [list(transaction.run(query, dict(values))) for query, values in statements]

        def commit() -> list[list[Row]]:
            with self._driver.session(database=self.name) as session:
                return session.execute_write(work)

        return self._within(2 * self.timeout, commit)

    def _greet(self) -> str:
        with self._driver.session(database=self.name, default_access_mode="READ") as session:
            summary = session.run(neo4j.Query("RETURN 1", timeout=self.timeout)).consume()
        self.name = summary.database  # Naming it saves a request each time.
        version = summary.server.agent.partition("/")[2]
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
            raise DatabaseError(f"{self.address} runs Neo4j {version}. llmkg needs 5.23 or later.")
        return version

    def _count(self, summary: neo4j.ResultSummary) -> None:
        spent = (summary.result_available_after or 0) + (summary.result_consumed_after or 0)
        self.queries, self.seconds = self.queries + 1, self.seconds + spent / 1000

    def _within(self, timeout: float, call: Callable[[], T]) -> T:
        """The driver would wait for minutes on a server that has frozen, so a thread does."""
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        with self._explained():
            return outcome.result(timeout + _GRACE)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.Neo4jError, exceptions.DriverError, OSError, ValueError) as error:
            slow = "TransactionTimedOut" in (getattr(error, "code", None) or "")
            message = f"Neo4j at {self.address} {self._cause(error)}"
            raise (SlowQueryError if slow else DatabaseError)(message) from None

    def _cause(self, error: Exception) -> str:
        code = getattr(error, "code", None) or ""
        if isinstance(error, exceptions.AuthError) or "AuthenticationRateLimit" in code:
            unset = "" if os.environ.get("NEO4J_PASSWORD") else ", for whom no password is set"
            return (
                f"refused the user {self.user!r}{unset}. Check NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        if "DatabaseNotFound" in code:
            return f"has no database {self.name!r}. Check NEO4J_DATABASE."
        if isinstance(error, TimeoutError) or "TransactionTimedOut" in code:
            return f"gave no result within {self.timeout:g} s. --timeout allows longer."
        if isinstance(error, exceptions.Neo4jError):
            return f"reports {code}: {error.message}"
        cause = str(_root(error)).partition("\n")[0]
        return f"cannot be reached, or broke off: {cause}. Check the address, and that it runs."


def _root(error: BaseException) -> BaseException:
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return _root(inner) if inner else error


def _address(url: str) -> str:
    """Check a URL without ever repeating what may be a secret in it."""
    if "@" in url:
        raise InputError("A URL takes no credentials. Set NEO4J_USERNAME and NEO4J_PASSWORD.")
    try:
        parts = urlsplit(url)
        port = parts.port or 7687
    except ValueError:
        raise InputError("The port of a Neo4j URL is a number, as in neo4j://host:7687.") from None
    if not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
        raise InputError("A Neo4j URL is neo4j://host:port alone. NEO4J_DATABASE names a database.")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{port}"
