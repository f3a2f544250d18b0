"""Find secrets, and mask them in all that is sent, stored or shown."""

import re
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from secondsig.system.environment import SECRET_NAME, Env, cache_dir
from secondsig.system.files import ASSETS, private_dir

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = b"[masked]"
GUESSED = ("secondsig.assigned-key", "secondsig.assigned-variable", "secondsig.prefixed-key")
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]|-(?!----)){64,16384})-----END ")
IDENTIFIER = re.compile(r"([A-Z]?[a-z]+|[A-Z]+|)\d{0,4}([_./:-]+([A-Z]?[a-z]+|[A-Z]+)?\d{0,4})+")
TERMINAL_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_loading = threading.Lock()


@cache
def _scanner(cache_folder: Path) -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules([ASSETS / "secrets.yml"], cache_dir=private_dir(cache_folder)))


def looks_generated(value: str) -> bool:
    """Tells `hunter2Xk91` from the name of a header, a setting or a variable."""
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value)) and not IDENTIFIER.fullmatch(value)


class Masker:
    def __init__(self, env: Env) -> None:
        self._cache = cache_dir(env) / "rules"
        self._known = [
            value.encode(errors="replace")
            for name, value in env.items()
            if SECRET_NAME.search(name) and len(value) >= 12 and not value.startswith("/")
        ]

    def load(self) -> "Scanner":
        """Takes seconds on first use on a machine, and a third of a second in each process after that."""
        with _loading:
            return _scanner(self._cache)

    def mask(self, data: bytes) -> bytes:
        """Lines keep their numbers."""
        spans = [key.span(1) for key in PRIVATE_KEY.finditer(data)] if b"PRIVATE KEY" in data else []
        for found in self.load().scan(data):
            if found.visible and (found.rule_id not in GUESSED or looks_generated(found.secret)):
                spans.append((found.location["start_offset"], found.location["end_offset"]))
        pieces, position = [], 0
        for start, end in sorted(spans):
            if end > position:
                start = max(start, position)
                pieces += [data[position:start], re.sub(rb"[^\r\n]+", MASK, data[start:end])]
                position = end
        masked = b"".join([*pieces, data[position:]])
        for value in self._known:
            masked = masked.replace(value, MASK)
        return masked

    def clean(self, text: str) -> str:
        """Text from a model, a test or a person, made safe to store and to print."""
        return self.mask(TERMINAL_CONTROL.sub("", text).encode(errors="replace")).decode(errors="replace")
