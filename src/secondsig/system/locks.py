"""A lock across processes that is freed when its holder dies.

The filelock package takes longer to import than a hook may run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from secondsig.system.native import native


class Lock:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[int | None]:
        """Yields the number that holds it, which a child may inherit, or None if another holds it."""
        had = native.lock(self._path, wait)
        try:
            yield had
        finally:
            if had is not None:
                native.unlock(had)
