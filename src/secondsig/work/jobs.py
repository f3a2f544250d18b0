"""Ask for background work, and wait for it. Each session in a worktree has one job and at most one worker."""

import os
import time
from collections.abc import Callable

import msgspec

from secondsig.core.change import Change
from secondsig.core.gate import State, Verdict
from secondsig.ledger.records import Job
from secondsig.system import process
from secondsig.work import claims, verdicts
from secondsig.workspace import Workspace

POLL_S = 0.02
MOST_WORKERS = 3


def current(ws: Workspace, session: str) -> Job | None:
    return ws.ledger.get(Job, ws.worktree, session)


def drop(ws: Workspace, session: str) -> None:
    ws.ledger.drop(Job, ws.worktree, session)


def ask(ws: Workspace, session: str, deciding: Change | None = None, *, committing: bool = False) -> None:
    """With no change to decide on, this only says that the tree may have changed."""
    with ws.ledger.transaction():
        earlier = current(ws, session) or Job("")
        wanted = (deciding.key, committing) if deciding else (earlier.deciding, earlier.committing)
        ws.ledger.put(Job(os.urandom(8).hex(), *wanted), ws.worktree, session)
    ensure_worker(ws, session)


def ensure_worker(ws: Workspace, session: str) -> None:
    """The lease is a lock that the worker inherits, so it is free again the moment the worker dies."""
    with ws.lock("worker", session).held(wait=False) as lease:
        if lease is None:
            return
        with ws.ledger.transaction():
            job = current(ws, session)
            if job is None:
                return
            ws.ledger.put(msgspec.structs.replace(job, workers=job.workers + 1), ws.worktree, session)
        if job.workers < MOST_WORKERS:
            process.detach(
                "secondsig.runtime.worker", str(ws.repo.root), session, str(lease), env=ws.env, holding=lease
            )
        else:
            verdicts.give_up(ws, claims.change_of(ws, session), session, f"the worker died {MOST_WORKERS} times")
            drop(ws, session)


def await_verdict(
    ws: Workspace, session: str, patient: Callable[[], bool], *, committing: bool = False
) -> tuple[Change, Verdict]:
    """The verdict is `waiting` only if patience ran out."""
    since = ws.ledger.position()
    while True:
        change = claims.change_of(ws, session)
        ask(ws, session, change, committing=committing)
        while current(ws, session) and claims.change_of(ws, session).files == change.files and patient():
            time.sleep(POLL_S)
            ensure_worker(ws, session)
        claims.observe(ws)
        change = claims.change_of(ws, session)
        if not change.files:
            return change, Verdict(State.OPEN)
        workflow = verdicts.workflow_for(ws, session, committing=committing)
        verdict = verdicts.assess(ws, change, session, workflow, since=since)
        if verdict.state is not State.WAITING or not patient():
            return change, verdict
