"""One round of review: ask, take the rulings, check each new finding, and try to refute those that would block."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.review import Ruling, same_problem
from secondsig.ledger.records import Decision, Remark, Request, Review, Unwatched
from secondsig.review import history, prompts, shown
from secondsig.review.calls import Heard, LostThread, Reviewer, first_that_answers, reviewers_for
from secondsig.review.weighing import Reproduce, Scales
from secondsig.system.process import CancelCheck
from secondsig.workspace import Workspace

SIDE_BY_SIDE = 4
REQUESTS = 4


def collect(
    ws: Workspace,
    change: Change,
    lens: history.Lens,
    session: str,
    results: Sequence[Evidence],
    reproduce: Reproduce,
    cancelled: CancelCheck,
    *,
    deciding: bool,
    insist: bool = False,
) -> None:
    try:
        with shown.checkout(ws, change.tree) as checkout:
            scales = Scales(ws, change, shown.diff(ws, change.files), checkout, reproduce)
            reviewers = reviewers_for(ws, session, checkout, cancelled, insist=insist)
            _Round(scales, lens, session, results, deciding).run(reviewers)
    except CouldNotRun as cause:
        history.record_failure(ws, change, lens, session, str(cause), deciding=deciding)


class _Round:
    def __init__(
        self, scales: Scales, lens: history.Lens, session: str, results: Sequence[Evidence], deciding: bool
    ) -> None:
        ws, change = self.ws, self.change = scales.ws, scales.change
        self.scales, self.whole, self.session, self.deciding = scales, scales.whole, session, deciding
        self.lens, self.heard = lens, ws.ledger.position()
        self.effort = ws.settings.review.effort if deciding else ws.settings.review.mid_task_effort
        observed = ws.standing(id_ for item in results for id_ in item.findings)
        self.to_sign = [
            finding
            for finding in observed
            if finding.weight is Weight.NEEDS_SIGNATURE and deciding and lens.kind == history.KIND
        ]
        self.results = prompts.results(
            results, [each for each in observed if each.weight is not Weight.NEEDS_SIGNATURE]
        )
        self.carried = history.carried(ws, change, lens, session)
        self.open = [finding for finding in self.carried if finding.holds]
        self.dismissed = history.dismissed(ws, change)

    def run(self, reviewers: list[Reviewer]) -> None:
        ws = self.ws
        (reviewer, heard), causes = first_that_answers(reviewers, lambda reviewer: (reviewer, self._ask(reviewer)))
        rulings = self._rulings(heard, [*self.open, *self.to_sign])
        standing = [f for f in self.carried if f.id not in rulings or rulings[f.id].status == "open"]
        withdrawn = [f for f in self.open if f.id in rulings and rulings[f.id].status == "withdrawn"]
        standing += self._second_look(reviewer, self._new_findings(heard, standing, [*withdrawn, *self.dismissed]))
        # Listed in a review, a signature counts as refused.
        standing += [f for f in self.to_sign if f.id in rulings and rulings[f.id].status == "open"]

        label = reviewer.label
        evidence = Evidence(
            self.lens.kind,
            Outcome.FAILED if any(finding.holds for finding in standing) else Outcome.PASSED,
            f"{label}: {ws.masker.clean(heard[0].answer.summary)[:400]}",
            tuple(finding.id for finding in standing),
            notice=f"Reviewed by {label}, because {'; '.join(causes)}." if causes else "",
        )
        policy, thread = history.policy(ws, self.lens), heard[0].thread
        with ws.ledger.transaction():
            for ruling in rulings.values():
                ws.record(Remark("reviewer", ruling.status, ruling.why), ruling.id, self.session)
            review = Review(evidence, self.change.files, self.deciding, self.heard, policy, reviewer.name, thread)
            ws.record(review, self.change.key, self.session)

    def _ask(self, reviewer: Reviewer) -> list[Heard]:
        earlier = history.resumable(self.ws, self.change, self.lens, self.session)
        if earlier and earlier.reviewer == reviewer.name:
            # A file that left the change went back to its base.
            now = {path: old for path, (old, _) in earlier.files.items()}
            now |= {path: new for path, (_, new) in self.change.files.items()}
            then = self.change.old_entries | {path: new for path, (_, new) in earlier.files.items()}
            since = shown.diff(self.ws, {path: (then[path], now[path]) for path in now if then[path] != now[path]})
            if len(pieces := prompts.parts(since)) == 1:
                finished = ["finished"] if self.deciding and not earlier.deciding else []
                material = {"request": self._request(earlier.heard), **self._material(since, pieces[0], rule=True)}
                with suppress(LostThread):
                    return [self._send(reviewer, ["next-round", *finished], material, earlier.thread)]

        pieces = prompts.parts(self.whole)
        request, size = self._request(0), len(pieces[0])
        context = {
            "request": request,
            "guide": prompts.guidance(self.ws, self.change, size),
            "around-the-change": prompts.surroundings(self.ws, self.change, request, size),
        }

        def send(number: int) -> Heard:
            scope = f"This is part {number + 1} of {len(pieces)} of the diff. Others review the rest."
            material = {**context, "scope": scope if len(pieces) > 1 else ""}
            return self._send(
                reviewer, [self.lens.kind], material | self._material(self.whole, pieces[number], rule=number == 0)
            )

        # The first part stays on this thread, where Ctrl-C arrives.
        with ThreadPoolExecutor(SIDE_BY_SIDE - 1) as pool:
            others = [pool.submit(send, number) for number in range(1, len(pieces))]
            try:
                return [send(0), *(future.result() for future in others)]
            finally:
                for future in others:
                    future.cancel()

    def _material(self, diff: shown.Shown, piece: str, *, rule: bool) -> dict[str, str]:
        return {
            "task": self.lens.briefing,
            "results": self.results,
            "changed-but-not-shown": "\n".join(f"{path}: {reason}" for path, reason in diff.left_out.items()),
            "diff": piece or "(no difference to show)",
            "open-findings": prompts.listed(self.ws, self.open) if rule else "",
            "to-sign": prompts.listed(self.ws, self.to_sign, 4500) if rule else "",
            "written-but-ignored-by-git": "\n".join(
                (self.ws.ledger.get(Unwatched, self.ws.worktree, self.session) or Unwatched()).ignored
            ),
            "settled-do-not-raise-again": "\n".join(f"{f.path}: {f.title}" for f in self.dismissed[:5]),
        }

    def _send(self, reviewer: Reviewer, opening: list[str], material: dict[str, str], thread: str = "") -> Heard:
        extra = {
            "task": self.lens.briefing,
            "rulings": material["open-findings"],
            "signatures": material["to-sign"],
            "unfinished": not self.deciding,
        }
        instructions = [*opening, *(name for name, wanted in extra.items() if wanted)]
        purpose = self.lens.kind if self.deciding else "mid-task review"
        return reviewer.ask(purpose, prompts.compose(instructions, material), self.effort, thread)

    def _request(self, after: int) -> str:
        """The newest few prompts: the last one alone is often just "yes"."""
        ledger = self.ws.ledger
        rows = ledger.rows(Request, after=after, limit=REQUESTS, session=self.session)
        decisions = ledger.rows(Decision, limit=10, session=self.session)
        finished = next((row.id for row in decisions if row.value.what in ("opened", "ship")), 0)
        rows = [row for row in rows if row.id > finished] or rows[:1]
        texts = [prompts.shortened(row.value.text, prompts.REQUEST_CHARACTERS >> age) for age, row in enumerate(rows)]
        return "\n---\n".join(reversed(texts))

    def _rulings(self, heard: Sequence[Heard], asked: Sequence[Finding]) -> dict[str, Ruling]:
        """A finding with no ruling stays as it is. No reviewer overrules the person, and only the first part rules."""
        by_id, rulings = {finding.id: finding for finding in asked}, {}
        for ruling in heard[0].answer.rulings:
            if finding := by_id.get(ruling.id):
                out_of_place = "fixed" if finding.weight is Weight.NEEDS_SIGNATURE else "signed"
                overrules = ruling.status in ("withdrawn", "signed") and self.ws.upheld(ruling.id)
                if ruling.status != out_of_place and not overrules:
                    rulings[ruling.id] = Ruling(ruling.id, ruling.status, self.ws.masker.clean(ruling.why)[:2000])
        return rulings

    def _new_findings(
        self, heard: Sequence[Heard], standing: Sequence[Finding], closed: Sequence[Finding]
    ) -> list[Finding]:
        new: list[Finding] = []
        for reported in (reported for each in heard for reported in each.answer.findings):
            finding = self.scales.checked(reported)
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
        cited = dict.fromkeys(finding.path for finding in doubted)
        paths = cited if cited.keys() <= self.whole.patches.keys() else self.whole.patches
        material = {
            "request": self._request(0),
            "diff": prompts.shortened("".join(self.whole.patches[path] for path in paths), prompts.PART_CHARACTERS),
            "findings": prompts.listed(self.ws, doubted),
        }
        try:
            heard = reviewer.ask("second look", prompts.compose(["second-look"], material), self.effort)
        except CouldNotRun:
            return new
        rulings = self._rulings([heard], doubted)
        return [self.scales.after_second_look(f, rulings.get(f.id)) if f in doubted else f for f in new]
