"""What only a person at a terminal gets: colour, and a sign of life during long work."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

QUIET_S, TICK_S, ERASE = 0.5, 0.1, "\r\x1b[K"


def is_live(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour() -> bool:
    return is_live(sys.stdout) and not os.environ.get("NO_COLOR")


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], None]]:
    """One line on standard error, gone when the work ends. Yields a way to say what is being done now."""
    labels, ended, began = [doing], threading.Event(), time.monotonic()

    def show() -> None:
        for frame in itertools.cycle("|/-\\") if not ended.wait(QUIET_S) else ():
            click.echo(f"{ERASE}{frame} {labels[-1]}, {time.monotonic() - began:.0f} s", nl=False, err=True)
            if ended.wait(TICK_S):
                return click.echo(ERASE, nl=False, err=True)
        return None

    ticker = threading.Thread(target=show if is_live(sys.stderr) else None, daemon=True)
    ticker.start()
    try:
        yield labels.append
    finally:
        ended.set()
        ticker.join()
