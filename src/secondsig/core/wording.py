"""Counts and lists as messages say them, and how alike two wordings are."""

import re
from collections.abc import Sequence

TERMINAL_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""What steers a terminal, or reorders the text around it."""


def printable(text: str) -> str:
    """File names, settings and findings come from other people. A name need not even be UTF-8."""
    return TERMINAL_CONTROL.sub("?", text.replace("\r\n", "\n")).encode(errors="replace").decode()


def one_line(text: str) -> str:
    """So that a name or a title cannot pose as the next line of a message."""
    return re.sub(r"[\n\u2028\u2029]", r"\\n", printable(text))


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def overlap(one: str, other: str) -> float:
    """The share of their words that both have."""
    words, others = (set(re.findall(r"\w+", text.lower())) for text in (one, other))
    return len(words & others) / max(len(words | others), 1)
