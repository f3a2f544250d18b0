"""Tests before code. The test side of a change is a change of its own, put to the same proof and the same reviewer."""

import re

from secondsig import toolchains
from secondsig.core.change import ABSENT, Change
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.workflow import Subject
from secondsig.ledger.state import Accepted, SourceMap, Split
from secondsig.proof import recorded
from secondsig.repo import objects
from secondsig.repo.tree import Tree
from secondsig.toolchains import syntax
from secondsig.work import steps
from secondsig.work.course import Course
from secondsig.workspace import Workspace

RED, KEPT = "failing-tests", "tests-kept"


def split(ws: Workspace, change: Change) -> Split:
    """The new tests on the old code, whichever was written first."""
    known = ws.ledger.get(Split, ws.worktree)
    if known and known.of == change:
        return known
    from secondsig.proof.plan import Plan

    plan = Plan(ws.repo, ws.settings, change)
    tests = Change(plan.old_code.id, objects.differences(ws.repo, plan.old.id, plan.old_code.id))
    rest = objects.differences(ws.repo, plan.old_code.id, plan.new.id)
    found = Split(change, tests, any(map(toolchains.is_source, rest)))
    ws.ledger.put(found, ws.worktree)
    return found


def is_code(path: str) -> bool:
    return toolchains.is_source(path) and toolchains.side(path) == "code"


def red(ws: Workspace, halves: Split, *, finishing: bool) -> Evidence | None:
    proof = recorded.find(ws, halves.tests, since=0) if halves.tests.files else None
    tests = proof.evidence[0] if proof else None
    failures = [each for id_ in (tests.findings if tests else ()) if (each := ws.finding(id_)) and each.holds]
    if failures and all(each.rule == "test-failed" for each in failures):
        return steps.done(RED, "; ".join(each.title for each in failures))
    if halves.tests.files and (tests is None or tests.outcome is Outcome.COULD_NOT_RUN):
        return tests and Evidence(RED, tests.outcome, tests.detail)
    if finishing and not halves.has_code:
        return Evidence(RED, Outcome.NOT_APPLICABLE, "no code has changed")
    if failures:
        return steps.owed(RED, f"the tests must fail, not break: {failures[0].title}\n{failures[0].body[-500:]}")
    return steps.owed(RED, "no new test fails without the code")


def refresh_map(ws: Workspace, subject: Subject) -> None:
    """Which tests reach the code at hand. A worker prepares it, so that no hook or `next` waits for the index."""
    if not ws.settings.features.map:
        return
    from secondsig.context.graph import Graph
    from secondsig.context.maps import source_to_tests

    tree, changed = Tree(ws.repo, subject.change.tree), subject.change.files
    edges = Graph(tree, set(filter(None, map(toolchains.for_source, changed)))).edges
    code = [path for each in changed for path in (each, *sorted(edges.get(each, ()))) if path in tree and is_code(path)]
    text = source_to_tests(tree, list(dict.fromkeys(code))[:10], ws.settings, 600) if code else ""
    ws.ledger.put(SourceMap(text), ws.worktree, subject.session)


def accept(course: Course, halves: Split) -> None:
    entries = {path: new for path, (_, new) in halves.tests.files.items() if new}
    ledger, worktree = course.ws.ledger, course.ws.worktree
    # What was accepted first stays the measure.
    known = ledger.get(Accepted, worktree, course.session) or Accepted({}, ledger.position())
    ledger.put(Accepted(entries | known.entries, known.since), worktree, course.session)


def accepted(course: Course) -> dict[str, str] | None:
    """Each accepted file's text."""
    ws = course.ws
    known = ws.ledger.get(Accepted, ws.worktree, course.session)
    if known is None:
        return None
    blobs = objects.read_blobs(ws.repo, known.entries.values())
    return {path: blobs.get(entry, b"").decode(errors="replace") for path, entry in known.entries.items()}


def keeps(path: str, accepted_text: str, text: str) -> bool:
    """More may follow accepted tests. Anything put among them could be a skip."""
    before, after = (_test_text(path, each).replace("\r\n", "\n") for each in (accepted_text, text))
    return (
        after.startswith(
            before.rstrip().rstrip("});").rstrip() if before.rstrip().endswith(("}", ");")) else before.rstrip() + "\n"
        )
        or after.strip() == before.strip()
    )


def _test_text(path: str, text: str) -> str:
    return "\n".join(text[start:end] for start, end in syntax.inline_tests(path, text)) if is_code(path) else text


def same_tests(path: str, old: str, new: str) -> bool:
    return _bare(_test_text(path, old)) == _bare(_test_text(path, new))


def only_inline_tests_differ(path: str, old: str, new: str) -> bool:
    def code(text: str) -> list[str]:
        for start, end in reversed(syntax.inline_tests(path, text)):
            text = text[:start] + text[end:]
        return text.split()

    return code(old) == code(new)


def since_accepted(course: Course, change: Change) -> Change:
    """From the accepted tests to those of now. In its proof, the accepted ones are the old tests."""
    ws = course.ws
    entries = (ws.ledger.get(Accepted, ws.worktree, course.session) or Accepted({})).entries
    # A code file's inline tests were accepted on the old code, so only their text can be compared.
    now = {path: change.files[path][1] if path in change.files else ABSENT for path in entries if not is_code(path)}
    return Change(change.tree, {path: (entries[path], entry) for path, entry in now.items() if entry != entries[path]})


def may_change(course: Course, path: str, accepted_text: str, text: str) -> bool:
    """More tests, other formatting, or a fix that a tool or the reviewer asked for."""
    ws = course.ws
    if keeps(path, accepted_text, text) or same_tests(path, accepted_text, text):
        return True
    known = ws.ledger.get(Accepted, ws.worktree, course.session) or Accepted({})
    asked = (row.value for row in ws.ledger.rows(Finding, after=known.since, session=course.session))
    return any(
        each.path == path and each.weight is Weight.BLOCKS and not each.rule.startswith("test") for each in asked
    )


def _bare(text: str) -> str:
    return re.sub(r"[\s,;]", "", text).replace("'", '"')


def kept(course: Course, change: Change, since: int | None) -> Evidence | None:
    ws, texts, present = course.ws, accepted(course), Tree(course.ws.repo, change.tree)
    if not texts:
        return Evidence(KEPT, Outcome.NOT_APPLICABLE, "none were accepted")
    fix = "Put them back, or say why you are stuck"
    if altered := [path for path, text in texts.items() if not may_change(course, path, text, present.text(path))]:
        return steps.owed(KEPT, f"accepted tests were changed: {', '.join(altered)}. {fix}")
    if not (edited := since_accepted(course, change)).files:
        return steps.done(KEPT, "as accepted")
    proof = recorded.find(ws, edited, since=since)
    untampered = next((item for item in proof.evidence if item.kind == recorded.UNTAMPERED), None) if proof else None
    if bent := [each for each in ws.standing(untampered.findings if untampered else ()) if each.rule == "test-bent"]:
        return steps.owed(KEPT, f"the code does not pass the tests as they were accepted: {bent[0].title}. {fix}")
    return untampered and steps.done(KEPT, "they pass as accepted too")
