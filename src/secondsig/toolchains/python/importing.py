"""Which Python files a file may load. Patterns, not a parser: ten times as quick, and strings count too."""

import posixpath
import re
from collections.abc import Collection, Iterator

from secondsig.repo.tree import Tree
from secondsig.toolchains.protocol import EVERYTHING, Resolver, folders_above

_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
_FROM = re.compile(r"from[ \t]+([\w.]+)[ \t]*import[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n;#])*)")
_IMPORT = re.compile(r"(?:^|[:;>])[ \t]*import[ \t]+((?:\\\r?\n|[^\n;#])*)", re.MULTILINE)
_DOTTED_STRING = re.compile(r"""["']([A-Za-z_]\w*(?:\.\w+)+)[:"']""")
_LOADS = re.compile(
    r"\b(?:import_module|__import__|spec_from_file_location|iter_modules|walk_packages|entry_points|run_path|run_module)\("
)
_STARTS = re.compile(
    r"\b(?:subprocess|pexpect|pytester|testdir|script_runner|os\.system|importorskip|pytest_plugins)\b"
)
STARTS, SURROUNDINGS = "!", "^"


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def imports(path: str, source: str) -> list[str]:
    found = [SURROUNDINGS, *_DOTTED_STRING.findall(source)]
    for base, names in _FROM.findall(source):
        found += [base, *(f"{base}{'' if base.endswith('.') else '.'}{name}" for name in re.findall(r"\w+", names))]
    for names in _IMPORT.findall(source):
        found += re.findall(r"[\w.]+", names)
    found += [EVERYTHING] * bool(_LOADS.search(source)) + [STARTS] * bool(_STARTS.search(source))
    return list(dict.fromkeys(found))


def resolver(paths: Collection[str], tree: Tree) -> Resolver:
    by_name: dict[str, list[str]] = {}
    for path in paths:
        if path.endswith(".py"):
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            # Any folder that is no package may be on the import path.
            for start in range(len(parts)):
                if "/".join([*parts[:start], "__init__.py"]) not in paths or start == 0:
                    by_name.setdefault(".".join(parts[start:]), []).append(path)

    def resolve(path: str, name: str) -> Iterator[str]:
        if name == SURROUNDINGS:
            implicit = ("__init__.py", "conftest.py") if is_test(path) else ("__init__.py",)
            yield from (posixpath.join(folder, each) for folder in folders_above(path) for each in implicit)
        elif name == STARTS:
            # A test that starts a program is probably starting the project.
            yield from [EVERYTHING] * bool(re.search(r"(^|/)(conftest\.py|tests?/)", path) or is_test(path))
        elif name.startswith("."):
            rest = name.lstrip(".")
            folder = path.split("/")[: -(len(name) - len(rest))]
            stem = "/".join([*folder, *filter(None, rest.split("."))])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
        else:
            while name and name not in by_name:
                name = name.rpartition(".")[0]
            yield from by_name.get(name, ())

    return resolve
