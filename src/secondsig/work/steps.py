"""Evidence that secondsig reads off the tree and the ledger: a task, a document, a branch, the docs."""

import re

from secondsig.core.change import Change
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.workflow import Step
from secondsig.repo import branches, objects
from secondsig.repo.tree import Tree
from secondsig.work import documents
from secondsig.work.course import DOCS, Course

_CHANGELOG = re.compile(
    r"(^|/)((changelog|changes|history|news)(\.(md|rst|txt|adoc))?$|(changelog\.d|\.changeset)/)", re.I
)
_PROSE = re.compile(
    r"(^|/)(readme|changelog|changes|history|news|contributing)(\.(md|rst|txt|adoc))?$|(^|/)(docs?|adrs?|changelog\.d|\.changeset)/.*\.(md|rst|txt|adoc|png|jpe?g|gif|svg)$",
    re.IGNORECASE,
)
_FOR_AGENTS = re.compile(
    r"(^|/)((agents|claude|gemini|skill|copilot-instructions|requirements|cmakelists)[^/]*$|\.(claude|codex|agents|gemini|cursor|github|secondsig)/)",
    re.IGNORECASE,
)


def is_documentation(path: str) -> bool:
    """For people. What instructs an agent changes behaviour, as code does."""
    return bool(_PROSE.search(path)) and not _FOR_AGENTS.search(path)


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path))


def done(kind: str, detail: str) -> Evidence:
    return Evidence(kind, Outcome.PASSED, detail)


def owed(kind: str, detail: str) -> Evidence:
    return Evidence(kind, Outcome.FAILED, detail, owed_by="agent")


def task(course: Course) -> Evidence:
    return done("task", f"{course.task.id} {course.task.title}") if course.task else owed("task", "no task is active")


def criteria(course: Course) -> Evidence:
    if course.task and course.task.criteria:
        return done("criteria", f"{len(course.task.criteria)} given")
    hint = f': `secondsig task start {course.task.id} -c "criterion"`' if course.task else ""
    return owed("criteria", f"the task has no acceptance criteria{hint}")


def document(course: Course, step: Step) -> Evidence:
    kind, path = f"document:{step.name}", course.document(step)
    text = documents.read(path)
    thin = [name for name in step.sections if not documents.is_substantial(documents.section(text, name))]
    if thin or not documents.is_substantial(text):
        return owed(
            kind, f"{path} needs " + (f"real content under the headings {', '.join(thin)}" if thin else "real content")
        )
    return done(kind, str(path))


def branch(course: Course) -> Evidence:
    repo = course.ws.repo
    name = branches.current(repo)
    if course.enforces_worktree and repo.git_dir == repo.common_dir:
        return owed("branch", "this is the main checkout, and work here needs a worktree of its own")
    if not name or branches.is_default(repo, name):
        return owed("branch", f"{name} is the default branch" if name else "no branch is checked out")
    return done("branch", name)


def docs(course: Course, change: Change) -> Evidence:
    """White space and punctuation are no update, and neither is deleting a file."""
    files = {path: entries for path, entries in change.files.items() if is_documentation(path) and entries[1]}
    blobs = objects.read_blobs(course.ws.repo, (entry for entries in files.values() for entry in entries))

    def words(entry: str) -> list[str]:
        return re.findall(r"\w+", re.sub(r"(?s)<!--.*?(-->|\Z)", "", blobs.get(entry, b"").decode(errors="replace")))

    if updated := [path for path, (old, new) in files.items() if words(old) != words(new)]:
        return done("docs", ", ".join(updated[:5]))
    if DOCS in course.skips or not change.files:
        return Evidence("docs", Outcome.NOT_APPLICABLE, f"not needed: {course.skips.get(DOCS, 'nothing has changed')}")
    return owed("docs", 'no README, docs, ADR or changelog has changed. If none needs it: `secondsig task docs "why"`')


def changelog(course: Course, change: Change) -> Evidence:
    if updated := [path for path, (_, new) in change.files.items() if new and _CHANGELOG.search(path)]:
        return done("changelog", updated[0])
    found = filter(_CHANGELOG.search, Tree(course.ws.repo, change.tree).files if change.files else ())
    # That of the whole project, or of a package that the change is in.
    own = (each for each in found if any(path.startswith(_CHANGELOG.split(each)[0]) for path in change.files))
    if kept := next(own, None):
        return owed("changelog", f"the change has no entry in {kept}")
    return Evidence("changelog", Outcome.NOT_APPLICABLE, "the project keeps none")
