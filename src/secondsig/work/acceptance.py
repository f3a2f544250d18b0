"""Before a task ships: a signature on each criterion, and no fewer tests than there were."""

from secondsig.core.change import Change, digest
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import CRITERION, Finding, Weight
from secondsig.core.wording import counted
from secondsig.ledger.records import Proof
from secondsig.ledger.state import Criteria
from secondsig.proof import recorded
from secondsig.repo import objects
from secondsig.work import steps
from secondsig.work.course import Course
from secondsig.workspace import Workspace

SIGNED, COUNT = "acceptance", "test-count"


def signatures(course: Course, change: Change) -> Evidence:
    """The reviewer gives them, for this content alone."""
    ws, criteria = course.ws, course.task.criteria if course.task else ()
    if not (criteria and change.files):
        return Evidence(SIGNED, Outcome.NOT_APPLICABLE, "nothing to accept yet")
    key, known = digest(change.key, criteria), ws.ledger.get(Criteria, ws.worktree)
    if known is None or known.of != key:
        drafts = (
            Finding(
                rule=CRITERION, weight=Weight.NEEDS_SIGNATURE, path="", line=0, title=f"Criterion: {each}", cited=key
            )
            for each in criteria
        )
        known = Criteria(key, tuple(ws.file_finding(each, course.session, about=change).id for each in drafts))
        ws.ledger.put(known, ws.worktree)
    unsigned = len(ws.standing(known.findings))
    detail = f"{len(criteria) - unsigned} of {len(criteria)} criteria signed as met"
    return Evidence(SIGNED, Outcome.FAILED if unsigned else Outcome.PASSED, detail, known.findings)


def base_of(ws: Workspace, change: Change) -> Change:
    return Change(objects.graft(ws.repo, change.tree, change.old_entries), {})


def _ran(proof: Proof) -> int:
    return sum(cell.passed + cell.failed for cell in proof.table if (cell.tests, cell.code) == ("new", "new"))


def count(ws: Workspace, change: Change, since: int | None) -> Evidence | None:
    """Of the tests that ran, so one that is skipped or no longer found counts as gone."""
    if not change.files:
        return Evidence(COUNT, Outcome.NOT_APPLICABLE, "nothing has changed")
    base = base_of(ws, change)
    before, after = recorded.find(ws, base, whole=True), recorded.find(ws, change, whole=True, since=since)
    if before is None or after is None:
        return None
    if Outcome.COULD_NOT_RUN in (before.evidence[0].outcome, after.evidence[0].outcome) and not _ran(after):
        return Evidence(COUNT, Outcome.COULD_NOT_RUN, after.evidence[0].detail)
    detail = f"{counted(_ran(after), 'test')} ran, and {_ran(before)} before"
    return (steps.owed if _ran(after) < _ran(before) else steps.done)(COUNT, detail)
