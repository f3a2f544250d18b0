"""A task's report, decisions, reviews and log, as Markdown."""

import re
import time
from collections.abc import Mapping, Sequence

from secondsig.core.change import Change
from secondsig.core.finding import Finding
from secondsig.core.gate import Verdict
from secondsig.ledger.records import Call, Decision, Remark, Review, Skip, Task
from secondsig.ledger.store import Ledger
from secondsig.views import messages

VIEWS = ("decisions", "reviews", "log")


def _text(words: str) -> str:
    """One line, in which nothing is markup."""
    return re.sub(r"([\\`*_\[\]<>|#])", r"\\\1", " ".join(words.split()))


def _section(title: str, lines: Sequence[str], empty: str = "Nothing.") -> str:
    return f"\n## {title}\n\n" + ("".join(f"- {_text(line)}\n" for line in lines) or f"{empty}\n")


def line(task: Task) -> str:
    after = f" (after {', '.join(task.depends)})" if task.depends else ""
    return f"{task.id:<5}{task.status:<9}{task.risk:<8}{task.title}{after}"


def summary(task: Task) -> str:
    facts = [task.status, task.kind, f"{task.risk} risk", *(f"after {each}" for each in task.depends)]
    facts += filter(
        None, (f"issue {task.issue}" if task.issue else None, task.finding and f"from {task.finding}", task.workflow)
    )
    return f"# {task.id} {_text(task.title)}\n\n{', '.join(map(str, facts))}\n" + _section(
        "Acceptance criteria", task.criteria, "None yet."
    )


def report(task: Task, change: Change, verdict: Verdict, skips: Mapping[str, str], waived: Sequence[Finding]) -> str:
    changed = [
        f"{path} ({'added' if not old else 'deleted' if not new else 'changed'})"
        for path, (old, new) in change.files.items()
    ]
    evidence = [f"{item.kind} {item.outcome}: {item.detail}" for item in verdict.evidence if not item.skipped]
    left = [f"advice: {messages.headline(each)}" for each in verdict.findings if not each.doubt]
    left += dict.fromkeys(f"waived: {messages.headline(each)}" for each in waived)
    return "".join(
        [
            f"# {task.id} {_text(task.title)}: done\n",
            _section("Acceptance criteria", task.criteria),
            _section("What changed", changed),
            _section("Evidence", evidence),
            _section("Skipped", [f"{step}: {reason}" for step, reason in skips.items()]),
            _section("Left", left),
        ]
    )


def history(ledger: Ledger, task: Task, view: str) -> str:
    """What the ledger holds from the worktrees and the time in which the task was active."""
    own = ledger.rows(Task, key=task.id)[::-1]
    start = next((row.id for row in own if row.value.status == "active"), None)
    end = next((row.id for row in own if row.value.status in ("done", "dropped")), ledger.position())
    places = ledger.worktrees_of(Task, task.id)
    entries = [(row.id, row.at, f"task {row.value.status}") for row in own] * (view == "log")
    kinds = {"decisions": (Skip, Decision, Remark), "reviews": (Review, Remark), "log": (Call, Decision)}[view]
    for kind in kinds if start else ():
        rows = (row for place in places for row in ledger.rows(kind, after=start or 0, worktree=place) if row.id <= end)
        entries += [(row.id, row.at, said) for row in rows if (said := _said(ledger, row.key, row.value, view))]
    lines = [f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(at))} {said}" for _, at, said in sorted(entries)]
    return _section(view.capitalize(), lines)


def _said(ledger: Ledger, key: str, value: object, view: str) -> str:
    match value:
        case Skip(step, reason):
            return f"skipped {step}: {reason}"
        case Decision(what, detail):
            return f"{'the gate opened' if what == 'opened' else f'the person said {what}'} {detail}"
        case Remark(by, status, text) if (by == "person") == (view == "decisions"):
            return f"{key} {status} by the {by}: {text}"
        case Review(evidence):
            found = filter(None, (ledger.last(Finding, key=id_) for id_ in evidence.findings))
            return "; ".join(
                [
                    f"{evidence.kind} {evidence.outcome}: {evidence.detail}",
                    *(messages.headline(row.value) for row in found),
                ]
            )
        case Call(purpose, program, seconds):
            return f"{purpose}: {program}, {seconds:.1f} s"
    return ""
