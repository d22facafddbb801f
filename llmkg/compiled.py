"""Compile loops with Numba, and spread them over the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

from numba import config, njit

THREADS: int = config.NUMBA_NUM_THREADS
T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: bool) -> F:
    """It is compiled at its first call, kept on disk, and runs without the interpreter's lock."""
    return cast(F, njit(cache=True, nogil=True, **options)(function))


def inlined(function: F) -> F:
    return kernel(function, forceinline=True)


def vectorised(function: F) -> F:
    """Its sums may be taken in any order."""
    return kernel(function, fastmath=True)


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Give the results in order. Few are under way at a time, so the caller may stop at any one."""
    running = deque[Future[R]]()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 4 * THREADS:
                yield running.popleft().result()
        yield from (each.result() for each in running)
