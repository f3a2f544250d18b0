"""Read what is left of a damaged ledger, page by page: https://sqlite.org/fileformat2.html.

SQLite itself stops at the first bad page, and its `.recover` is not part of the library that Python has.
"""

import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

PAGE = 4096
TABLE_LEAF, INDEX_LEAF, INDEX_INTERIOR = 13, 10, 2
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
FLOAT, FIRST_TEXT = 7, 13
SHAPES = {"records": (int, str, str, str, str, float, str), "state": (str, str, str, float, str)}


def rows(file: Path) -> Iterator[tuple[str, list[Any]]]:
    """Each whole row with its table. Pages that were freed hold none, since SQLite is told to blank them."""
    pages = _pages(file)
    for page in pages.values():
        kind, count = page[0], int.from_bytes(page[3:5])
        header = {TABLE_LEAF: 8, INDEX_LEAF: 8, INDEX_INTERIOR: 12}.get(kind, PAGE)
        table = "records" if kind == TABLE_LEAF else "state"
        for pointer in range(header, min(header + 2 * count, PAGE), 2):
            with suppress(ValueError, LookupError, struct.error):
                row = _cell(pages, page, int.from_bytes(page[pointer : pointer + 2]))
                # SQLite stores a whole number of seconds as an integer.
                row[-2] = float(row[-2]) if isinstance(row[-2], int) else row[-2]
                if tuple(map(type, row)) == SHAPES[table]:
                    json.loads(row[-1])
                    yield table, row


def _pages(file: Path) -> dict[int, bytes]:
    """By number, as of the last commit in the write-ahead log."""
    data, log_file = file.read_bytes(), Path(f"{file}-wal")
    pages = {at // PAGE + 1: data[at : at + PAGE] for at in range(0, len(data), PAGE)}
    log, uncommitted = log_file.read_bytes() if log_file.exists() else b"", {}
    for at in range(32, len(log) - PAGE - 23, PAGE + 24):
        number, commits, salt = struct.unpack_from(">II8s", log, at)
        if salt == log[16:24]:
            uncommitted[number] = log[at + 24 : at + 24 + PAGE]
            if commits:
                pages |= uncommitted
                uncommitted.clear()
    return pages


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next begins."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 127
        if data[end] < 128:
            return number, end + 1
    raise ValueError("no number of ours is that long")


def _cell(pages: dict[int, bytes], page: bytes, at: int) -> list[Any]:
    size, at = _varint(page, at + 4 * (page[0] == INDEX_INTERIOR))
    id_, at = _varint(page, at) if page[0] == TABLE_LEAF else (None, at)
    most = PAGE - 35 if page[0] == TABLE_LEAF else (PAGE - 12) * 64 // 255 - 23
    least = (PAGE - 12) * 32 // 255 - 23
    fitting = least + (size - least) % (PAGE - 4)
    local = size if size <= most else fitting if fitting <= most else least
    payload, onward = bytearray(page[at : at + local]), page[at + local : at + local + 4]
    while len(payload) < size <= PAGE * len(pages):
        overflow = pages[int.from_bytes(onward)]
        payload += overflow[4:].ljust(PAGE - 4, b"\0")
        onward = overflow[:4]
    return [id_ if value is None else value for value in _values(bytes(payload))]


def _values(record: bytes) -> Iterator[Any]:
    start, at = _varint(record, 0)
    header_end = start
    while at < header_end:
        serial, at = _varint(record, at)
        size = (serial - 12) // 2 if serial >= 12 else 8 if serial == FLOAT else INTEGER_BYTES.get(serial, 0)
        data, start = record[start : start + size], start + size
        if serial >= FIRST_TEXT:
            yield data.decode()
        elif serial == FLOAT:
            yield struct.unpack(">d", data)[0]
        else:
            yield int.from_bytes(data, signed=True) if serial else None
