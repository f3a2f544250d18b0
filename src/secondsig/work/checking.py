"""`check` and `review`: the working tree against a revision, in the foreground."""

from secondsig.core.change import Change
from secondsig.core.errors import SetupError
from secondsig.core.workflow import Subject
from secondsig.ledger.records import Latest
from secondsig.repo import objects
from secondsig.system.process import never
from secondsig.views.reports import Planned, Standing
from secondsig.work import claims, verdicts
from secondsig.work.sources import Sources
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
    subject = Subject(change_since(ws, base), agent, "review" if review else "check", whole)
    sources = Sources(ws, subject, ws.ledger.position())
    sources.produce("tests", never, fresh=fresh)
    if review:
        # An agent may not roll the dice again until it likes the answer.
        sources.produce("review", never, insist=not agent, fresh=fresh and not agent)
    ws.ledger.put(Latest(subject), ws.worktree)
    return Standing("", subject.change, verdicts.assess(ws, subject, since=sources.since))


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
