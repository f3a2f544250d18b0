"""The agent wants to stop, or to commit: wait for the evidence, ask the gate, and say what follows."""

import re
from collections.abc import Callable

from secondsig.core.change import Change, digest
from secondsig.core.event import Reply
from secondsig.core.gate import QUIET, State, Verdict, why_escalate
from secondsig.ledger.records import Decision, Latest, Question, Remark, Round, Unwatched
from secondsig.review import history
from secondsig.views import messages
from secondsig.work import claims, identity, jobs, mail, verdicts
from secondsig.workspace import Workspace, trusted


def hold(ws: Workspace, session: str, message: str, patient: Callable[[], bool], *, committing: bool = False) -> Reply:
    claims.observe(ws)
    change = claims.change_of(ws, session)
    if not change.files:
        jobs.drop(ws, session)
        return _ask_person(ws, session, change, Verdict(State.OPEN))
    _hear_pushback(ws, session, change, message)
    verdict = verdicts.assess(ws, change, session, verdicts.workflow_for(ws, session, committing=committing))

    waiting = verdict.state is State.WAITING
    retry = verdict.unverified and verdict.state is State.PERSON_MUST_DECIDE and not _cancelled(ws, change)
    if not waiting and not retry:
        jobs.drop(ws, session)
    elif not committing and ws.ledger.happened(session, _wait_key(ws, session, change, verdict)):
        jobs.ask(ws, session, change)
        if waiting:
            return Reply(
                to_person=_once(ws, session, change, f"{messages.still_running('secondsig')} (unverified so far)")
            )
    else:
        change, verdict = jobs.await_verdict(ws, session, patient, committing=committing)
        ws.ledger.once(session, _wait_key(ws, session, change, verdict))
    return conclude(ws, session, change, verdict, message, committing=committing)


def _wait_key(ws: Workspace, session: str, change: Change, verdict: Verdict) -> str:
    """A stop with nothing new does not sit through the same wait again."""
    newest = ws.ledger.last(Remark, session=session)
    return digest("waited", change, verdict.state, newest.id if newest else 0)


def _cancelled(ws: Workspace, change: Change) -> bool:
    return any(row.value.what == "cancel" for row in ws.ledger.rows(Decision, key=change.key))


def conclude(
    ws: Workspace, session: str, change: Change, verdict: Verdict, message: str = "", *, committing: bool = False
) -> Reply:
    notices = (
        item.notice for item in verdict.evidence if item.notice and ws.ledger.once(ws.worktree, digest(item.notice))
    )
    told = Reply(to_person="\n".join(f"secondsig: {notice}" for notice in notices))
    if verdict.state is State.WAITING:
        return told + Reply(block=messages.still_running(identity.program(ws.env)))
    if verdict.state is State.AGENT_MUST_ACT:
        return told + _next_round(ws, session, change, verdict, message)
    mail.post(ws, session, (finding.id for finding in verdict.findings if not finding.holds))
    if verdict.state is State.PERSON_MUST_DECIDE:
        if verdict.blocking and not verdict.unverified and not open_question(ws, session, change, verdict):
            unsigned = tuple(finding.id for finding in verdict.blocking)
            ws.record(Question("no reviewer signed this", unsigned), change.key, session)
        return told + _ask_person(ws, session, change, verdict)
    if change.files and verdicts.workflow_for(ws, session, committing=committing) == QUIET:
        claims.accept(ws, change)
        ws.record(Decision("opened"), change.key, session)
        ws.ledger.put(Latest(change, reviewed=True), ws.worktree)
    return told


def _next_round(ws: Workspace, session: str, change: Change, verdict: Verdict, message: str) -> Reply:
    ids = tuple(finding.id for finding in verdict.blocking)
    earlier = [digest(row.key, row.value.findings) for row in verdicts.rounds(ws, session)]
    if reason := why_escalate(earlier, digest(change.key, ids), ws.settings.review.max_rounds):
        ws.record(Question(reason, ids), change.key, session)
        return _ask_person(ws, session, change, verdict)
    ws.record(Round(ids, digest(message)), change.key, session)
    return Reply(block=mail.say(ws, session, verdict.blocking, verdict.findings))


def open_question(ws: Workspace, session: str, change: Change, verdict: Verdict) -> Question | None:
    """A question lapses once its findings are fixed. While that is not known, it stands."""
    held = tuple(finding.id for finding in verdict.blocking)
    for row in verdicts.questions(ws, session):
        if (row.value.stuck and row.key == change.key) or set(held) & set(row.value.findings):
            return Question(row.value.reason, held, row.value.stuck)
        if verdict.state is State.WAITING and row.value.findings:
            return row.value
    return None


def _ask_person(ws: Workspace, session: str, change: Change, verdict: Verdict) -> Reply:
    lines = []
    if question := open_question(ws, session, change, verdict):
        remarks = {finding.id: ws.remarks(finding.id) for finding in verdict.blocking}
        lines.append(_once(ws, session, change, messages.question(question.reason, verdict.blocking, remarks)))
    for item in verdict.unverified:
        new_cause = ws.ledger.once(session, digest(item.kind, item.detail))
        label = _once(ws, session, change, messages.unverified(item, with_cause=False))
        lines.append(messages.unverified(item, with_cause=True) if new_cause else label)
    return Reply(to_person="\n".join(filter(None, lines)))


def out_of_sight(ws: Workspace, session: str) -> list[str]:
    """Work that the gate cannot judge from here. With no session named, anyone's."""
    notes = [f"Commits on the branch {branch} are unreviewed." for branch in claims.left_on_branches(ws, session)]
    for owner, unwatched in ws.ledger.items(Unwatched, ws.worktree).items():
        for folder in unwatched.nested if session in ("", owner) else ():
            if (inner := trusted(ws.repo.root / folder, ws.env)) and inner.repo.root == ws.repo.root:
                notes.append(
                    f"Edits in {folder}, a repository of its own, are unverified. Run `secondsig trust` there."
                )
    return notes


def _once(ws: Workspace, session: str, change: Change, text: str) -> str:
    return text if ws.ledger.once(session, digest(change.key, text, verdicts.last_settled(ws, session))) else ""


def _hear_pushback(ws: Workspace, session: str, change: Change, message: str) -> None:
    """The agent's last message answers each finding that it was given and did not answer with `reply`."""
    refused = next(reversed(verdicts.rounds(ws, session)), None)
    if not message.strip() or (refused and refused.value.message == digest(message)):
        return
    signatures = [each for each in ws.standing(refused.value.findings if refused else ()) if each.arguable]
    for finding in {each.id: each for each in (*history.carried(ws, change, session), *signatures)}.values():
        was_refused = refused is not None and finding.id in refused.value.findings
        named = re.search(rf"\b{finding.id}\b", message) and mail.was_told(ws, session, finding)
        newer = ws.ledger.rows(Remark, key=finding.id, after=refused.id if refused else 0)
        replied = any(row.value.by == "agent" for row in newer)
        if finding.holds and (was_refused or named) and not replied and not ws.upheld(finding.id):
            # After an edit there is a new review anyway, and the message only goes along.
            unchanged = refused is None or refused.key == change.key
            text = ws.masker.clean(message)[:4000]
            ws.record(Remark("agent", "disputed" if unchanged else "open", text), finding.id, session)
