"""A report as Markdown. What others wrote goes into code, where alone it is safe from HTML, links and mentions."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from secondsig.core.wording import printable
from secondsig.views import messages
from secondsig.views.report_data import Bout, Case, Moment, Report, spoken, tally

PULL_REQUEST = 60_000
"""Bytes. GitHub takes 65,536 characters in a body, and a caller may add some of its own."""
HEADINGS = {"blocks": "Blocking", "to sign": "For the human reviewer to sign", "advice": "Advice"}
LONGEST_ENTRY, FRAME = 6000, 200
AGES = ("old", "new")


class Section(NamedTuple):
    heading: str
    entries: Sequence[str]
    style: str = "blocks"
    """`blocks` are Markdown already. `lines` are text, and share one fence."""
    folded: bool = False

    @property
    def size(self) -> int:
        return sum(map(_size, self.entries))

    def within(self, room: int) -> str:
        kept = []
        for entry in self.entries:
            if _size(entry) <= room:
                room -= _size(entry)
                kept.append(entry)
        parts = [block("\n".join(kept))] if self.style == "lines" and kept else kept
        if rest := len(self.entries) - len(kept):
            parts.append(f"And {rest} more, which `secondsig report` shows.")
        if self.folded:
            return "\n\n".join([f"<details><summary>{self.heading}</summary>", *parts, "</details>"])
        return "\n\n".join([f"### {self.heading}", *parts] if self.heading else parts)


def _size(entry: str) -> int:
    return len(entry.encode(errors="replace")) + 2


def _tame(text: str) -> tuple[str, int]:
    """The text, and how many backticks it takes to hold it. Long runs are broken, so that a fence stays short."""
    text = re.sub("`{20}(?=`)", r"\g<0> ", printable(text))
    return text, 1 + max(map(len, re.findall("`+", text)), default=0)


def block(text: str, language: str = "text") -> str:
    text, ticks = _tame(text)
    fence = "`" * max(3, ticks)
    return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    text, ticks = _tame(" ".join(text.split())[:400])
    return f"{'`' * ticks} {text} {'`' * ticks}" if text else ""


def _cut(text: str, most: int = 500) -> str:
    return text if len(text) <= most else f"{text[:most]} [...]"


def _line(text: str) -> str:
    return _cut(" ".join(text.split()))


def _case(case: Case) -> str:
    said = [f"  {spoken(turn.by, turn.status)}: {_line(turn.text)}" for turn in case.turns if turn.status != "raised"]
    doubt = [f"  {_line(case.finding.doubt)}"] * bool(case.finding.doubt)
    return block(_cut("\n".join([messages.detailed(case.finding, 2000), *doubt, *said]), LONGEST_ENTRY))


def _tables(report: Report) -> list[str]:
    return [
        f"{_span(suite)}\n\n| | old code | new code |\n|---|---|---|\n"
        + "\n".join(
            f"| **{tests} tests** | {' | '.join(tally(cells.get((tests, c))) for c in AGES)} |" for tests in AGES
        )
        for suite, cells in report.suites.items()
    ]


def _bout(bout: Bout) -> str:
    review = bout.review
    head = f"Round {bout.number}, {review.kind} {review.outcome}: {review.detail}" if review else "Before any review"
    turns = (f"  {turn.finding} {spoken(turn.by, turn.status)}: {_line(turn.text)}" for turn in bout.turns)
    return block(_cut("\n".join([head, *turns]), LONGEST_ENTRY))


def _moment(moment: Moment) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment.at))
    return "  ".join(filter(None, (when, moment.what, _line(moment.detail), moment.cost)))


def _sections(report: Report) -> list[Section]:
    evidence = [f"{item.kind:<11} {report.outcome(item)}: {_cut(item.detail, 2000)}" for item in report.evidence]
    evidence += [f"{kind:<11} missing" for kind in report.missing]
    mutants, excused = report.mutants, report.excused
    standing = [case for case in report.cases if case.stands and case not in mutants]
    over = [case for case in report.cases if not case.stands and case not in excused]
    diff = [block(patch.rstrip("\r\n"), "diff") for patch in report.patches.values()]
    diff += [f"{_span(path)} is not shown: {_span(why)}" for path, why in report.left_out.items()]
    signatures = [*map(_case, excused), *(block(_moment(each)) for each in report.approvals)]
    return [
        Section("", [*report.notes, *filter(None, [_span(report.title)])]),
        Section("", ["\n".join(f"- **{label}** {_span(text)}" for label, text in report.why)] * bool(report.why)),
        Section("", evidence, "lines"),
        Section("Acceptance criteria", [f"- {_line(each)}" for each in report.criteria], "lines"),
        *(Section(name, [_case(case) for case in standing if case.fate == fate]) for fate, name in HEADINGS.items()),
        Section("The four runs", _tables(report)),
        Section("Surviving mutants", [_line(f"{case.place} {case.finding.title}") for case in mutants], "lines"),
        Section("Signatures and waivers", signatures),
        *(Section(heading, [*map(_cut, lines)], "lines") for heading, lines in report.appendix.items()),
        Section("Findings that no longer stand", [f"{c.fate}:\n\n{_case(c)}" for c in over], folded=True),
        Section("The debate", [*map(_bout, report.debate)], folded=True),
        Section(f"Timeline: {report.cost}", [*map(_moment, report.timeline)], "lines", folded=True),
        Section("The diff", diff, folded=True),
    ]


def render(report: Report, limit: int = PULL_REQUEST) -> str:
    """At most `limit` bytes. Small sections stay whole, and the large ones share what is left."""
    head, sections = f"## secondsig: {report.headline}", [each for each in _sections(report) if each.entries]
    room, texts = limit - _size(head) - FRAME * len(sections), {}
    for done, (place, section) in enumerate(sorted(enumerate(sections), key=lambda pair: pair[1].size)):
        texts[place] = section.within(room // (len(sections) - done))
        room -= max(0, _size(texts[place]) - FRAME)
    return "\n\n".join([head, *(texts[place] for place in sorted(texts))]).encode(errors="replace").decode() + "\n"
