"""Runs in the project's interpreter where it has no pytest: unittest, with a JUnit report."""

from __future__ import annotations

import importlib
import os
import re
import sys
import traceback
import unittest
from typing import Any
from xml.etree import ElementTree

NOT_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
report = ElementTree.Element("testsuite")


def note(name: str, file: str, tag: str = "", text: str = "") -> None:
    case = ElementTree.SubElement(report, "testcase", name=NOT_XML.sub("?", name), file=file)
    if tag:
        ElementTree.SubElement(case, tag).text = NOT_XML.sub("?", text)


class Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed: list[tuple[Any, str]] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed.append((test, ""))


def test_files() -> list[str]:
    found = []
    for folder, folders, names in os.walk("."):
        folders[:] = [name for name in sorted(folders) if not name.startswith(".") and name != "node_modules"]
        tests = (name for name in sorted(names) if re.fullmatch(r"(test_.*|.*_test)\.py", name))
        found += [os.path.normpath(os.path.join(folder, name)) for name in tests]
    return found


def load(file: str) -> Any:
    folder, name = os.path.split(os.path.abspath(file[:-3]))
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return importlib.import_module(name)


def main() -> int:
    destination, failed = sys.argv.pop(), False
    for file in test_files():
        try:
            module = load(file)
        except unittest.SkipTest:
            continue
        except Exception:
            if "No module named 'pytest'" in traceback.format_exc():
                sys.exit(f"pytest is not installed for {sys.executable}")
            note(file, file, "error", traceback.format_exc())
            failed = True
            continue
        if any(
            name.startswith("test_") and getattr(value, "__module__", "") == module.__name__
            for name, value in vars(module).items()
        ):
            sys.exit(f"pytest is not installed for {sys.executable}")
        result = Result()
        unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
        surprises = [(test, "unexpected success") for test in result.unexpectedSuccesses]
        groups = {"": result.passed, "failure": result.failures + surprises, "error": result.errors}
        for tag, outcomes in {**groups, "skipped": result.skipped + result.expectedFailures}.items():
            for test, text in outcomes:
                note(test.id(), file, tag, text)
        failed = failed or not result.wasSuccessful()
    ElementTree.ElementTree(report).write(destination)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
