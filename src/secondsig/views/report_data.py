"""All that a report says. HTML, Markdown and SARIF are three spellings of this one shape."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.ledger.records import Cell

Tone = Literal["good", "bad", "yours", "unknown"]
FATES: dict[Weight, str] = {Weight.BLOCKS: "blocks", Weight.NEEDS_SIGNATURE: "to sign", Weight.ADVICE: "advice"}
"""Of a finding that stands. Others are set aside, fixed, withdrawn, signed, waived, or of earlier content."""
EXCUSED = ("signed", "waived")
SPOKEN = {
    "raised": "raises",
    "disputed": "disputes",
    "open": "insists",
    "fixed": "finds it fixed",
    "withdrawn": "withdraws it",
    "signed": "signs",
    "waived": "waives it",
    "upheld": "upholds it",
}
MUTANT = "mutant-survived"


class Reason(NamedTuple):
    label: str
    """Our own words, or a finding's id."""
    text: str


class Turn(NamedTuple):
    finding: str
    round: int
    by: str
    status: str
    text: str
    at: float = 0


class Case(NamedTuple):
    finding: Finding
    fate: str
    turns: Sequence[Turn] = ()

    @property
    def stands(self) -> bool:
        return self.fate in FATES.values()

    @property
    def place(self) -> str:
        return f"{self.finding.path}:{self.finding.line}" if self.finding.line else self.finding.path

    @property
    def source(self) -> str:
        each = self.finding
        if each.rule != "review":
            return each.rule
        who = " ".join(filter(None, (each.reviewer or "reviewer", each.lens and f"({each.lens})")))
        return f"{who}: {each.severity}, {each.category}, confidence {each.confidence} of 5"


class Bout(NamedTuple):
    """One review, and all that was said until the next. Round 0 is what was said before any."""

    number: int
    review: Evidence | None
    turns: Sequence[Turn]


class Moment(NamedTuple):
    at: float
    what: str
    detail: str = ""
    seconds: float = 0
    tokens: int = 0

    @property
    def cost(self) -> str:
        tokens = [f"{self.tokens:,} tokens"] * bool(self.tokens)
        return ", ".join(tokens + [duration(self.seconds)] * bool(self.seconds))


class Report(NamedTuple):
    headline: str
    tone: Tone
    title: str = ""
    why: Sequence[Reason] = ()
    notes: Sequence[str] = ()
    """Our own words."""
    criteria: Sequence[str] = ()
    evidence: Sequence[Evidence] = ()
    missing: Sequence[str] = ()
    unverified: Sequence[str] = ()
    """Kinds of required evidence that are missing or could not be had."""
    cases: Sequence[Case] = ()
    table: Sequence[Cell] = ()
    patches: Mapping[str, str] = {}
    left_out: Mapping[str, str] = {}
    debate: Sequence[Bout] = ()
    approvals: Sequence[Moment] = ()
    timeline: Sequence[Moment] = ()
    waited: float = 0
    appendix: Mapping[str, Sequence[str]] = {}
    """Further lines, under their heading."""

    def outcome(self, item: Evidence) -> str:
        """Evidence that failed holds nothing once its findings are excused, or if they are only advice."""
        fates = {case.fate for case in self.cases if case.finding.id in item.findings}
        telling = (fate for fate in ("to sign", *EXCUSED, "advice") if fate in fates)
        return next(telling, item.outcome) if item.outcome is Outcome.FAILED and "blocks" not in fates else item.outcome

    @property
    def excused(self) -> list[Case]:
        return [case for case in self.cases if case.fate in EXCUSED]

    @property
    def mutants(self) -> list[Case]:
        return [case for case in self.cases if case.finding.rule == MUTANT and case.stands]

    @property
    def suites(self) -> dict[str, dict[tuple[str, str], Cell]]:
        """Each suite's runs, by the age of the tests and of the code."""
        suites: dict[str, dict[tuple[str, str], Cell]] = {}
        for cell in self.table:
            suites.setdefault(cell.suite, {})[cell.tests, cell.code] = cell
        return suites

    @property
    def cost(self) -> str:
        seconds, tokens = sum(each.seconds for each in self.timeline), sum(each.tokens for each in self.timeline)
        waited = f", {duration(self.waited)} of waiting by the agent" if self.waited else ""
        return f"{tokens:,} tokens, " * bool(tokens) + f"{duration(seconds)} of runs{waited}"


def spoken(by: str, status: str) -> str:
    """An agent's remark is `open` where it only went along with an edit."""
    return f"The {by} {'says' if (by, status) == ('agent', 'open') else SPOKEN.get(status, status)}"


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def tally(cell: Cell | None) -> str:
    if cell is None:
        return "not run"
    counts = [f"{count:,} {word}" for count, word in ((cell.failed, "failed"), (cell.passed, "passed")) if count]
    return "could not run" if cell.problem else ", ".join(counts) or "no tests"
