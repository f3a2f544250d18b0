"""A marked block in AGENTS.md that points agents to `search` and `map`."""

import re
from pathlib import Path

from secondsig.system.files import read_text, write_text

GUIDE = "AGENTS.md"
START, END = "<!-- secondsig:start -->", "<!-- secondsig:end -->"
BLOCK = f"""{START}
## Finding code

- `secondsig map`: the project's folders, commands and conventions.
- `secondsig search "a symbol or plain words"`: the best places, definitions first.
- `secondsig map PATH`: what a file imports, what imports it, and its tests.
{END}"""
_OURS = rf"{START}(?:(?!{START}).)*?{END}"


def add_pointer(root: Path) -> bool:
    """Whether the file changed."""
    old = read_text(root / GUIDE)
    newline = "\r\n" if "\r\n" in old else "\n"
    block = BLOCK.replace("\n", newline)
    new, found = re.subn(_OURS, block, old, count=1, flags=re.DOTALL)
    if not found:
        new = old + newline * bool(old) + block + newline
    if new != old:
        write_text(root / GUIDE, new)
    return new != old


def remove_pointer(root: Path) -> bool:
    """Whether the file changed. One that held nothing else is deleted."""
    old = read_text(root / GUIDE)
    new = re.sub(rf"(\r?\n)?{_OURS}\r?\n\Z|{_OURS}(\r?\n)?", "", old, flags=re.DOTALL)
    if new != old and (new or (root / GUIDE).is_symlink()):
        write_text(root / GUIDE, new)
    elif new != old:
        (root / GUIDE).unlink()
    return new != old
