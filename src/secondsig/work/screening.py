"""The scanner's findings, on record so that a person can waive a false alarm."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun
from secondsig.core.finding import Finding
from secondsig.core.settings import ScanSettings
from secondsig.repo.git import Repo
from secondsig.scan.engine import Engine
from secondsig.system.environment import Env
from secondsig.workspace import Workspace


def engine(repo: Repo | None, ws: Workspace | None, env: Env, session: str) -> Engine:
    def is_offensive(text: str) -> bool:
        from secondsig.review.consulting import opinion

        try:
            return ws is not None and opinion(ws, session, "offensive", {"text": text}, fast=True).decision != "pass"
        except CouldNotRun:
            return False

    return Engine(repo, env, ws.settings.scan if ws else ScanSettings(), is_offensive)


def unwaived(ws: Workspace | None, findings: Sequence[Finding], session: str) -> list[Finding]:
    if ws is None:
        return list(findings)
    # In a push, a title also names the commit. The same line is still the same finding.
    plain = (
        replace(
            each,
            title=re.sub(r" in [0-9a-f]{8}$", "", each.title),
            category="security",
            cited=f"{each.line} {each.cited}",
        )
        for each in findings[:50]
    )
    filed = [ws.file_finding(each, session, about=Change("", {})) for each in plain]
    left = [replace(each, id=known.id) for each, known in zip(findings, filed, strict=False) if not ws.closed(known.id)]
    return left or list(findings[50:])
