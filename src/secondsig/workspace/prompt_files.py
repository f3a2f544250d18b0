"""Read a project's own prompts, in `.secondsig/prompts`. They count once a person has accepted them."""

import difflib
from pathlib import Path

from secondsig.core.errors import SetupError
from secondsig.system.files import ASSETS, read_written

FOLDER = Path(".secondsig", "prompts")
FIXED = ("answer", "protocol")
MAX_CHARACTERS = 20_000


def own(root: Path) -> dict[str, str]:
    found = {}
    for path in sorted((root / FOLDER).glob("*.md")):
        ours = [each.stem for each in (ASSETS / "prompts").glob("*.md") if each.stem not in FIXED]
        if path.stem not in ours and not path.stem.startswith("lens-"):
            close = difflib.get_close_matches(path.stem, ours, 1)
            fix = f"Did you mean {close[0]}.md?" if close else "A new lens is named lens-NAME.md."
            raise SetupError(f"{path} replaces no prompt. {fix}")
        text = read_written(path).strip()
        if not 0 < len(text) <= MAX_CHARACTERS or path.is_symlink():
            raise SetupError(f"{path} must be a plain file of 1 to {MAX_CHARACTERS:,} characters.")
        found[path.stem] = text
    return found
