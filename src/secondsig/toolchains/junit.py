"""Results per test, from JUnit XML."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from secondsig.toolchains.protocol import Case


def read(reports: Iterable[Path]) -> dict[str, Case] | None:
    """None where there is no readable report. Of two cases with one id, the one that failed counts."""
    try:
        roots = [ElementTree.parse(report).getroot() for report in reports]
    except (OSError, ElementTree.ParseError, LookupError, ValueError):  # The last two are for its encoding.
        return None
    cases: dict[str, Case] = {}
    for element in (element for root in roots for element in root.iter("testcase")):
        id_ = "::".join(filter(None, (element.get("classname"), element.get("name"))))
        if id_ not in cases or cases[id_].status != "failed":
            cases[id_] = _case(element)
    return cases if roots else None


def _case(element: ElementTree.Element) -> Case:
    path, line = element.get("file", ""), element.get("line", "")
    for problem in (*element.findall("failure"), *element.findall("error")):
        message = (problem.text or "").strip() or problem.get("message", "")
        return Case(
            "failed",
            path,
            int(line) if line.isdecimal() and len(line) < 10 else 0,
            message,
            "assertion" if problem.tag == "failure" else "error",
        )
    return Case("passed" if element.find("skipped") is None else "skipped", path)
