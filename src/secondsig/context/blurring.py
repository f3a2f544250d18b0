"""Hide what could be a secret without the masker's rules, which take longer to load than a search may take."""

import re

from secondsig.system.plausible import in_words
from secondsig.system.secrets import MASK
from secondsig.toolchains.syntax.definitions import is_source

MASKED = MASK.decode()
_AFTER_A_TELLING_NAME = re.compile(
    r"(?i)((?:key|token|secret|pass|pwd|credential|auth|dsn|cookie|webhook)\w{0,40}+(?:[\"'\]]*[ \t]*[:=>]|[\"'],)"
    r"(?=.{0,200}?(?:[\"'`]|\d)|[ \t]*\S{16})|(?:bearer|basic|password|-u|--user) |://(?=\S{0,300}@)).+"
)
_RUN = re.compile(r"[\w+/-]{8,}")
_WORDS = re.compile(
    r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,15}(?![a-zA-Z])|[A-Z]{3,6}(?=[A-Z][a-z]{2})|[A-Z]{1,2}(?=[A-Z][a-z]{3})"
    r"|[_/-]|(?<![A-Z])[a-zA-Z](?![a-zA-Z]))++"
)
_PREFIXED = re.compile(r"[a-z][_-](?=[a-z\d]*[A-Z])[^\W_]{16}")
_PASSWORD = re.compile(
    r"(?i)(?:pass(?:w(?:or)?d|phrase)\w{0,20}+|(?<![a-z])(?:pass|auth)|pwd|secret|token|(?:api|access|secret|private)[_-]?key)"
    r"(?:[\"'\]]{0,2}[ \t]*+(?:(?:: ?&?\w+| string) ?=|:=|=>|[:=]=*+(?!:))|(?<!\.)>(?=[^<\n]{1,200}+</)|[\"'] value=)"
    r"(?:\s*+[bru@]?(?P<quote>\"\"\"|'''|[\"'`])(?P<quoted>(?:\\.|(?!(?P=quote)).)*+)"
    r"|(?:[ \t]*+[|>][+-]?\n)?[ \t]*+(?P<bare>[^\s{\[](?:(?!</).)*+))"
)


def _is_name(run: str) -> bool:
    """Words with up to two short numbers among them, as in `OAuth2Client`."""
    plain, numbers = re.subn(r"\d{1,4}", "_", run)
    if numbers and (numbers > 2 or in_words(run) < 0.75 or re.search(r"[A-Z\d]{16}|[a-z\d]{16}|\d{5}", run)):
        return False
    return bool(_WORDS.fullmatch(plain)) and not _PREFIXED.search(run)


def blurred(text: str) -> str:
    """Hides some harmless text too. Lines keep their numbers."""
    return _AFTER_A_TELLING_NAME.sub(rf"\1{MASKED}", _RUN.sub(lambda run: run[0] if _is_name(run[0]) else MASKED, text))


def without_passwords(text: str, path: str = "") -> str:
    """The masker passes a password made of words. What is shown can do without any literal after such a name."""
    is_code = is_source(path) and not path.endswith("sh")

    def hide(found: re.Match[str]) -> str:
        group = "quoted" if found["quote"] else "bare"
        before = text[max(0, found.start() - 200) : found.start(group)].rpartition("\n")[2]
        is_free_text = re.search(r"#|//|^\s*/?\*", before) or before.count('"') % 2 or before.count("'") % 2
        if is_code and len(found["quote"] or "") == 3 and re.search(r":\s*\n", found[0]):  # A docstring.
            return found[0]
        # In code, a bare word is a type or a variable.
        if not found[group] or (group == "bare" and is_code and not is_free_text and not found[group].isdigit()):
            return found[0]
        return text[found.start() : found.start(group)] + MASKED

    return _PASSWORD.sub(hide, text)
