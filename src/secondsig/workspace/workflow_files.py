"""Read workflows: the project's own in `.secondsig/workflows`, over those that come with secondsig."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from secondsig.core.errors import SetupError
from secondsig.core.workflow import Workflow
from secondsig.system.files import ASSETS, read_written

FOLDER = Path(".secondsig", "workflows")
BUILT_IN = ASSETS / "workflows"


class _File(msgspec.Struct, forbid_unknown_fields=True):
    step: Workflow


def _read(path: Path) -> Workflow:
    try:
        steps = msgspec.convert(tomllib.loads(read_written(path)), _File).step
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise SetupError(f"{path} is not a valid workflow: {error}") from None
    names = [step.name for step in steps]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SetupError(f"{path} has two steps named {repeated[0]}.")
    return steps


@cache
def built_in(name: str) -> Workflow:
    return _read(BUILT_IN / f"{name}.toml")


def step_names(own: dict[str, Workflow]) -> set[str]:
    workflows = (*own.values(), *(built_in(path.stem) for path in BUILT_IN.glob("*.toml")))
    return {step.name for workflow in workflows for step in workflow}


def own(root: Path, chosen: str) -> dict[str, Workflow]:
    found = {path.stem: _read(path) for path in sorted((root / FOLDER).glob("*.toml"))}
    names = sorted({*found, *(path.stem for path in BUILT_IN.glob("*.toml"))})
    if chosen not in names:
        raise SetupError(
            f"there is no workflow {chosen!r}. Use one of {', '.join(names)}, or write {FOLDER}/{chosen}.toml."
        )
    return found
