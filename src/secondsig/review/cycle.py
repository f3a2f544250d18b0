"""One round of review: ask, take the rulings, check each new finding, and try to refute those that would block."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun
from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.review import Reported, Ruling, same_problem, serious
from secondsig.ledger.records import Decision, Remark, Request, Review, Session
from secondsig.repo import objects
from secondsig.review import history, prompts, shown
from secondsig.review.calls import Heard, LostThread, Reviewer, first_that_answers
from secondsig.system.process import CancelCheck
from secondsig.workspace import Workspace

SIDE_BY_SIDE = 4
REQUESTS = 4


def collect(
    ws: Workspace,
    change: Change,
    session: str,
    results: Sequence[Evidence],
    cancelled: CancelCheck,
    *,
    deciding: bool,
    insist: bool = False,
) -> None:
    try:
        with shown.checkout(ws, change.tree) as checkout:
            reviewers = [Reviewer(ws, name, checkout, session, cancelled, insist=insist) for name in ws.trust.reviewers]
            _Round(ws, change, session, results, checkout, deciding).run(reviewers)
    except CouldNotRun as cause:
        history.record_failure(ws, change, session, str(cause), deciding=deciding)


class _Round:
    def __init__(
        self, ws: Workspace, change: Change, session: str, results: Sequence[Evidence], checkout: Path, deciding: bool
    ) -> None:
        self.ws, self.change, self.session, self.checkout, self.deciding = ws, change, session, checkout, deciding
        self.results = "\n".join(f"{item.kind} {item.outcome}: {item.detail}" for item in results)
        self.heard = ws.ledger.position()
        self.effort = ws.settings.review.effort if deciding else ws.settings.review.mid_task_effort
        self.carried = history.carried(ws, change, session)
        self.open = [finding for finding in self.carried if finding.holds]
        self.dismissed = history.dismissed(ws, change)
        self.whole = shown.diff(ws, change.files)

    def run(self, reviewers: list[Reviewer]) -> None:
        ws = self.ws
        (reviewer, heard), causes = first_that_answers(reviewers, lambda reviewer: (reviewer, self._ask(reviewer)))
        rulings = self._rulings(heard, self.open)
        standing = [f for f in self.carried if f.id not in rulings or rulings[f.id].status == "open"]
        withdrawn = [f for f in self.open if f.id in rulings and rulings[f.id].status == "withdrawn"]
        new: list[Finding] = []
        for reported in (reported for each in heard for reported in each.answer.findings):
            finding = self._checked(reported)
            # Advice that comes back as something serious is new.
            known = [f for f in (*standing, *new) if f.holds or f.doubt or not finding.holds]
            if not any(same_problem(finding, other) for other in (*known, *withdrawn, *self.dismissed)):
                new.append(ws.file_finding(finding, self.session))
        standing += self._second_look(reviewer, new)

        label = reviewer.name + (" (same vendor as the author)" if self._author() == reviewer.name else "")
        evidence = Evidence(
            history.KIND,
            Outcome.FAILED if any(finding.holds for finding in standing) else Outcome.PASSED,
            f"{label}: {ws.masker.clean(heard[0].answer.summary)[:400]}",
            tuple(finding.id for finding in standing),
            notice=f"Reviewed by {label}, because {'; '.join(causes)}." if causes else "",
        )
        policy, thread = history.policy(ws), heard[0].thread
        with ws.ledger.transaction():
            for ruling in rulings.values():
                ws.record(Remark("reviewer", ruling.status, ruling.why), ruling.id, self.session)
            review = Review(evidence, self.change.files, self.deciding, self.heard, policy, reviewer.name, thread)
            ws.record(review, self.change.key, self.session)

    def _author(self) -> str:
        session = self.ws.ledger.get(Session, "", self.session)
        return session.host if session else ""

    def _ask(self, reviewer: Reviewer) -> list[Heard]:
        earlier = history.resumable(self.ws, self.change, self.session)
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
        context = {"request": self._request(0), "guide": prompts.guidance(self.ws, self.change, len(pieces[0]))}

        def send(number: int) -> Heard:
            scope = f"This is part {number + 1} of {len(pieces)} of the diff. Others review the rest."
            material = {**context, "scope": scope if len(pieces) > 1 else ""}
            return self._send(
                reviewer, ["review"], material | self._material(self.whole, pieces[number], rule=number == 0)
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
            "results": self.results,
            "changed-but-not-shown": "\n".join(f"{path}: {reason}" for path, reason in diff.left_out.items()),
            "diff": piece or "(no difference to show)",
            "open-findings": prompts.listed(self.ws, self.open) if rule else "",
            "settled-do-not-raise-again": "\n".join(f"{f.path}: {f.title}" for f in self.dismissed[:5]),
        }

    def _send(self, reviewer: Reviewer, opening: list[str], material: dict[str, str], thread: str = "") -> Heard:
        instructions = [*opening, *["rulings"] * bool(material["open-findings"]), *["unfinished"] * (not self.deciding)]
        purpose = "review" if self.deciding else "mid-task review"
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
        """A finding with no ruling stays open. No reviewer overrules the person, and only the first part rules."""
        ids, rulings = {finding.id for finding in asked}, {}
        for ruling in heard[0].answer.rulings:
            if ruling.id not in ids or ruling.status == "signed":
                continue
            if ruling.status != "withdrawn" or not self.ws.upheld(ruling.id):
                rulings[ruling.id] = Ruling(ruling.id, ruling.status, self.ws.masker.clean(ruling.why)[:2000])
        return rulings

    def _checked(self, reported: Reported) -> Finding:
        path, lines = self._cited_file(reported.path)
        clean, line = self.ws.masker.clean, reported.line
        finding = Finding(
            rule=history.KIND,
            weight=Weight.ADVICE,
            path=clean(path),
            line=line,
            title=" ".join(clean(reported.title).split())[:200],
            body=clean(reported.body)[:4000],
            severity=reported.severity,
            confidence=reported.confidence,
            category=reported.category,
            cited=lines[line - 1].decode(errors="replace").strip()[:200] if lines and 0 < line <= len(lines) else "",
        )
        if lines is None or not 0 <= line <= len(lines):
            return msgspec.structs.replace(finding, doubt="it cites a file or line that does not exist")
        if path in self.change.files and serious(finding, self.ws.settings.review):
            return msgspec.structs.replace(finding, weight=Weight.BLOCKS)
        return finding

    def _cited_file(self, cited: str) -> tuple[str, list[bytes] | None]:
        cited = cited.strip().removeprefix(f"{self.checkout}/").removeprefix("./")
        for path in (cited, cited.removeprefix("b/").removeprefix("a/")):
            file = self.checkout / path
            if "\0" not in path and len(path) < 250 and file.resolve().is_relative_to(self.checkout) and file.is_file():
                return path, file.read_bytes().splitlines()
            if path in self.change.files:
                old = self.change.files[path][0]
                content = b"" if path in self.whole.left_out else objects.read_blobs(self.ws.repo, [old]).get(old, b"")
                return path, shown.visible(self.ws, path, content).splitlines() or [b""]
        return cited, None

    def _second_look(self, reviewer: Reviewer, new: list[Finding]) -> list[Finding]:
        """In a fresh thread, since a reviewer rarely refutes its own words."""
        doubted = [finding for finding in new if finding.holds]
        if not doubted:
            return new
        patches = "".join(self.whole.patches.get(path, "") for path in dict.fromkeys(f.path for f in doubted))
        material = {
            "request": self._request(0),
            "diff": prompts.shortened(patches, prompts.PART_CHARACTERS),
            "findings": prompts.listed(self.ws, doubted),
        }
        try:
            heard = reviewer.ask("second look", prompts.compose(["second-look"], material), self.effort)
        except CouldNotRun:
            return new
        rulings = self._rulings([heard], doubted)
        return [self._weighed(finding, rulings.get(finding.id)) if finding.holds else finding for finding in new]

    def _weighed(self, finding: Finding, ruling: Ruling | None) -> Finding:
        near_the_change = self.whole.touches(finding.path, finding.line) or not self.change.files[finding.path][1]
        if ruling.status == "open" if ruling else near_the_change or finding.line == 0:
            return finding
        doubt = f"a second look refuted it: {ruling.why}" if ruling else ""
        advice = msgspec.structs.replace(finding, weight=Weight.ADVICE, doubt=doubt)
        self.ws.record(advice, advice.id, self.session)
        return advice
