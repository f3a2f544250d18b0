"""The `tests` evidence: what fails with the change and did not fail without it."""

from collections.abc import Callable

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.settings import Command
from secondsig.ledger.records import Proof
from secondsig.proof.confinement import bench
from secondsig.proof.runs import Run, Runner, fingerprint, spelled
from secondsig.repo import objects
from secondsig.repo.git import Repo
from secondsig.system.process import CancelCheck, last_line
from secondsig.toolchains import find_tests, python
from secondsig.workspace import Workspace

KIND = "tests"
MOST_FINDINGS = 5


def command_in(repo: Repo, tree: str) -> Command | None:
    files = objects.listing(repo, tree)
    return find_tests(files, lambda path: objects.read_blobs(repo, [files[path]]).get(files[path], b""))


def recorded(ws: Workspace, change: Change, *, since: int | None = None) -> Proof | None:
    """One made `since` someone asked counts even if other hands changed other files meanwhile, or no wait would end."""
    for row in ws.ledger.rows(Proof, key=change.key, worktree=ws.worktree):
        if since is not None and row.id > since:
            return row.value
        if row.value.tree == change.tree:
            return row.value if row.value.fingerprint == fingerprint(ws, row.value.watched) else None
    return None


def record_failure(ws: Workspace, change: Change, session: str, cause: str) -> Proof:
    return _record(ws, change, session, Evidence(KIND, Outcome.COULD_NOT_RUN, cause))


def _record(ws: Workspace, change: Change, session: str, evidence: Evidence, runner: Runner | None = None) -> Proof:
    environment = (runner.watched, runner.fingerprint) if runner else ((), fingerprint(ws, ()))
    proof = Proof((evidence,), change.tree, *environment)
    ws.record(proof, change.key, session)
    return proof


def collect(ws: Workspace, change: Change, session: str, cancelled: CancelCheck, *, fresh: bool = False) -> Proof:
    def base() -> str:
        return objects.graft(ws.repo, change.tree, change.old_entries)

    command = ws.trust.test or command_in(ws.repo, change.tree) or command_in(ws.repo, base())
    if command is None:
        return _record(ws, change, session, _no_tests())
    try:
        with bench(ws) as place:
            runner = Runner(place, command, session, cancelled)
            new = runner.on(change.tree, fresh=fresh)
            outcome, detail, problems = judge(new, lambda: runner.on(base(), fresh=fresh) if change.files else new)
    except CouldNotRun as cause:
        return record_failure(ws, change, session, str(cause))
    if outcome is not Outcome.PASSED and place.hidden:
        names = ", ".join(str(ws.repo.relative(path)) for path in place.hidden[:3])
        detail += f" (the tests are not given credential files: {names})"
    ids = tuple(ws.file_finding(problem, session, lasting=True).id for problem in problems)
    evidence = Evidence(KIND, outcome, f"{spelled(command)}: {detail}", ids)
    return _record(ws, change, session, _no_tests() if outcome is Outcome.NOT_APPLICABLE else evidence, runner)


def judge(new: Run, run_base: Callable[[], Run]) -> tuple[Outcome, str, list[Finding]]:
    """The base is run only where the change does not simply pass."""
    cases = new.cases or {}
    failing = {id_: case for id_, case in cases.items() if case.bad}
    passed = sum(case.status == "passed" for case in cases.values())
    if not new.problem and new.exit == 0 and not failing and (passed or new.cases is None):
        return Outcome.PASSED, f"{passed} passed" if passed else "exit 0", []

    old = run_base()
    before = old.cases or {}
    if new.problem:
        if old.problem:
            return Outcome.COULD_NOT_RUN, new.problem, []
        return _failed(f"The tests ran before this change; now {new.problem}", new.output)
    if new.cases is not None and not failing and not passed and new.exit in (0, python.NO_TESTS_COLLECTED):
        if any(case.status != "skipped" for case in before.values()):
            return _failed("Tests ran before this change; now none do", new.output)
        return Outcome.NOT_APPLICABLE, "", []

    broken = [id_ for id_ in failing if not (id_ in before and before[id_].bad)]
    # A module that could not even be imported before hides which of its tests would have failed.
    broken = [id_ for id_ in broken if not any(id_.startswith(f"{module}.") for module in before if before[module].bad)]
    if broken and not (old.problem and old.exit is None):
        findings = [
            _finding("test-failed", f"{id_} fails", failing[id_].message, failing[id_].path, failing[id_].line)
            for id_ in broken[:MOST_FINDINGS]
        ]
        return Outcome.FAILED, f"{len(broken)} failing because of this change, {passed} passed", findings
    if broken:
        return Outcome.COULD_NOT_RUN, f"{len(broken)} failing, and without the change {old.problem}", []
    if not failing:
        if old.exit == 0 and not old.problem:
            return _failed(f"The test command passed before this change and now exits with {new.exit}", new.output)
        return Outcome.COULD_NOT_RUN, f"fails with and without the change: {last_line(new.output)}", []
    if not passed and all(case.status == "error" for case in failing.values()):
        cause = last_line(next(iter(failing.values())).message)
        return Outcome.COULD_NOT_RUN, f"no test can start, with or without the change: {cause}", []
    names = ", ".join(list(failing)[:3]) + (", ..." if len(failing) > 3 else "")
    return Outcome.PASSED, f"{passed} passed; {len(failing)} failed before this change too ({names})", []


def _no_tests() -> Evidence:
    return Evidence(KIND, Outcome.NOT_APPLICABLE, "no tests found", notice="This project has no tests to run.")


def _finding(rule: str, title: str, body: str, path: str = "", line: int = 0) -> Finding:
    return Finding(rule=rule, weight=Weight.BLOCKS, severity="blocker", path=path, line=line, title=title, body=body)


def _failed(title: str, output: str) -> tuple[Outcome, str, list[Finding]]:
    return Outcome.FAILED, title[0].lower() + title[1:], [_finding("tests-broken", title, output)]
