"""What `verify` found, as SARIF 2.1.0."""

import os
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from secondsig.core.finding import Finding, Weight
from secondsig.views.summary import Verification

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {Weight.BLOCKS: "error", Weight.NEEDS_SIGNATURE: "warning", Weight.ADVICE: "note"}


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, `[words](address)` is a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _result(finding: Finding) -> dict[str, Any]:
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
        "properties": {"weight": finding.weight},
    }


def log(result: Verification) -> dict[str, Any]:
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in result.findings})]
    causes = [f"{item.kind}: {item.detail}" for item in result.evidence if item.kind in result.unverified]
    invocation = {
        "executionSuccessful": not result.unverified,
        "toolExecutionNotifications": [{"level": "error", "message": _message(cause)} for cause in causes],
    }
    run = {
        "tool": {"driver": {"name": "secondsig", "version": version("secondsig"), "rules": rules}},
        "invocations": [invocation],
        "results": [_result(finding) for finding in result.findings],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}
