"""An agent reads its instructions in every session, and follows a long file less well."""

import re
from collections.abc import Mapping

from secondsig.core.finding import Finding, Weight
from secondsig.proof.part import found

LIMITS = {r"(^|/)SKILL\.md$": 500, r"(^|/)(AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md$": 200}
"""In lines, of which a long one counts as several."""
LONG_LINE = 240
FIX = "Keep what each task needs, and move the rest to files that it names."


def _lines(text: str) -> int:
    return sum(1 + len(line) // LONG_LINE for line in text.splitlines())


def oversized(sources: Mapping[str, tuple[str, str]]) -> list[Finding]:
    """Only where the change made it longer."""
    return [
        found("oversized-instructions", Weight.ADVICE, f"{_lines(new)} lines, over {limit}", FIX, path, 1, "docs")
        for path, (old, new) in sources.items()
        for pattern, limit in LIMITS.items()
        if re.search(pattern, path) and _lines(new) > max(limit, _lines(old))
    ]
