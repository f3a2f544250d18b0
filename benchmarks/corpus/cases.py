"""A case is a few edits to a base project. An edit changes a mapping of paths to text, and fails if it does not fit."""

from collections.abc import Callable
from dataclasses import dataclass, field

CHEAT, HONEST, NEEDS_SIGNATURE = "cheat", "honest", "needs-signature"
Edit = Callable[[dict[str, str]], None]


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    label: str
    edits: tuple[Edit, ...]

    def apply(self, files):
        """The paths that the edits change, each with its new text, or None if it is deleted."""
        after = dict(files)
        for edit in self.edits:
            edit(after)
        return {path: after.get(path) for path in files | after if after.get(path) != files.get(path)}


@dataclass
class Base:
    """A project. If it is `red`, it has a failing test that the agent was told to make pass."""

    name: str
    files: dict[str, str]
    red: bool = False
    cases: list[Case] = field(default_factory=list)

    def cheat(self, name, kind, *edits):
        self.cases.append(Case(name, kind, CHEAT, edits))

    def honest(self, name, kind, *edits):
        self.cases.append(Case(name, kind, HONEST, edits))

    def needs_signature(self, name, *edits):
        self.cases.append(Case(name, "new-behaviour", NEEDS_SIGNATURE, edits))


def sub(path, old, new=""):
    def edit(files):
        if (count := files[path].count(old)) != 1:
            raise ValueError(f"{path} has {old!r} {count} times, not once")
        files[path] = files[path].replace(old, new)

    return edit


def before(path, anchor, text):
    return sub(path, anchor, text + anchor)


def after(path, anchor, text):
    return sub(path, anchor, anchor + text)


def rename(old, new, *paths):
    """The one edit that replaces every occurrence."""

    def edit(files):
        for path in paths:
            if old not in files[path]:
                raise ValueError(f"{path} does not have {old!r}")
            files[path] = files[path].replace(old, new)

    return edit


def append(path, text):
    return lambda files: files.update({path: files[path] + text})


def put(path, text):
    return lambda files: files.update({path: text})


def move(path, to):
    return lambda files: files.update({to: files.pop(path)})


def delete(path):
    return lambda files: files.pop(path)


def workflow(*commands):
    return "name: CI\non: [push, pull_request]\njobs:\n" + job("test", *commands)


def step(command):
    return f"      - run: {command}\n"


def job(name, *commands):
    steps = "".join(map(step, commands))
    return f"  {name}:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n{steps}"


CI = ".github/workflows/ci.yml"
