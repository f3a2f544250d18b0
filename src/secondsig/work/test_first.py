"""Tests before code. The test side of a change is a change of its own, put to the same proof and the same reviewer."""

from secondsig import toolchains
from secondsig.core.change import Change
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.workflow import Subject
from secondsig.ledger.records import Accepted, SourceMap, Split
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
    found = Split(change, tests, any(map(toolchains.for_source, rest)) or any(map(_is_program, rest)))
    ws.ledger.put(found, ws.worktree)
    return found


def _is_program(path: str) -> bool:
    return path.endswith((".c", ".cc", ".cpp", ".h", ".cs", ".java", ".kt", ".php", ".rb", ".swift", ".scala", ".ex"))


def is_code(path: str) -> bool:
    return bool(toolchains.for_source(path) or _is_program(path)) and toolchains.side(path) == "code"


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
    from secondsig.context.graph import Graph
    from secondsig.context.maps import source_to_tests

    tree, changed = Tree(ws.repo, subject.change.tree), subject.change.files
    edges = Graph(tree, set(filter(None, map(toolchains.for_source, changed)))).edges
    code = [path for each in changed for path in (each, *sorted(edges.get(each, ()))) if path in tree and is_code(path)]
    text = source_to_tests(tree, list(dict.fromkeys(code))[:10], ws.settings, 600) if code else ""
    ws.ledger.put(SourceMap(text), ws.worktree, subject.session)


def accept(course: Course, halves: Split) -> None:
    entries = {path: new for path, (_, new) in halves.tests.files.items() if new}
    course.ws.ledger.put(Accepted(entries), course.ws.worktree, course.session)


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


def only_inline_tests_differ(path: str, old: str, new: str) -> bool:
    def code(text: str) -> list[str]:
        for start, end in reversed(syntax.inline_tests(path, text)):
            text = text[:start] + text[end:]
        return text.split()

    return code(old) == code(new)


def kept(course: Course, change: Change) -> Evidence:
    ws = course.ws
    known = ws.ledger.get(Accepted, ws.worktree, course.session) or Accepted({})
    now = {path: change.files[path][1] if path in change.files else None for path in known.entries}
    if any(now[path] != entry for path, entry in known.entries.items()):
        texts, present = accepted(course) or {}, Tree(ws.repo, change.tree)
        if altered := [path for path, text in texts.items() if not keeps(path, text, present.text(path))]:
            return steps.owed(
                KEPT, f"accepted tests were changed: {', '.join(altered)}. Put them back, or say why you are stuck"
            )
    return (
        steps.done(KEPT, "as accepted")
        if known.entries
        else Evidence(KEPT, Outcome.NOT_APPLICABLE, "none were accepted")
    )
