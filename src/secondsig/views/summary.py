"""What `verify` found, for the terminal, as JSON and as Markdown."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from secondsig.core.change import Entry
from secondsig.core.evidence import Evidence
from secondsig.core.finding import Finding, Weight
from secondsig.core.wording import counted
from secondsig.system.secrets import TERMINAL_CONTROL
from secondsig.views import messages

HEADINGS = {
    Weight.BLOCKS: "Blocking",
    Weight.NEEDS_SIGNATURE: "For the human reviewer to sign",
    Weight.ADVICE: "Advice",
}
RECORDED = "Recorded by contributors, not verified"
MOST = 50
"""Entries in a section of the Markdown. GitHub drops a summary over 1 MiB."""


class Recorded(msgspec.Struct, frozen=True):
    """A line of the records ref. Add fields with defaults; never rename."""

    kind: Literal["review", "waiver"]
    path: str
    old: Entry | None
    """None where the ledger kept only the new content."""
    new: Entry
    source: str
    """The reviewer, or the rule that was waived."""
    text: str = ""


class Verification(NamedTuple):
    base: str
    tip: str
    files: Sequence[str]
    evidence: Sequence[Evidence]
    findings: Sequence[Finding]
    unverified: Sequence[str]
    """Kinds of required evidence that could not be had."""
    recorded: Sequence[Recorded]
    notes: Sequence[str]
    strict: bool

    def weighing(self, weight: Weight) -> list[Finding]:
        return [finding for finding in self.findings if finding.weight is weight]

    @property
    def status(self) -> int:
        failed = self.weighing(Weight.BLOCKS) or (self.strict and self.weighing(Weight.NEEDS_SIGNATURE))
        return 1 if failed else 3 if self.unverified else 0


def _conclusion(result: Verification) -> str:
    word, count = {0: "Passed", 1: "Failed", 3: "Unverified"}[result.status], len(result.files)
    unsigned = len(result.weighing(Weight.NEEDS_SIGNATURE))
    to_sign = f", with {unsigned} to sign" if unsigned else ""
    return f"{word}{to_sign} ({result.base[:8]}..{result.tip[:8]}, {counted(count, 'changed file')})"


def _evidence(result: Verification) -> str:
    return "\n".join(f"{item.kind:<11} {item.outcome}: {item.detail}" for item in result.evidence)


def _recorded(result: Verification) -> list[str]:
    """Waivers first, then what no review covers: a long list is cut at its end."""
    reviews = {each.path: each.source for each in result.recorded if each.kind == "review"}
    lines = [
        *(f"waived in {each.path}: [{each.source}] {each.text}" for each in result.recorded if each.kind == "waiver"),
        *(f"no review of {path}" for path in result.files if path not in reviews),
        *(f"review of {path} by {source}" for path, source in reviews.items()),
    ]
    return [" ".join(line.split()) for line in lines] if result.recorded else []


def text(result: Verification) -> str:
    lines = [_evidence(result)]
    sections = {heading: [*map(messages.detailed, result.weighing(weight))] for weight, heading in HEADINGS.items()}
    for heading, entries in (sections | {RECORDED: _recorded(result)}).items():
        lines += ["", f"{heading}:", *entries] if entries else []
    return "\n".join([*lines, "", *result.notes, f"{_conclusion(result)}."])


def as_json(result: Verification) -> dict[str, Any]:
    return {"open": result.status == 0, **msgspec.to_builtins(result._asdict())}


def _block(text: str) -> str:
    """Only code is safe from HTML, links and mentions, and only within more backticks than it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{TERMINAL_CONTROL.sub('?', text)}\n{fence}"


def _capped(entries: Sequence[str]) -> list[str]:
    return [*entries[:MOST], *([f"and {len(entries) - MOST} more"] if entries[MOST:] else [])]


def markdown(result: Verification) -> str:
    parts = [f"## secondsig: {_conclusion(result)}", *result.notes]
    parts.append(_block(_evidence(result)))
    for weight, heading in HEADINGS.items():
        if findings := result.weighing(weight):
            parts += [f"### {heading}", *_capped([_block(messages.detailed(each, 2000)) for each in findings])]
    if recorded := _recorded(result):
        parts += [f"### {RECORDED}", _block("\n".join(_capped(recorded)))]
    return "\n\n".join(parts) + "\n"
