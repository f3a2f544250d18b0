"""Gather a change's evidence, and put it before the gate."""

from collections.abc import Sequence
from functools import partial

from secondsig.core.change import Change
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.gate import CHECK, QUIET, Verdict, Workflow, decide
from secondsig.ledger.records import Decision, Question, Round
from secondsig.ledger.store import Row
from secondsig.proof import recorded
from secondsig.review import history
from secondsig.system.process import CancelCheck
from secondsig.work import claims
from secondsig.workspace import Workspace

ENDS_A_DISPUTE = ("opened", "ship", "apply")


def workflow_for(ws: Workspace, session: str, *, committing: bool = False) -> Workflow:
    deferred = ws.settings.review.when == "commit" and not committing
    return CHECK if deferred and not any(claim.committed for claim in claims.owned(ws, session)) else QUIET


def last_settled(ws: Workspace, session: str) -> int:
    decisions = ws.ledger.rows(Decision, limit=50, session=session, worktree=ws.worktree)
    return next((row.id for row in decisions if row.value.what in ENDS_A_DISPUTE), 0)


def questions(ws: Workspace, session: str) -> list[Row[Question]]:
    """Those still unanswered, newest first."""
    return ws.ledger.rows(Question, after=last_settled(ws, session), session=session, worktree=ws.worktree)


def rounds(ws: Workspace, session: str) -> list[Row[Round]]:
    """Oldest first, since the matter last left the agent's hands."""
    start = max([last_settled(ws, session), *(row.id for row in questions(ws, session))])
    return ws.ledger.rows(Round, after=start, session=session, worktree=ws.worktree)[::-1]


def review_of(ws: Workspace, change: Change, *, deciding: bool = True) -> Evidence | None:
    if not ws.trust.reviewers or not change.files:
        detail = "no reviewer is set" if change.files else "nothing has changed"
        return Evidence(history.KIND, Outcome.NOT_APPLICABLE, detail)
    return history.recorded(ws, change, deciding=deciding)


def assess(ws: Workspace, change: Change, session: str, workflow: Workflow, *, since: int | None = None) -> Verdict:
    """Runs nothing."""
    proof = recorded.find(ws, change, since=since)
    review = review_of(ws, change) if workflow == QUIET else None
    evidence = [*(proof.evidence if proof else ()), *([review] if review else [])]
    asked = questions(ws, session) if session else []
    findings = ws.standing(id_ for item in evidence for id_ in item.findings)
    return decide(
        workflow,
        evidence,
        findings,
        refused={*(review.findings if review else ()), *(each.id for each in findings if ws.upheld(each.id))},
        disputed={id_ for row in asked for id_ in row.value.findings},
        handed_over=any(row.value.stuck and row.key == change.key for row in asked),
    )


def usable(evidence: Sequence[Evidence | None]) -> bool:
    """`could-not-run` is never taken from a cache."""
    return all(item and item.outcome is not Outcome.COULD_NOT_RUN for item in evidence)


def ensure_proof(
    ws: Workspace,
    change: Change,
    session: str,
    cancelled: CancelCheck,
    *,
    retry: bool = True,
    fresh: bool = False,
    whole: bool = False,
) -> Sequence[Evidence]:
    proof = None if fresh else recorded.find(ws, change, whole=whole)
    if proof is None or (retry and not usable([item for item in proof.evidence if item.kind in CHECK[0].needs])):
        from secondsig.proof.collect import collect

        proof = collect(ws, change, session, cancelled, fresh=fresh, whole=whole)
    return proof.evidence


def ensure_review(
    ws: Workspace,
    change: Change,
    session: str,
    results: Sequence[Evidence],
    cancelled: CancelCheck,
    *,
    deciding: bool = True,
    insist: bool = False,
    fresh: bool = False,
) -> None:
    from secondsig.proof import repro
    from secondsig.review import cycle

    # One review in flight per change: whoever comes second finds it done.
    with ws.lock("review", change.key).held():
        known = review_of(ws, change, deciding=deciding)
        if not usable([known]) or (fresh and known and known.outcome is not Outcome.NOT_APPLICABLE):
            reproduce = partial(repro.attempt, ws, change, cancelled=cancelled)
            cycle.collect(ws, change, session, results, reproduce, cancelled, deciding=deciding, insist=insist)


def give_up(ws: Workspace, change: Change, session: str, cause: str) -> None:
    """Whatever is missing could not be had."""
    missing = assess(ws, change, session, QUIET).missing
    if recorded.TESTS in missing:
        recorded.keep_failure(ws, change, session, cause)
    if history.KIND in missing:
        history.record_failure(ws, change, session, cause)
