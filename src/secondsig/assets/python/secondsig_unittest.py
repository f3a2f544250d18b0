"""Runs in the project's interpreter where it has no pytest: unittest, with a report of each test."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import re
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from secondsig_report import ORDER_FILE, Report


class Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed: list[tuple[Any, str]] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed.append((test, ""))


def test_files() -> Iterator[str]:
    for folder, folders, names in os.walk(os.getcwd()):
        folders[:] = [name for name in sorted(folders) if not name.startswith(".") and name != "node_modules"]
        yield from (
            os.path.join(folder, name) for name in sorted(names) if re.fullmatch(r"(test_.*|.*_test|tests?)\.py", name)
        )


def load(file: str) -> Any:
    folder, name = os.path.split(file[:-3])
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return importlib.import_module(name)


def needs_pytest(module: Any) -> bool:
    own = {name: value for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__}
    return any(name.startswith("test_") and inspect.isfunction(value) for name, value in own.items())


def run(file: str, report: Report) -> None:
    path = report.relative(file)
    try:
        module = load(file)
    except unittest.SkipTest:
        return report.note(path, "skipped")
    except Exception:
        if "No module named 'pytest'" not in traceback.format_exc():
            return report.note(path, "failed", 0, traceback.format_exc())
        module = None
    if module is None or needs_pytest(module):
        sys.exit(f"pytest is not installed for {sys.executable}")
    result = Result()
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
    surprises = [(test, "unexpected success") for test in result.unexpectedSuccesses]
    groups: list[tuple[str, bool, list[Any]]] = [
        ("failed", True, result.failures + surprises),
        ("failed", False, result.errors),
        ("skipped", False, result.skipped + result.expectedFailures),
        ("passed", False, result.passed),
    ]
    for status, asserted, outcomes in groups:
        for test, text in outcomes:
            name = getattr(test, "test_case", test).id().replace(f"{module.__name__}.", "").replace(".", "::")
            report.note(f"{path}::{name}", status, 0, text, asserted)
    return None


@contextlib.contextmanager
def django_if_any() -> Iterator[None]:
    if not os.path.exists("manage.py"):
        yield
        return
    with open("manage.py", encoding="utf-8") as file:
        named = re.search(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)""", file.read())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", named[1] if named else "settings")
    importlib.import_module("django").setup()
    settings = importlib.import_module("django.conf").settings
    runner = importlib.import_module("django.test.utils").get_runner(settings)(verbosity=0, interactive=False)
    runner.setup_test_environment()
    databases = runner.setup_databases()
    try:
        yield
    finally:
        runner.teardown_databases(databases)


def main() -> None:
    report = Report(ORDER_FILE)
    report.write(None)
    with django_if_any():
        for file in test_files():
            if report.relative(file) not in report.skip:
                run(file, report)
    report.finish()
    sys.exit(any(case[0] == "failed" for case in report.cases.values()))


if __name__ == "__main__":
    main()
