"""Counts and lists as messages say them, and how alike two wordings are."""

import re
from collections.abc import Sequence


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def overlap(one: str, other: str) -> float:
    """The share of their words that both have."""
    words, others = (set(re.findall(r"\w+", text.lower())) for text in (one, other))
    return len(words & others) / max(len(words | others), 1)
