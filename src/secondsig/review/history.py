"""What earlier reviews say about a change."""

from typing import NamedTuple

from secondsig.core.change import Change, digest
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding
from secondsig.ledger.records import Remark, Review
from secondsig.ledger.store import Row
from secondsig.workspace import Workspace

KIND = "review"
RECENT = 40


class Lens(NamedTuple):
    """What a review looks for, which is also its kind of evidence and its prompt, and what it is told of the task."""

    kind: str = KIND
    briefing: str = ""


def policy(ws: Workspace, lens: Lens) -> str:
    """The settings on which a review's verdict depends."""
    chosen = ws.settings.review
    thresholds = (chosen.block_severity, chosen.block_confidence)
    return digest(ws.trust.reviewers, chosen.command, chosen.codex, chosen.claude, chosen.effort, thresholds, lens)


def _answered(ws: Workspace, lens: Lens) -> list[Row[Review]]:
    rows = ws.ledger.rows(Review, limit=RECENT, worktree=ws.worktree)
    return [
        row
        for row in rows
        if row.value.evidence.outcome is not Outcome.COULD_NOT_RUN and row.value.evidence.kind == lens.kind
    ]


def recorded(ws: Workspace, change: Change, lens: Lens, *, deciding: bool = True) -> Evidence | None:
    """A review of unfinished work can hold a change, but never approves it. Pushback calls for a new one."""
    wanted = policy(ws, lens)
    exact = [row.value for row in ws.ledger.rows(Review, limit=RECENT, key=change.key) if row.value.policy == wanted]
    for review in exact:
        holding = [finding.id for finding in ws.standing(review.evidence.findings) if finding.holds]
        if any(_objected_since(ws, id_, review.heard) for id_ in holding):
            return None
        if review.deciding or not deciding or (holding and review.evidence.outcome is Outcome.FAILED):
            return review.evidence
    # A review covers each (path, old, new) in it, so a part of an approved change is approved.
    for row in _answered(ws, lens):
        review = row.value
        if review.deciding and review.policy == wanted and change.files.items() <= review.files.items():
            return review.evidence if review.evidence.outcome is Outcome.PASSED else None
    return None


def _objected_since(ws: Workspace, id_: str, position: int) -> bool:
    return any(row.value.status == "disputed" for row in ws.ledger.rows(Remark, after=position, key=id_))


def record_failure(
    ws: Workspace, change: Change, lens: Lens, session: str, cause: str, *, deciding: bool = True
) -> None:
    still_open = tuple(finding.id for finding in carried(ws, change, lens, session) if finding.holds)
    evidence = Evidence(lens.kind, Outcome.COULD_NOT_RUN, cause, still_open)
    ws.record(Review(evidence, change.files, deciding, ws.ledger.position(), policy(ws, lens)), change.key, session)


def resumable(ws: Workspace, change: Change, lens: Lens, session: str) -> Review | None:
    """This session's last review, if it was of this change at an earlier stage."""
    review = next((row.value for row in _answered(ws, lens) if row.session == session), None)
    shared = review.files.keys() & change.files.keys() if review and review.thread else ()
    same_base = all(review and review.files[path][0] == change.files[path][0] for path in shared)
    return review if shared and same_base else None


def carried(ws: Workspace, change: Change, lens: Lens, session: str) -> list[Finding]:
    """The findings that the last review of each file left standing, whichever session asked for it."""
    unseen, ids, since = set(change.files), list[str](), set[str]()
    for row in _answered(ws, lens):
        covered = unseen & row.value.files.keys()
        unseen -= covered
        for finding in ws.standing(row.value.evidence.findings if covered else ()):
            if finding.rule != KIND:
                continue
            dropped_from_own = row.session == session and finding.path not in {*change.files, *since}
            same_base = finding.path in covered and row.value.files[finding.path][0] == change.files[finding.path][0]
            if same_base or (finding.holds and (finding.path in covered or dropped_from_own)):
                ids.append(finding.id)
        since |= row.value.files.keys()
    return ws.standing(ids)


def dismissed(ws: Workspace, change: Change) -> list[Finding]:
    """Withdrawn or waived findings on these files. They stay so."""
    rows = ws.ledger.rows(Finding, limit=10 * RECENT, worktree=ws.worktree)
    return [
        row.value for row in rows if row.value.rule == KIND and row.value.path in change.files and ws.closed(row.key)
    ]
