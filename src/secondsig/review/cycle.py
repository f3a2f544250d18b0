"""One round of review: ask, take the rulings, check each new finding, and try to refute those that would block."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun, SetupError
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Severity, Weight
from secondsig.core.review import Answer, Ruling, same_problem
from secondsig.core.wording import some
from secondsig.ledger.records import Remark, Review
from secondsig.review import history, lessons, prompts, shown
from secondsig.review.calls import Reviewer, reviewers_for
from secondsig.review.panel import Panel, Sitting
from secondsig.review.weighing import Reproduce, Scales
from secondsig.system.process import CancelCheck
from secondsig.workspace import Workspace


def collect(
    ws: Workspace,
    change: Change,
    brief: history.Brief,
    session: str,
    results: Sequence[Evidence],
    reproduce: Reproduce,
    cancelled: CancelCheck,
    *,
    deciding: bool,
    insist: bool = False,
) -> None:
    abandoned = threading.Event()
    with ws.lock("preparing").held():
        pass
    try:
        with shown.checkout(ws, change.tree) as checkout:
            scales = Scales(ws, change, brief, shown.diff(ws, change.files), checkout, reproduce)
            reviewers = reviewers_for(ws, session, checkout, lambda: abandoned.is_set() or cancelled(), insist=insist)
            _Round(scales, Panel(ws, change, scales.whole, brief, session, results, deciding)).run(reviewers, abandoned)
    except CouldNotRun as cause:
        history.record_failure(ws, change, brief, session, str(cause), deciding=deciding)


def prepare(ws: Workspace, change: Change, brief: history.Brief, session: str) -> None:
    """All that a review needs before its first call, for while the tests run."""
    with ws.lock("preparing").held(), suppress(CouldNotRun, SetupError, OSError):
        with shown.checkout(ws, change.tree, ahead=True):
            pass
        Panel(ws, change, shown.diff(ws, change.files), brief, session, [], True).prepare()


class _Round:
    def __init__(self, scales: Scales, panel: Panel) -> None:
        self.ws, self.scales, self.panel, self.session = scales.ws, scales, panel, panel.session

    def run(self, reviewers: list[Reviewer], abandoned: threading.Event) -> None:
        ws, panel, position = self.ws, self.panel, self.ws.ledger.position()
        unread = shown.unreviewed(panel.change.files, panel.whole)
        sittings = panel.convene(reviewers, abandoned)
        answered = [each for each in sittings if each.answers]
        if not answered:
            raise CouldNotRun("; ".join(dict.fromkeys(cause for each in sittings for cause in each.causes)))
        # Only the first part of the first seat was asked to rule.
        rulings = self._rulings(sittings[0].answers[:1], [*panel.open, *panel.to_sign])
        standing = [f for f in panel.carried if f.id not in rulings or rulings[f.id].status == "open"]
        withdrawn = [f for f in panel.open if f.id in rulings and rulings[f.id].status == "withdrawn"]
        new = self._new_findings(answered, standing, [*withdrawn, *panel.dismissed])
        standing += self._second_look(next(each for each in reviewers if each.name == answered[0].reviewer), new)
        # Listed in a review, a signature counts as refused.
        standing += [f for f in panel.to_sign if f.id in rulings and rulings[f.id].status == "open"]
        evidence, complete = self._evidence(sittings, standing, unread), len(answered) == len(sittings)
        review = Review(
            evidence,
            panel.change.files,
            panel.deciding,
            position,
            history.policy(ws, panel.brief),
            answered[0].reviewer,
            answered[0].thread if complete else "",
            by_lens=bool(panel.each),
            partial=not complete,
        )
        with ws.ledger.transaction():
            for ruling in rulings.values():
                ws.record(Remark("reviewer", ruling.status, ruling.why), ruling.id, self.session)
                lessons.note(ws, ruling, self.session)
            ws.record(review, panel.change.key, self.session)

    def _evidence(self, sittings: Sequence[Sitting], standing: Sequence[Finding], unread: Sequence[str]) -> Evidence:
        """A lens that could not run approves nothing, and hides nothing that the others found."""

        def said(each: Sitting) -> str:
            if not each.answers:
                return f"{each.seat.name} lens could not run: {'; '.join(each.causes)}"
            summary = self.ws.masker.clean(each.answers[0].summary)[:400]
            return f"{each.label}{f' ({each.seat.name})' * (len(sittings) > 1)}: {summary}"

        holds, complete = any(each.holds for each in standing), all(each.answers for each in sittings)
        stand_ins = (
            f"Reviewed by {x.label}, because {'; '.join(x.causes)}." for x in sittings if x.answers and x.causes
        )
        return Evidence(
            self.panel.brief.kind,
            Outcome.FAILED if holds else Outcome.PASSED if complete else Outcome.COULD_NOT_RUN,
            " | ".join(map(said, sorted(sittings, key=lambda each: bool(each.answers)))),
            tuple(finding.id for finding in standing),
            notice=" ".join([*dict.fromkeys(stand_ins), *[f"Not reviewed: {some(unread)}."] * bool(unread)]),
        )

    def _rulings(self, answers: Sequence[Answer], asked: Sequence[Finding]) -> dict[str, Ruling]:
        """A finding with no ruling stays as it is. No reviewer overrules the person."""
        by_id, rulings = {finding.id: finding for finding in asked}, {}
        for ruling in (ruling for answer in answers for ruling in answer.rulings):
            if finding := by_id.get(ruling.id):
                out_of_place = "fixed" if finding.weight is Weight.NEEDS_SIGNATURE else "signed"
                overrules = ruling.status in ("withdrawn", "signed") and self.ws.upheld(ruling.id)
                if ruling.status != out_of_place and not overrules:
                    rulings[ruling.id] = Ruling(ruling.id, ruling.status, self.ws.masker.clean(ruling.why)[:2000])
        return rulings

    def _new_findings(
        self, sittings: Sequence[Sitting], standing: Sequence[Finding], closed: Sequence[Finding]
    ) -> list[Finding]:
        pool = [(reported, each) for each in sittings for answer in each.answers for reported in answer.findings]
        if len(sittings) > 1:
            # Where several lenses see one problem, the gravest view of it is kept.
            pool.sort(key=lambda pair: (get_args(Severity).index(pair[0].severity), -pair[0].confidence))
        new: list[Finding] = []
        for reported, sitting in pool:
            finding = self.scales.checked(reported, sitting.reviewer, sitting.seat.name)
            # Advice that comes back as something serious is new, and so is the same fault on another line.
            known = [
                f for f in (*standing, *(f for f in new if f.line == finding.line)) if f.holds or not finding.holds
            ]
            if not any(same_problem(finding, other) for other in (*known, *closed)):
                new.append(self.scales.tried(self.ws.file_finding(finding, self.session), reported.repro))
        return new

    def _second_look(self, reviewer: Reviewer, new: list[Finding]) -> list[Finding]:
        """In a fresh thread, since a reviewer rarely refutes its own words."""
        doubted = [finding for finding in new if finding.holds and finding.id not in self.scales.confirmed]
        if not doubted:
            return new
        cited, patches = dict.fromkeys(finding.path for finding in doubted), self.scales.whole.patches
        paths = cited if cited.keys() <= patches.keys() else patches
        material = {
            "request": self.panel.request(0),
            "task": self.panel.brief.task,
            "diff": prompts.shortened("".join(patches[path] for path in paths), prompts.PART_CHARACTERS),
            "findings": prompts.listed(self.ws, doubted),
        }
        prompt, seat = prompts.compose(["second-look"], material, self.ws.trust.prompts), self.panel.together
        try:
            heard = reviewer.ask("second look", prompt, self.panel.effort(seat), tier=seat.tier)
        except CouldNotRun:
            return new
        rulings = self._rulings([heard.answer], doubted)
        return [self.scales.after_second_look(f, rulings.get(f.id)) if f in doubted else f for f in new]
