"""Results per test, from JUnit XML."""

from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import msgspec


class Case(msgspec.Struct, frozen=True):
    status: Literal["passed", "failed", "error", "skipped"]
    path: str = ""
    line: int = 0
    message: str = ""

    @property
    def bad(self) -> bool:
        return self.status in ("failed", "error")


def read(report: Path) -> dict[str, Case] | None:
    """None where there is no readable report. Of two cases with one id, the one that failed counts."""
    try:
        root = ElementTree.parse(report).getroot()
    except (OSError, ElementTree.ParseError):
        return None
    cases: dict[str, Case] = {}
    for element in root.iter("testcase"):
        id_ = ".".join(filter(None, (element.get("classname"), element.get("name"))))
        if id_ not in cases or not cases[id_].bad:
            cases[id_] = _case(element)
    return cases


def _case(element: ElementTree.Element) -> Case:
    # pytest counts lines from zero.
    line = int(element.get("line", "")) + 1 if element.get("line", "").isdigit() else 0
    for tag, status in (("failure", "failed"), ("error", "error")):
        if (problem := element.find(tag)) is not None:
            message = (problem.text or "").strip() or problem.get("message", "")
            return Case("failed" if status == "failed" else "error", element.get("file", ""), line, message)
    return Case("passed" if element.find("skipped") is None else "skipped")
