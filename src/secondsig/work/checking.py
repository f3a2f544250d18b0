"""`check` and `review`: the working tree against a revision, in the foreground."""

from secondsig.core.change import Change
from secondsig.core.errors import SetupError
from secondsig.core.gate import CHECK, QUIET
from secondsig.ledger.records import Latest
from secondsig.repo import objects
from secondsig.system.process import never
from secondsig.views.reports import Planned, Standing
from secondsig.work import claims, verdicts
from secondsig.workspace import Workspace


def change_since(ws: Workspace, base: str | None) -> Change:
    now = claims.observe(ws)
    start = now.head if base is None else ws.repo.resolve(f"{base}^{{tree}}")
    if start is None:
        raise SetupError(f"--base {base}: git knows no such revision.")
    return Change(now.tree, objects.differences(ws.repo, start, now.tree))


def check(
    ws: Workspace, base: str | None, *, review: bool, fresh: bool = False, whole: bool = False, agent: str = ""
) -> Standing:
    change, since = change_since(ws, base), ws.ledger.position()
    results = verdicts.ensure_proof(ws, change, agent, never, fresh=fresh, whole=whole)
    if review:
        # An agent may not roll the dice again until it likes the answer.
        verdicts.ensure_review(ws, change, agent, results, never, insist=not agent, fresh=fresh and not agent)
    ws.ledger.put(Latest(change, review), ws.worktree)
    return Standing("", change, verdicts.assess(ws, change, "", QUIET if review else CHECK, since=since))


def would_run(ws: Workspace, base: str | None, *, whole: bool) -> list[Planned]:
    from secondsig.proof.plan import Plan

    plan = Plan(ws.repo, ws.settings, change_since(ws, base), whole=whole)
    suites = [
        Planned(
            "tests",
            suite.module,
            suite.command,
            sorted(suite.selection.files) if suite.selection != suite.whole else None,
        )
        for suite in plan.suites
    ]
    return [*suites, *(Planned("tool", module, tool.name, None) for module, tool in plan.tools)]
