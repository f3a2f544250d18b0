"""Hide whatever could be a secret, and much that is not, without the masker's rules.

Those take a third of a second to load, which is more than a search after an edit may take.
"""

import re

from secondsig.system.secrets import MASK

_AFTER_A_TELLING_NAME = re.compile(
    r"(?i)((?:key|token|secret|pass|pwd|credential|auth|dsn|cookie|webhook)\w*+(?:[\"'\]]*[ \t]*[:=>]|[\"'],)"
    r"|(?:bearer|basic|password|-u|--user) |://(?=\S*@)).+"
)
_RUN = re.compile(r"[\w+/-]{8,}")
_WORDS = re.compile(
    r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,15}(?![a-zA-Z])|[A-Z]{3,6}(?=[A-Z][a-z]{2})|[_/-]|(?<![A-Z])[a-zA-Z](?![a-zA-Z]))++"
)


def blurred(text: str) -> str:
    """Lines keep their numbers."""
    mask = MASK.decode()
    return _AFTER_A_TELLING_NAME.sub(
        rf"\1{mask}", _RUN.sub(lambda run: run[0] if _WORDS.fullmatch(run[0]) else mask, text)
    )
