"""The loop of a run: ask the gate, have the role that it names act, and ask again."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import replace

from secondsig.autopilot import crew, flights, phases, shipping
from secondsig.core.errors import Cancelled, CouldNotRun
from secondsig.core.evidence import Outcome
from secondsig.core.finding import Finding
from secondsig.core.gate import State, Verdict
from secondsig.core.wording import counted
from secondsig.core.workflow import PLAN_REVIEW, Role, Step, Subject, base_kind
from secondsig.ledger.records import Active, Call, Flight, Question, Request
from secondsig.repo import branches, objects
from secondsig.repo.git import GitError
from secondsig.scan import changes, gh
from secondsig.system import process
from secondsig.system.files import write_text
from secondsig.views import markdown, messages
from secondsig.work import (
    claims,
    documents,
    finishing,
    identity,
    jobs,
    learning,
    passed,
    plans,
    pull_requests,
    reporting,
    roles,
    screening,
    stopping,
    tasks,
    verdicts,
    worktrees,
)
from secondsig.work.course import Course
from secondsig.workspace import Workspace


class Halt(Exception):
    """The run cannot go on by itself for now. Nothing is lost."""

    def __init__(self, text: str, status: int = 1) -> None:
        self.text, self.status = text, status


class Console(NamedTuple):
    say: Callable[[str], None]
    approves: Callable[[str], bool | str] | None
    """Shown the plan, the person says yes, no, or what to change. None where no person is there."""


class Pilot:
    def __init__(self, ws: Workspace, run: Flight, console: Console) -> None:
        self.ws, self.run, self.say, self._approves = ws, run, console.say, console.approves
        self._began = self._counted = time.monotonic()
        self._cast = {} if run.inside else crew.cast(ws)
        self._resume = f"`{identity.program(ws.env)} run --resume`"

    def note(self, **fields: Any) -> None:
        now = time.monotonic()
        self.run = replace(self.run, **fields, seconds=self.run.seconds + now - self._counted)
        self._counted = now
        self.ws.ledger.put(self.run, self.ws.worktree)

    def fly(self, more: str) -> str:
        """`more` is newly asked for, so it is planned and approved like the rest."""
        try:
            if self.run.role:
                # What the last run left working when it was killed.
                process.kill_tagged(self.run.session)
                self._end_phase(finished=self.run.inside)
            if more:
                self._replan(more)
            while tasks.named(self.ws, self.run.task).status != "done":
                self._step()
            return self._learn()
        except (CouldNotRun, Cancelled) as cause:
            why = str(cause) or f"the budget of {self.ws.settings.run.minutes:g} minutes is spent; add --minutes"
            raise Halt(f"Stopped: {why}. To go on: {self._resume}", 3) from None
        finally:
            if self.ws.ledger.get(Flight, self.ws.worktree):
                self.note()

    # Budgets.

    @property
    def _seconds_left(self) -> float:
        return self.ws.settings.run.minutes * 60 - self.run.seconds - (time.monotonic() - self._counted)

    def _usd_left(self) -> float:
        """Raises once any budget is spent."""
        limit, rows = self.ws.settings.run, self.ws.ledger.rows(Call, worktree=self.ws.worktree)
        calls = [row.value for row in rows if row.value.transcript]
        usd, tokens = sum(each.usd for each in calls), sum(each.tokens_in + each.tokens_out for each in calls)
        if self._seconds_left <= 0:
            raise Cancelled
        for name, spent in {"calls": len(calls), "usd": usd, "tokens": tokens}.items():
            if spent >= getattr(limit, name):
                raise CouldNotRun(f"the budget is spent ({name} = {getattr(limit, name):g}); add --{name}")
        return limit.usd - usd

    def _patient(self) -> bool:
        return time.monotonic() < self._began + jobs.SHELL_PATIENCE_S

    def _pause(self) -> None:
        if self._seconds_left <= 0:
            raise Cancelled
        if self.run.inside and not self._patient():
            raise Halt(f"CI is still running: {self._resume}", 3)
        time.sleep(self.ws.settings.run.ci_poll_s)

    # Asking the gate.

    def _judge(self, subject: Subject) -> Verdict:
        ws, verdict = self.ws, verdicts.assess(self.ws, subject)
        if verdict.state is State.WAITING or verdict.unverified:
            before = verdict.evidence
            self._usd_left()
            self.say(f"checking: {(verdict.missing or [verdict.unverified[0].kind])[0]}")
            if self.run.inside:
                verdict = jobs.await_verdict(ws, subject, self._patient)[1]
            else:
                verdict = verdicts.advance(ws, subject, lambda: self._seconds_left <= 0)
            for item in verdict.evidence:
                if item.outcome is Outcome.PASSED and item not in before:
                    self.say(f"  {item.kind}: {item.detail[:160]} {item.notice}".rstrip())
        if verdict.unverified:
            self._usd_left()
        if verdict.state is State.WAITING:
            raise Halt(f"The tests or the review are still running: {self._resume}", 3)
        return verdict

    def _step(self) -> None:
        ws, run = self.ws, self.run
        if run.owed:
            return self._perform(*run.owed[0])
        change = tasks.change_of(ws, claims.observe(ws))
        if run.stack:
            return self._scaffold(Subject(change, run.session, "review", whole=True))
        subject = Subject(change, run.session, "next", whole=True)
        verdict = self._judge(subject)
        step = verdict.step
        if step and step.role == "planner" and verdict.state is State.PERSON_MUST_DECIDE:
            return self._have_approved(step, verdict)
        if not (step and step.role == "planner") and self._newly_approved():
            return None
        if any(base_kind(item.kind) != PLAN_REVIEW for item in verdict.unverified):
            self._hand_over(verdict)
        if step and step.closing:
            return self._ship(replace(subject, occasion="done"))
        if step is None or verdict.state is not State.AGENT_MUST_ACT:
            self._hand_over(verdict)
        role, findings = roles.to_fix(verdict.blocking, step.role or "coder")
        lacking = verdict.owed.detail if verdict.owed and (run.tries.get(step.name) or role != "planner") else ""
        return self._owe(step.name, role, self._told(findings) or lacking)

    def _told(self, findings: Sequence[Finding]) -> str:
        return "\n".join(messages.listing(findings, {each.id: self.ws.remarks(each.id) for each in findings}))

    def _owe(self, step: str, role: Role, note: str) -> None:
        tries = self.run.tries.get(step, 0)
        if tries >= self.ws.settings.review.max_rounds:
            raise Halt(f"The {role} did not get past {step} in {counted(tries, 'round')}.\n{note}\n{self._choices}")
        self.note(owed=(*self.run.owed, (role, note)), tries=self.run.tries | {step: tries + 1})

    @property
    def _choices(self) -> str:
        if self.run.inside:
            return f"That is the person's to decide. Tell them that `secondsig status` in {self.ws.repo.root} has it."
        return (
            f"In {self.ws.repo.root}, fix it, `secondsig waive` a finding or `secondsig approve`. Then {self._resume}."
        )

    def _hand_over(self, verdict: Verdict) -> NoReturn:
        causes = {item.detail: messages.unverified(item, with_cause=True) for item in reversed(verdict.unverified)}
        lines = list(causes.values()) or ["The person must decide:", self._told(verdict.blocking or verdict.findings)]
        raise Halt("\n".join([*lines, self._choices]), 3 if causes else 1)

    # The roles.

    def _perform(self, role: Role, note: str) -> None:
        ws, usd, position = self.ws, self._usd_left(), self.ws.ledger.position()
        prompt = phases.prompt(ws, self.run, role, note)
        self.note(role=role, before=claims.observe(ws).tree, breach="")
        if self.run.inside:
            raise Halt(f"You are the {role}, in {ws.repo.root}.\n\n{prompt}\n\nWhen that is done: {self._resume}")
        self.say(f"{role} ({self._cast[role]}): {note.partition(chr(10))[0][:120] or 'at work'}")
        finished = False
        try:
            said = crew.work(ws, self.run.session, role, self._cast[role], prompt, self._seconds_left, usd)
            if role == "planner":
                write_text(flights.document(ws), ws.masker.clean(said).strip() + "\n")
            asked = ws.ledger.rows(Question, after=position, session=self.run.session)
            if stuck := next((row.value for row in asked if row.value.stuck), None):
                raise Halt(f"The {role} stopped, since {stuck.reason}.\n{self._choices}")
            finished = True
        finally:
            self._end_phase(finished=finished)

    def _end_phase(self, *, finished: bool) -> None:
        if breach := phases.roll_back_breaches(self.ws, self.run):
            self.say(f"rolled back what the {self.run.role} may not change:\n{breach}")
        self.note(role=None, breach=breach, owed=self.run.owed[finished:])

    def _scaffold(self, subject: Subject) -> None:
        verdict = self._judge(replace(subject, occasion="check")) if subject.change.files else Verdict(State.OPEN)
        tested = any((item.kind, item.outcome) == ("tests", Outcome.PASSED) for item in verdict.evidence)
        verdict = self._judge(subject) if tested else verdict
        if verdict.state is State.AGENT_MUST_ACT or not tested:
            causes = [item.detail for item in verdict.evidence if item.kind == "tests" and not tested]
            return self._owe("scaffold", "scaffolder", "\n".join([self._told(verdict.blocking), *causes]).strip())
        if verdict.state is not State.OPEN and not passed.is_approved(self.ws, subject.change):
            self._hand_over(verdict)
        if self._commit(subject, "scaffolder", "Set up the project"):
            ws, active = self.ws, self.ws.ledger.get(Active, self.ws.worktree)
            assert active
            ws.ledger.put(replace(active, base=subject.change.tree), ws.worktree)
            self.note(stack="")
        return None

    # The plan.

    def _have_approved(self, step: Step, verdict: Verdict) -> None:
        document = flights.document(self.ws)
        if self._approves is None:
            way = (
                "Show it to the person, and stop" if self.run.inside else f"If it is right: {self._resume[:-1]} --yes`"
            )
            raise Halt(f"The plan waits for the person's approval: {document}\n{way}.")
        doubts = [item.detail for item in verdict.evidence if base_kind(item.kind) == PLAN_REVIEW]
        advice = [messages.headline(each) for each in verdict.findings if not each.doubt]
        self.note()
        answer = self._approves("\n".join([documents.read(document), *(f"Review: {x}" for x in doubts), *advice]))
        # The person's time is not the run's.
        self._counted = time.monotonic()
        if answer is False:
            raise Halt(f"The plan is not approved. It is in {document}; edit it, then {self._resume}.")
        plans.confirm(Course(self.ws, self.run.session), step) if answer is True else self._replan(answer)

    def _replan(self, more: str) -> None:
        asked = self.ws.masker.clean(more)
        self.ws.record(Request(asked), session=self.run.session)
        owed = (("planner", f"The person now asks: {asked}"),)
        self.note(request=f"{self.run.request}\n{asked}", owed=owed, tries={})

    def _newly_approved(self) -> bool:
        """Its criteria become the task's. A plan that changed needs tests for what is new."""
        ws, plan = self.ws, documents.read(flights.document(self.ws))
        if plan == self.run.approved:
            return False
        task = tasks.named(ws, self.run.task)
        before, now = (documents.items(documents.section(text, "Criteria")) for text in (self.run.approved, plan))
        criteria = [*(each for each in task.criteria if each not in tasks.tidy(ws, before)), *tasks.tidy(ws, now)]
        tasks.save(ws, replace(task, criteria=tuple(dict.fromkeys(criteria)) or (task.title,)), self.run.session)
        ws.record(Request(ws.masker.clean(f"The approved plan:\n{plan}")), session=self.run.session)
        again = (("tester", "The plan has changed."),) * bool(self.run.approved)
        self.note(approved=plan, owed=again)
        return True

    # The way out.

    def _commit(self, subject: Subject, usual: Role, message: str) -> bool:
        ws, session = self.ws, self.run.session
        found = changes.files(screening.engine(ws.repo, ws, ws.env, session), ws.repo, subject.change.files)
        if found := screening.unwaived(ws, found, session):
            role, own = roles.to_fix(found, usual)
            self._owe("scan", role, self._told(own))
            return False
        stopping.let_through(ws, subject, "opened")
        # After an earlier commit, this one holds a part of what passed.
        step = objects.differences(ws.repo, "HEAD", subject.change.tree)
        passed.clear(ws, {path: each for path, each in step.items() if each != subject.change.files.get(path)}, {})
        try:
            shipping.commit(ws, message)
        except GitError as refusal:
            role = usual if usual != "coder" else shipping.role_for(str(refusal), subject.change.files)
            if claims.observe(ws).tree == subject.change.tree:
                self._owe("commit", role, ws.masker.clean(str(refusal))[-4000:])
            return False
        # A hook may have reformatted it, which is new content.
        return claims.observe(ws).tree == subject.change.tree

    def _ship(self, subject: Subject) -> None:
        ws, task, verdict = self.ws, tasks.named(self.ws, self.run.task), self._judge(subject)
        if verdict.state is not State.OPEN:
            self._hand_over(verdict)
        again = self.run.pushed
        if not self._commit(subject, "coder", f"Follow up: {task.title}"[:100] if again else task.title[:100]):
            return
        report = reporting.of_subject(ws, subject, f"{task.id} {task.title}")
        # The timeline quotes the person.
        if failure := self._publish(markdown.render(report._replace(criteria=task.criteria, timeline=()))):
            if self.run.pushed == (head := ws.repo.resolve("HEAD") or "") and self.run.tries.get("ci"):
                raise Halt(f"CI still fails, and nothing was changed for it.\n{failure}\n{self._choices}")
            self.note(pushed=head, tries={"ci": self.run.tries.get("ci", 0)})
            self._owe("ci", shipping.role_for(failure, subject.change.files), failure)
            return
        proposed = "" if self.run.inside else finishing.critique(ws, subject, lambda: self._seconds_left <= 0)
        finishing.finish(ws, subject, verdict, None, closes=False)
        if proposed:
            self.say(proposed.strip())

    def _publish(self, body: str = "") -> str:
        """The logs of the checks that fail."""
        ws, branch = self.ws, branches.current(self.ws.repo)
        if not ws.repo.line("config", "remote.origin.url", check=False):
            return ""
        self.say(f"pushing {branch}")
        pull_requests.push(ws.repo, branch)
        if (place := pull_requests.place(ws.repo)) is None:
            return ""
        if body:
            self.note(link=self._pull_request(place, branch, body))
        self.say(f"watching CI of {self.run.link}")
        checks = shipping.watch(ws, place, self._pause)
        failed = [each for each in checks if each.conclusion not in shipping.FINE]
        self.say(f"CI: {len(failed)} of {counted(len(checks), 'check')} failed" if checks else "CI: no check started")
        return shipping.logs(ws, place, failed)

    def _pull_request(self, place: gh.Hosted, branch: str, body: str) -> str:
        ws, task = self.ws, tasks.named(self.ws, self.run.task)
        for root in (ws.repo.root, ws.repo.main_root):
            body = body.replace(f"{root}/", "")
        if screening.engine(ws.repo, ws, ws.env, self.run.session).post(body):
            body = "secondsig's gate passed. The evidence is left out, since it holds text that must not be published."
        closes = f"\n\nCloses #{task.issue}" if task.issue else ""
        target = worktrees.started(ws)[branch].target
        return pull_requests.open_(ws.repo, place, branch, target, task.title, body + closes, update=True)

    def _learn(self) -> str:
        ws, branch = self.ws, branches.current(self.ws.repo)
        if ws.settings.features.learning:
            if edit := learning.apply(ws, learning.waiting(ws, worktree=ws.worktree)):
                self.say(f"lessons:\n{edit}")
            ours = (learning.GUIDE, learning.log_path(ws))
            shipping.commit(ws, "Record what the review taught", lambda path: path.endswith(ours))
            unpushed = ws.repo.resolve("HEAD") != ws.repo.resolve(f"refs/remotes/origin/{branch}")
            self.note(learning=unpushed or self.run.learning)
            if self.run.learning and (failure := self._publish()):
                raise Halt(f"CI passed on the work, but fails with the lessons.\n{failure}\n{self._choices}")
        ws.ledger.drop(Flight, ws.worktree)
        ready = f"The branch {branch} is ready, in {ws.repo.root}."
        return f"{self.run.task} is done. {f'Its pull request is {self.run.link}' if self.run.link else ready}"
