"""Before a tool runs: the guard, the scanner, and the optional opinions of a model. These hold in any folder."""

import difflib
from collections.abc import Sequence
from functools import cached_property, reduce
from pathlib import Path

from secondsig.core.errors import CouldNotRun
from secondsig.core.event import Event, Reply
from secondsig.core.finding import Finding
from secondsig.core.guard import Judgement, strictest
from secondsig.core.settings import GuardSettings, Settings
from secondsig.guard.judge import judge_command, judge_file
from secondsig.guard.place import Place
from secondsig.guard.reading.invocation import Invocation, known, shown
from secondsig.guard.reading.reader import invocations
from secondsig.ledger.records import Guarded
from secondsig.proof import patterns
from secondsig.repo import objects, withheld
from secondsig.repo.git import enclosing
from secondsig.scan import outgoing
from secondsig.system.environment import Env
from secondsig.views import messages
from secondsig.work import backups, claims, passed, pauses, screening, triage
from secondsig.workspace import Workspace
from secondsig.workspace.trust import Trust

MAX_EDITED_BYTES = 5 * 2**20


class ToolUse:
    """One call that is about to run. `ws` is None outside a trusted repository."""

    def __init__(self, event: Event, ws: Workspace | None, env: Env) -> None:
        self.event, self.ws, self.env = event, ws, env
        self.file = Path(event.path).resolve() if event.path else None
        self.repo = next(enclosing(self.file.parent if self.file else Path(event.cwd), env), None)
        self.path = (self.repo.relative(self.file) if self.repo else None) or self.file.name if self.file else ""

    @cached_property
    def calls(self) -> Sequence[Invocation]:
        event = self.event
        return invocations(event.command, event.cwd, self.env, powershell=event.powershell) if event.command else ()

    @cached_property
    def texts(self) -> tuple[str, str]:
        """The file before and after the edit."""
        file = self.file
        readable = file and self.event.edits and file.is_file() and file.stat().st_size < MAX_EDITED_BYTES
        old = file.read_text(errors="replace") if file and readable else ""
        return old, reduce(lambda text, edit: edit.applied(text), self.event.edits, old)

    @cached_property
    def _recorder(self) -> Workspace | None:
        """Backups and the log need no trust: they run nothing of the project's."""
        if self.repo is None or (self.ws and self.ws.repo.root == self.repo.root):
            return self.ws
        return Workspace(self.repo, Trust(settings=Settings(), reviewers=(), sandbox=None))

    def _own_edits(self) -> set[str]:
        ws, session = self.ws, self.event.session
        if ws is None or ws is not self._recorder:
            return set()
        now = claims.observe(ws)
        dirty = objects.differences(ws.repo, now.head, now.tree)
        own = {each.path: each for each in claims.owned(ws, session) if each.owners == {session} and not each.shared}
        upto = {path: own[path].base if path in own else new for path, (_, new) in dirty.items()}
        return {
            path
            for path, (old, _) in dirty.items()
            if path not in now.withheld and passed.is_cleared(ws, path, old, upto[path], by=session)
        }

    def guard(self) -> Reply:
        event, ws = self.event, self.ws
        place = Place(
            Path(event.cwd), self.env, self.repo, ws.settings.guard if ws else GuardSettings(), self._own_edits
        )
        if event.command:
            judgement = strictest(judge_command(event.command, place, parsed=self.calls), self._published())
            if ws and ws.settings.guard.triage != "off" and judgement.decision != "deny":
                judgement = triage.weigh(ws, event.session, event.command, judgement)
        elif target := event.path or event.reads:
            judgement = judge_file(target, place, writing=bool(event.path))
            judgement = (
                strictest(judgement, self._written()) if event.edits and judgement.decision != "deny" else judgement
            )
        else:
            return Reply()
        subject = event.command or event.path or event.reads or ""
        if judgement.discards and judgement.decision != "deny" and self._recorder:
            backups.keep(self._recorder, subject, event.session)
        if judgement.decision == "pass":
            return Reply()
        reason = f"secondsig: {judgement.reason}"
        if recorder := self._recorder:
            reason = recorder.masker.clean(reason)
            recorder.record(
                Guarded(recorder.masker.clean(subject[:20_000])[:500], judgement.decision, judgement.rule, reason),
                session=event.session,
            )
        return Reply(block=reason) if judgement.decision == "deny" else Reply(ask=reason)

    def _refusal(self, findings: Sequence[Finding]) -> Judgement:
        left = screening.unwaived(self._recorder, findings, self.event.session) if findings else []
        return (
            Judgement("deny", left[0].rule, "\n".join(messages.detailed(each) for each in left[:5]))
            if left
            else Judgement()
        )

    def _published(self) -> Judgement:
        """Issue and pull-request text, and the messages of commits and tags."""
        judgements = []
        for call in self.calls:
            words, stdin = [shown(word) for word in call.words], None if call.stdin is None else shown(call.stdin)
            if call.program == "gh" and known(call.cwd):
                text = outgoing.of_gh(words, Path(call.cwd), stdin, {**self.env, **call.assignments})
            elif call.program == "git" and known(call.cwd):
                text = outgoing.of_git(words, Path(call.cwd), stdin)
            else:
                continue
            if text is None:
                continue
            written = {
                Path(each.cwd, target).name: each.stdin
                for each in self.calls
                for _, target in each.redirects
                if each.stdin
            }
            text.texts += [
                (name, shown(written[Path(name).name] or "")) for name in text.unread if Path(name).name in written
            ]
            judgements.append(
                self._refusal(text.scan(screening.engine(self.repo, self.ws, self.env, self.event.session)))
            )
            if text.is_post and (unread := [name for name in text.unread if Path(name).name not in written]):
                reason = f"{unread[0]} cannot be checked before it is posted. Write it in an earlier command."
                judgements.append(Judgement("deny", "unread-text", reason))
        return strictest(*judgements)

    def _written(self) -> Judgement:
        old, new = self.texts
        found = (
            screening.engine(self.repo, self.ws, self.env, self.event.session).file(
                self.path, new.encode(errors="replace"), old.encode()
            )
            if self.repo
            else []
        )
        # What git ignores is not going anywhere.
        if (
            found
            and self.repo
            and self.repo.git("-c", "core.fsmonitor=false", "check-ignore", "--", self.path, check=False)
        ):
            found = []
        ws = self.ws if self.ws and not pauses.current(self.ws, self.event.session) else None
        judgement = self._refusal([*found, *(patterns.at_edit(self.path, old, new) if ws else ())])
        if (
            ws is None
            or not ws.settings.guard.prewrite
            or judgement.decision == "deny"
            or withheld.reasons(ws.settings)(self.path)
        ):
            return judgement
        from secondsig.review.consulting import opinion

        before, after = (ws.masker.clean(text).splitlines() for text in (old, new))
        diff = "\n".join(difflib.unified_diff(before, after, self.path, self.path, n=10, lineterm=""))
        try:
            heard = opinion(ws, self.event.session, "prewrite", {"edit": diff})
        except CouldNotRun:
            # The deciding review still reads it.
            return judgement
        return Judgement(heard.decision, "prewrite", heard.reason)
