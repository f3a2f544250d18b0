"""Python: the project's own interpreter, made to import the snapshot and not the working tree."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from secondsig.system.environment import Env, which
from secondsig.system.files import ASSETS

PYTEST = "pytest"
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
NO_TESTS_COLLECTED = 5
_PROBE = "import importlib.util as u, json, sys; print(json.dumps([bool(u.find_spec('pytest')), sys.path]))"


class Interpreter(NamedTuple):
    program: str
    has_pytest: bool
    packages: list[str]
    """The folders that change when a package is installed."""


def is_test(path: str) -> bool:
    return bool(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", path))


def project_environment(roots: Sequence[Path], env: Env) -> Path | None:
    local = (root / name for root in roots for name in (".venv", "venv", "env"))
    active = (Path(env[name]) for name in ("VIRTUAL_ENV",) if env.get(name))
    return next((folder for folder in (*local, *active) if (folder / "pyvenv.cfg").exists()), None)


def find_interpreter(environment: Path | None, env: Env, output_of: Callable[[list[str]], str]) -> Interpreter | None:
    """The project's, or else the first that has pytest."""
    beside_pytest = str(Path(pytest).resolve().with_name("python")) if (pytest := which(PYTEST, env)) else None
    candidates = (which("python3", env), which("python", env), beside_pytest, sys.executable)
    found = []
    for program in [str(environment / "bin" / "python")] if environment else dict.fromkeys(candidates):
        if program and os.path.exists(program) and (answer := output_of([program, "-c", _PROBE])).startswith("["):
            has_pytest, path = json.loads(answer)
            found.append(Interpreter(program, has_pytest, [each for each in path if each.endswith("-packages")]))
            if has_pytest:
                return found[-1]
    return next(iter(found), None)


def test_command(interpreter: Interpreter, report: Path) -> list[str]:
    if interpreter.has_pytest:
        return [interpreter.program, "-m", "pytest", "-q"]
    return [interpreter.program, "-m", "secondsig_unittest", str(report)]


def variables(checkout: Path, roots: Sequence[Path], report: Path, environment: Path | None, env: Env) -> Env:
    """Set for every test command, since `make test` may well run pytest."""
    options = [f"--junitxml={report}", "-o", "junit_family=xunit1", "--maxfail=0", "--continue-on-collection-errors"]
    found = {
        "SECONDSIG_CHECKOUT": str(checkout),
        "SECONDSIG_LIVE_ROOTS": json.dumps([str(root) for root in roots]),
        "PYTHONPATH": os.pathsep.join(filter(None, (str(ASSETS / "python"), env.get("PYTHONPATH")))),
        "PYTEST_ADDOPTS": f"{env.get('PYTEST_ADDOPTS', '')} {shlex.join([*options, '--tb=short', '--color=no'])}",
    }
    if environment:
        found["PATH"] = os.pathsep.join((str(environment / "bin"), env.get("PATH", os.defpath)))
        # `uv run` would otherwise point the project's environment at the scratch checkout.
        found |= {"VIRTUAL_ENV": str(environment), "UV_PROJECT_ENVIRONMENT": str(environment), "UV_NO_SYNC": "1"}
    return found
