"""Find secrets, and mask them in all that is sent, stored or shown."""

import itertools
import marshal
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from secondsig.core.wording import TERMINAL_CONTROL
from secondsig.system import plausible
from secondsig.system.environment import SECRET_NAME, Env, cache_dir, home
from secondsig.system.files import ASSETS, private_dir
from secondsig.system.secondsig_client import Request, ask_resident

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = b"[masked]"
GUESSED = ("assigned-key", "assigned-variable", "prefixed-key")
"""Rules that also match names. What looks generated is masked."""
LOOSE = ("setting", "default-value", "authorization", "url-password")
"""Rules that match much ordinary code. Only what is credible is masked."""
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]|-(?!----)){64,16384})-----END ")
BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{60}")
PREFIX = re.compile(r"^([a-z]{2,9}[_.-]|[A-Z]{3,6}[_-]){1,2}")
MATCH, MOST_BORROWINGS, MOST_BORROWED_BYTES = "match", 1000, 2**18
_loading, _loaded, _borrowings = threading.Lock(), set[str](), itertools.count()


class Match(NamedTuple):
    rule: str
    value: str
    start: int
    end: int
    line: int

    def around(self, data: bytes, reach: int) -> tuple[str, str]:
        """What comes before and after it on its line."""
        before, after = data[max(0, self.start - reach) : self.start], data[self.end : self.end + reach]
        return before.rpartition(b"\n")[2].decode(errors="replace"), after.partition(b"\n")[0].decode(errors="replace")


@cache
def _compiled(rules: str, cache_folder: Path) -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    secrets = rules == "secrets"
    loaded = Rules([ASSETS / f"{rules}.yml"], builtins=secrets, cache_dir=private_dir(cache_folder))
    return Scanner(loaded, base64=secrets)


@cache
def _short_name(rule_id: str) -> str:
    return re.sub(r"^(veles\.secrets/|\w+\.)|\.\d+$", "", rule_id)


class Matcher:
    """A rule file of ours, matched in one pass. The secret rules come with the maintained set."""

    def __init__(self, rules: str, env: Env) -> None:
        self._rules, self._cache = rules, cache_dir(env) / "rules"
        self._at_home = home(env) == Path.home()

    def load(self) -> "Scanner":
        with _loading:
            _loaded.add(self._rules)
            return _compiled(self._rules, self._cache)

    def _borrowed(self, data: bytes) -> list[Match] | None:
        """Loading the rules takes longer than most work, and the resident has them. It is not kept busy for long."""
        if self._rules in _loaded or not self._at_home or len(data) > MOST_BORROWED_BYTES:
            return None
        if next(_borrowings) < MOST_BORROWINGS and (answer := ask_resident(([MATCH, self._rules], {}, data))):
            return [Match(*fields) for fields in marshal.loads(answer[1])]
        return None

    def prepare(self) -> None:
        if self._borrowed(b"") is None:
            self.load()

    def matches(self, data: bytes) -> Iterable[Match]:
        borrowed = self._borrowed(data)
        return self.matches_here(data) if borrowed is None else borrowed

    def matches_here(self, data: bytes) -> Iterator[Match]:
        for found in self.load().scan(data):
            if found.visible:
                place, rule = found.location, _short_name(found.rule_id)
                yield Match(rule, found.secret, place["start_offset"], place["end_offset"], place["line"])


def match_for_another(request: Request, env: Env) -> tuple[int, bytes, bytes]:
    (_, rules), _, data = request
    return 0, marshal.dumps([tuple(each) for each in Matcher(rules, env).matches_here(data)]), b""


def is_credible(match: Match, data: bytes) -> bool:
    """Whether to report it. A false alarm costs more than a needless mask."""
    value = match.value
    match match.rule:
        case "private-key":
            return bool(BASE64_LINE.search(value)) and not re.search(r"\.{3}|EXAMPLE|[xX]{10}", value)
        case "generic-credential-uri" | "mongodb-connection-string":
            return False  # url-password matches these too, and gives the password alone.
        case "url-password":
            return plausible.is_url_password(value, *match.around(data, 80))
        case "curl-auth-user":
            return plausible.is_key(value.strip("\"'").partition(":")[2], "password")
        case "prefixed-key":
            return plausible.is_filled_in(value) and plausible.is_random(PREFIX.sub("", value))
        case "curl-auth-header":
            return plausible.is_key(value, "")
        case rule if rule in GUESSED + LOOSE:
            return plausible.is_key(value, match.around(data, 32)[0])
    # A short prefix turns up by chance in the middle of encoded data.
    return plausible.is_filled_in(value) and not all(map(BASE64_LINE.fullmatch, match.around(data, 60)))


class Masker:
    def __init__(self, env: Env) -> None:
        self._matcher = Matcher("secrets", env)
        self._known = [
            value.encode(errors="replace")
            for name, value in env.items()
            if SECRET_NAME.search(name) and len(value) >= 12 and not value.startswith("/")
        ]

    def load(self) -> "Scanner":
        """Takes seconds on first use on a machine, and a third of a second in each process after that."""
        return self._matcher.load()

    def prepare(self) -> None:
        self._matcher.prepare()

    def find(self, data: bytes) -> list[Match]:
        """The secrets to report, each once, under the rule that says most."""
        credible = [match for match in self._matcher.matches(data) if is_credible(match, data)]
        distinct: list[Match] = []
        for match in sorted(credible, key=lambda match: (match.start, match.rule in GUESSED + LOOSE)):
            if not distinct or match.start >= distinct[-1].end:
                distinct.append(match)
        return distinct

    def mask(self, data: bytes) -> bytes:
        """Lines keep their numbers."""
        spans = [key.span(1) for key in PRIVATE_KEY.finditer(data)] if b"PRIVATE KEY" in data else []
        for match in self._matcher.matches(data):
            eager = plausible.looks_generated(match.value) if match.rule in GUESSED else match.rule not in LOOSE
            if eager or is_credible(match, data):
                # The library decodes UTF-16, and its offsets then point into text that we do not have.
                decoded = b"\0" in data and match.value.encode() not in data
                spans.append((0, len(data)) if decoded else (match.start, match.end))
        pieces, position = [], 0
        for start, end in sorted(spans):
            if end > position:
                start = max(start, position)
                pieces += [data[position:start], re.sub(rb"[^\r\n]+", MASK, data[start:end])]
                position = end
        return self.mask_known(b"".join([*pieces, data[position:]]))

    def mask_known(self, data: bytes) -> bytes:
        """Only the keys in the environment, which needs no rules."""
        for value in self._known:
            data = data.replace(value, MASK)
        return data

    def clean(self, text: str) -> str:
        """Text from a model, a test or a person, made safe to store and to print."""
        return self.mask(TERMINAL_CONTROL.sub("", text).encode(errors="replace")).decode(errors="replace")
