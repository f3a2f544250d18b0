"""Run the test that a reviewer offers for a finding. A model wrote it, so only in a sandbox with no network."""

import posixpath

from secondsig.core.change import ABSENT, Change
from secondsig.core.errors import CouldNotRun
from secondsig.core.review import Repro, Reproduced
from secondsig.proof.bench import bench
from secondsig.proof.plan import Plan
from secondsig.proof.runs import UNREACHABLE, Runs, failing, passing
from secondsig.repo import objects
from secondsig.repo.git import GitError
from secondsig.system.process import CancelCheck
from secondsig.workspace import Workspace

MAX_CHARACTERS, TIMEOUT_S = 20_000, 120


def attempt(ws: Workspace, change: Change, repro: Repro, cancelled: CancelCheck) -> Reproduced | None:
    """None where it shows nothing: it cannot be run, or does not even load."""
    path, present = posixpath.normpath(repro.path), objects.listing(ws.repo, change.tree)
    unsafe = path.startswith(("/", "../")) or ".git" in path.lower().split("/") or "\0" in path
    if not ws.trust.sandbox or unsafe or path in present or len(repro.content) > MAX_CHARACTERS:
        return None
    entry = objects.write_blob(ws.repo, repro.content.encode(errors="replace"))
    try:
        plan = Plan(
            ws.repo, ws.settings, Change(objects.graft(ws.repo, change.tree, {path: entry}), {path: (ABSENT, entry)})
        )
        suite = next((suite for suite in plan.suites if suite.own), None)
        if suite is None:
            return None
        with bench(ws, cancelled) as place:
            site = place.site(plan.new, suite.module)
            site.offline, site.timeout = True, min(site.timeout, TIMEOUT_S)
            runs = Runs(place, "")
            results = runs.attempt(suite, site, suite.narrowed([path]))
    except (CouldNotRun, GitError):
        return None
    own = {id_ for id_, case in results.cases.items() if case.path == path and "::" in id_}
    broken = [case for id_, case in failing(results).items() if id_ in own]
    if shown := [
        case for case in broken if case.cause in ("assertion", "error") and not UNREACHABLE.search(case.message)
    ]:
        return Reproduced(True, runs.tidy(site, shown[0].message))
    return Reproduced(False, "") if own & passing(results) and not broken else None
