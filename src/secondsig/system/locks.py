"""A lock across processes that is freed when its holder dies.

This is `flock` itself: the filelock package takes longer to import than a hook may run.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Lock:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[int | None]:
        """Yields the descriptor that holds it, which a child may inherit, or None if another holds it."""
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                had: int | None = descriptor
            except BlockingIOError:
                had = None
            yield had
        finally:
            os.close(descriptor)
