"""A detached process that does one session's job in one worktree, and exits when there is no more."""

import os
import sys
import threading
import time
from pathlib import Path

from secondsig.core.change import Change, digest
from secondsig.core.errors import Cancelled
from secondsig.core.gate import QUIET, State
from secondsig.ledger.records import Job, Review
from secondsig.system import crashes, process
from secondsig.work import claims, jobs, mail, verdicts
from secondsig.workspace import Workspace, trusted

NICENESS = 10
OBSERVE_GAP_S = 0.1


class Worker:
    def __init__(self, ws: Workspace, session: str) -> None:
        self.ws, self.session = ws, session
        self.job: Job | None = None
        self.change = Change("", {})
        self.changed_at = time.monotonic()
        self._observed_at = 0.0
        self._polling = threading.Lock()

    def poll(self) -> None:
        """Look at the tree soon after each tool call, while its files still bear that call's time."""
        with self._polling:
            job = jobs.current(self.ws, self.session) if self.ws.repo.store.exists() else None
            if job and (self.job is None or job.serial != self.job.serial):
                if (
                    self.job
                    and job.deciding == self.job.deciding
                    and time.monotonic() < self._observed_at + OBSERVE_GAP_S
                ):
                    return
                claims.observe(self.ws)
                change, self._observed_at = claims.change_of(self.ws, self.session), time.monotonic()
                if change.files != self.change.files:
                    self.changed_at = self._observed_at
                self.change = change
            self.job = job

    def serve(self) -> None:
        self.poll()
        while job := self.job:
            deciding = job.deciding == self.change.key
            if deciding or time.monotonic() >= self.changed_at + self.ws.settings.review.coalesce_ms / 1000:
                try:
                    self._collect(self.change, job, deciding)
                    self._finish(job)
                except Cancelled:
                    pass
            time.sleep(jobs.POLL_S)
            self.poll()

    def _finish(self, job: Job) -> None:
        with self.ws.ledger.transaction():
            if (now := jobs.current(self.ws, self.session)) and now.serial == job.serial:
                jobs.drop(self.ws, self.session)

    def _collect(self, change: Change, job: Job, deciding: bool) -> None:
        ws, session = self.ws, self.session
        if not change.files:
            return

        def superseded() -> bool:
            self.poll()
            return self.job is None or self.change.files != change.files

        def in_the_way() -> bool:
            # An agent edits faster than a model reviews, so a mid-task review ends unless a verdict is awaited.
            return superseded() and (self.job is None or self.job.deciding == self.change.key)

        since = ws.ledger.position()
        results = verdicts.ensure_proof(ws, change, session, superseded, retry=deciding)
        workflow = verdicts.workflow_for(ws, session, committing=job.committing)
        # Code that fails its tests is about to change, so reviewing it would waste the call.
        sound = verdicts.assess(ws, change, session, workflow[:1], since=since).state is not State.AGENT_MUST_ACT
        awaited = self.job is not None and self.job.deciding == change.key
        if sound and awaited and workflow == QUIET:
            verdicts.ensure_review(ws, change, session, results, superseded)
        elif sound and not awaited and self._mid_task_review_due(change):
            verdicts.ensure_review(ws, change, session, results, in_the_way, deciding=False)

        review = verdicts.review_of(ws, change, deciding=False)
        findings = ws.standing(id_ for item in (*results, *([review] if review else [])) for id_ in item.findings)
        if superseded():
            findings = [
                f for f in findings if f.rule == "review" and self.change.files.get(f.path) == change.files.get(f.path)
            ]
        mail.post(ws, session, (finding.id for finding in findings))

    def _mid_task_review_due(self, change: Change) -> bool:
        settings = self.ws.settings.review
        rows = self.ws.ledger.rows(Review, limit=10, session=self.session)
        recent = any(0 <= time.time() - row.at < settings.mid_task_gap_s for row in rows if not row.value.deciding)
        # Once a stop was refused the agent is about to stop again, and that review comes anyway.
        fixing = bool(verdicts.rounds(self.ws, self.session))
        unreviewed = verdicts.review_of(self.ws, change, deciding=False) is None
        return settings.when == "edit" and unreviewed and not recent and not fixing


def main(root: str, session: str, lease: str) -> None:
    os.nice(NICENESS)
    tag = digest(root, session)
    ws = trusted(Path(root), process.tagged(os.environ, tag))
    if ws is None:
        return
    # What a worker before this one left running when it was killed.
    process.kill_tagged(tag)
    try:
        Worker(ws, session).serve()
    except Exception as error:
        cause = f"secondsig failed: {crashes.describe(error, ws.env)}"
        verdicts.give_up(ws, claims.change_of(ws, session), session, cause)
        jobs.drop(ws, session)
    # A job that came in just now found the lease still held.
    os.close(int(lease))
    if ws.repo.store.exists() and (again := trusted(Path(root), os.environ)):
        jobs.ensure_worker(again, session)


if __name__ == "__main__":
    main(*sys.argv[1:])
