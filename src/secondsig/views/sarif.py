"""A report as SARIF 2.1.0."""

import os
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from secondsig.core.finding import Weight
from secondsig.views.report_data import EXCUSED, Case, Report
from secondsig.views.summary import Verification, as_report

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {Weight.BLOCKS: "error", Weight.NEEDS_SIGNATURE: "warning", Weight.ADVICE: "note"}


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, `[words](address)` is a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _result(case: Case) -> dict[str, Any]:
    finding = case.finding
    excuses = [{"kind": "external", "justification": turn.text} for turn in case.turns if turn.status in EXCUSED]
    # GitHub refuses a result with no location.
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(finding.path or ".")), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": max(finding.line, 1)},
    }
    return {
        "ruleId": finding.rule,
        "level": LEVELS[finding.weight],
        "message": _message(f"{finding.title}\n\n{finding.body}".strip()),
        "locations": [{"physicalLocation": place}],
        "properties": {"id": finding.id, "weight": finding.weight},
        **({"suppressions": excuses[-1:]} if excuses else {}),
    }


def log(result: Report | Verification) -> dict[str, Any]:
    """What stands, and as suppressed results what was signed or waived."""
    report = result if isinstance(result, Report) else as_report(result)
    cases = [case for case in report.cases if case.stands or case.fate in EXCUSED]
    rules = [{"id": rule} for rule in sorted({case.finding.rule for case in cases})]
    details = {item.kind: item.detail for item in report.evidence}
    causes = [f"{kind}: {details.get(kind, 'missing')}" for kind in report.unverified]
    invocation = {
        "executionSuccessful": not causes,
        "toolExecutionNotifications": [{"level": "error", "message": _message(cause)} for cause in causes],
    }
    run = {
        "tool": {"driver": {"name": "secondsig", "version": version("secondsig"), "rules": rules}},
        "invocations": [invocation],
        "results": [_result(case) for case in cases],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}
