"""One module per language: how its tests are found and run."""

import json
from collections.abc import Callable, Collection

from secondsig.core.settings import Command
from secondsig.toolchains import python


def find_tests(paths: Collection[str], read: Callable[[str], bytes]) -> Command | None:
    """The command that a newcomer to this project would try."""
    has_python_tests = any(map(python.is_test, paths))
    if has_python_tests and any(name in paths for name in python.MANIFESTS):
        return python.PYTEST
    if "go.mod" in paths and any(path.endswith("_test.go") for path in paths):
        return "go test ./..."
    if "Cargo.toml" in paths:
        return "cargo test"
    if "package.json" in paths and _has_test_script(read("package.json")):
        return "npm test"
    if has_python_tests:
        return python.PYTEST
    if "Makefile" in paths and b"\ntest:" in b"\n" + read("Makefile"):
        return "make test"
    return None


def _has_test_script(manifest: bytes) -> bool:
    try:
        return "no test specified" not in json.loads(manifest)["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return False
