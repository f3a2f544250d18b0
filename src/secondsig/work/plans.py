"""A plan is reviewed as a change that adds one file, so the whole debate works as it does for code."""

from pathlib import Path

from msgspec.structs import replace

from secondsig.core.change import ABSENT, Change, Entry, digest
from secondsig.core.errors import SetupError
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.workflow import CONFIRMATION, Step
from secondsig.ledger.records import Confirmed, Review
from secondsig.ledger.state import Stored
from secondsig.repo import objects
from secondsig.views import messages
from secondsig.work import documents, steps
from secondsig.work.course import Course
from secondsig.workspace import Workspace


def given(file: Path) -> str:
    """A plan that a person names."""
    if not file.is_file():
        raise SetupError(f"there is no file {file}.")
    if not (text := documents.read(file)).strip():
        raise SetupError(f"{file} is empty.")
    return text


def _stored(ws: Workspace, text: str) -> Entry:
    """Remembered, since an edit hook asks and cannot afford to start git."""
    known = ws.ledger.get(Stored, "", digest(text))
    if known is None or not objects.is_kept(ws.repo, known.entry):
        known = Stored(objects.write_blob(ws.repo, text.encode()))
        ws.ledger.put(known, "", digest(text))
    return known.entry


def as_change(ws: Workspace, path: str, text: str, tree: str = "") -> Change:
    """A review can be looked up with no `tree`."""
    entry = _stored(ws, text)
    return Change(tree and objects.graft(ws.repo, tree, {path: entry}), {path: (ABSENT, entry)})


def of_step(course: Course, step: Step, tree: str = "") -> Change:
    file = course.document(step)
    return as_change(course.ws, file.relative_to(course.ws.repo.main_root).as_posix(), documents.read(file), tree)


def _key(course: Course, step: Step) -> str:
    """Confirmed tests are read-only from then on, so only a document's content need be named."""
    text = documents.read(course.document(step)) if "document" in step.needs else ""
    # What is newly asked of a run needs a new yes, even if the planner leaves the plan as it was.
    return digest(course.key, step.name, text, course.run and course.run.request)


def confirm(course: Course, step: Step) -> None:
    course.ws.record(Confirmed(step.name), _key(course, step), course.session)


def is_confirmed(course: Course, step: Step) -> bool:
    return bool(course.ws.ledger.rows(Confirmed, after=course.start, limit=1, key=_key(course, step)))


def confirmation(course: Course, step: Step) -> Evidence:
    kind, what = f"{CONFIRMATION}:{step.name}", course.document(step) if "document" in step.needs else "the tests"
    if is_confirmed(course, step):
        return steps.done(kind, "by the person")
    return Evidence(kind, Outcome.FAILED, f"the person has not confirmed {what}", owed_by="person")


def debated(course: Course, step: Step, review: Evidence | None) -> Evidence | None:
    """After `max_rounds` with no agreement, the plan goes to the person, whose yes ends the debate."""
    ws, path = course.ws, course.document(step).relative_to(course.ws.repo.main_root).as_posix()
    holding = [each for each in ws.standing(review.findings) if each.holds] if review else []
    if review is None or not (holding or review.outcome is Outcome.COULD_NOT_RUN):
        return review
    if is_confirmed(course, step):
        return steps.done(review.kind, "the person confirmed the plan as it is")
    rows = ws.ledger.rows(Review, after=course.start, limit=100, worktree=ws.worktree)
    rounds = sum(path in row.value.files and row.value.evidence.outcome is Outcome.FAILED for row in rows)
    if not holding or rounds < ws.settings.review.max_rounds:
        return review
    left = "".join(f"\n{messages.headline(each)}" for each in holding)
    return replace(review, detail=f"no agreement on {path} after {rounds} rounds{left}", findings=(), owed_by="person")
