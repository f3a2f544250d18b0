"""Add to and remove from a JSON document by splicing its text, so that every other byte stays as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Place = Sequence[str | int]
_BLANK = re.compile(r"[\ufeff \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _skip(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position


def _items(text: str, opening: int) -> list[_Item]:
    items: list[_Item] = []
    position = _skip(text, opening + 1)
    while text[position] not in "]}":
        key: str | int = len(items)
        value = position
        if text[opening] == "{":
            key, colon = _DECODER.raw_decode(text, position)
            value = _skip(text, _skip(text, colon) + 1)
        items.append(_Item(key, position, value, _DECODER.raw_decode(text, value)[1]))
        position = _skip(text, items[-1].end)
        position = _skip(text, position + 1) if text[position] == "," else position
    return items


def _index(items: list[_Item], key: str | int) -> int:
    """Of a repeated key the last counts, as it does for parsers."""
    return max(number for number, item in enumerate(items) if item.key == key)


def _opening(text: str, place: Place) -> int:
    position = _skip(text, 0)
    for key in place:
        items = _items(text, position)
        position = items[_index(items, key)].value
    return position


def append(text: str, place: Place, value: Any, key: str | None = None) -> str:
    """Into the array at `place`, or under `key` into the object there."""
    opening = _opening(text, place)
    items = _items(text, opening)
    indented = re.search(r"\n([ \t]+)\S", text)
    unit = indented[1] if indented else "  "
    outer = ("\r\n" if "\r\n" in text else "\n") + unit * len(place)
    written = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, indent=unit)
    addition = outer + unit + written.replace("\n", outer + unit)
    at, addition = (items[-1].end, f",{addition}") if items else (opening + 1, addition + outer)
    return text[:at] + addition + text[at:]


def remove(text: str, place: Place) -> str:
    """The exact inverse of `append`."""
    opening = _opening(text, place[:-1])
    items = _items(text, opening)
    number = _index(items, place[-1])
    if number > 0:
        return text[: items[number - 1].end] + text[items[number].end :]
    if len(items) > 1:
        return text[: items[0].start] + text[items[1].start :]
    before = re.match(r"(\r?\n)([ \t]*)", text[opening + 1 :])
    closing = before[1] + before[2][: len(before[2]) * (len(place) - 1) // len(place)] if before else ""
    return text[: opening + 1] + text[items[0].end :].removeprefix(closing)
