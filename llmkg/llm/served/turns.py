"""Keep requests with an adapter and requests without one out of the same batch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """Any number of threads may be inside at once, as long as they are on the same side."""

    def __init__(self) -> None:
        self._queue, self._changed = threading.Lock(), threading.Condition()
        self._side, self._inside = False, 0

    @contextmanager
    def take(self, side: bool) -> Iterator[None]:
        # Whoever waits holds the queue, so a busy side cannot keep the other out for ever.
        with self._queue, self._changed:
            self._changed.wait_for(lambda: self._side == side or not self._inside)
            self._side, self._inside = side, self._inside + 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify()
