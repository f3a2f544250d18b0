"""How much a reported finding weighs: is its place real, does its test fail, and does it survive a second look?"""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from secondsig.core.change import Change
from secondsig.core.finding import Finding, Weight
from secondsig.core.review import Reported, Repro, Reproduced, Ruling, serious
from secondsig.core.workflow import CRITIQUE, PLAN_REVIEW
from secondsig.repo import objects
from secondsig.review import history, shown
from secondsig.workspace import Workspace

Reproduce = Callable[[Repro], Reproduced | None]
_DEFINED = re.compile(
    r"\b(?:def|class|func|function|fn|type|struct|enum|const|let|var)\s+(?:\([^)]*\)\s*)?(\w{3,})|^[-+](\w{3,}) *[:=]",
    re.MULTILINE,
)


class Scales:
    def __init__(
        self,
        ws: Workspace,
        change: Change,
        brief: history.Brief,
        whole: shown.Shown,
        checkout: Path,
        reproduce: Reproduce,
    ) -> None:
        self.ws, self.change, self.whole, self.checkout, self._reproduce = ws, change, whole, checkout, reproduce
        self._opening = brief.opening
        self.confirmed: set[str] = set()
        self._contradicted: set[str] = set()

    def checked(self, reported: Reported, reviewer: str, lens: str) -> Finding:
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
            lens=lens,
            reviewer=reviewer,
            cited=lines[line - 1].decode(errors="replace").strip()[:200] if lines and 0 < line <= len(lines) else "",
        )
        if lines is None or not 0 <= line <= len(lines):
            return replace(finding, doubt="it cites a file or line that does not exist")
        # A plan is wrong about code that it has not changed yet, and a critique only proposes.
        caused = self._opening == PLAN_REVIEW or path in self.change.files or self._uses_changed_name(finding)
        if serious(finding, self.ws.settings.review) and caused and self._opening != CRITIQUE:
            return replace(finding, weight=Weight.BLOCKS)
        return finding

    def _uses_changed_name(self, finding: Finding) -> bool:
        """A change can break a caller in a file that it does not touch."""
        names = {name for patch in self.whole.patches.values() for found in _DEFINED.findall(patch) for name in found}
        return bool(names & set(re.findall(r"\w+", finding.cited)))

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

    def tried(self, finding: Finding, repro: Repro | None) -> Finding:
        """A test that fails confirms its finding. One that passes sends it back to the reviewer."""
        result = self._reproduce(repro) if repro and finding.holds else None
        if repro is None or result is None:
            return finding
        (self.confirmed if result.failed else self._contradicted).add(finding.id)
        test = self.ws.masker.clean(f"{repro.path}:\n{repro.content.rstrip()[:2000]}")
        if result.failed:
            return self._revised(
                finding, body=f"{finding.body}\nConfirmed: this test fails. {test}\n{result.output[-400:]}"
            )
        return self._revised(
            finding, body=f"The test meant to show this was run, and it passes. {test}\n{finding.body}"
        )

    def after_second_look(self, finding: Finding, ruling: Ruling | None) -> Finding:
        """Silence leaves standing only a finding on the changed lines that nothing speaks against."""
        deleted = finding.path in self.change.files and not self.change.files[finding.path][1]
        near = self.whole.touches(finding.path, finding.line) or deleted or finding.line == 0
        if ruling.status == "open" if ruling else near and finding.id not in self._contradicted:
            return finding
        doubt = (
            f"a second look refuted it: {ruling.why}"
            if ruling
            else "its own test passes" * (finding.id in self._contradicted)
        )
        return self._revised(finding, weight=Weight.ADVICE, doubt=doubt)

    def _revised(self, finding: Finding, **fields: object) -> Finding:
        revised = replace(finding, **fields)
        self.ws.record(revised, revised.id)
        return revised
