"""ruff, mypy and pyright, each only where the project has settings for it."""

import json
import posixpath
import re
from collections.abc import Sequence
from functools import partial

from secondsig.repo.tree import Tree
from secondsig.toolchains import diagnostics
from secondsig.toolchains.protocol import Diagnostic, Selection, Site, Tool, folders_above, present
from secondsig.toolchains.python import environment, running


def tools(module: str, tree: Tree, changed: Sequence[str]) -> list[Tool]:
    sources = [path for path in changed if path.endswith((".py", ".pyi"))]
    folders = list(folders_above(posixpath.join(module, "x")))
    shared = tree.texts(posixpath.join(folder, name) for folder in folders for name in ("pyproject.toml", "setup.cfg"))
    settings = "\n".join(shared.values())

    def uses(tool: str, *files: str) -> bool:
        own_file = any(posixpath.join(folder, name) in tree for folder in folders for name in files)
        return own_file or bool(re.search(rf"^\[+(tool\.)?{tool}\b", settings, re.MULTILINE))

    found = {
        "ruff": uses("ruff", "ruff.toml", ".ruff.toml") and _ruff,
        "mypy": uses("mypy", "mypy.ini", ".mypy.ini") and _mypy,
        "pyright": uses("pyright", "pyrightconfig.json") and _pyright,
    }
    return [Tool(name, partial(run, sources)) for name, run in found.items() if run and sources]


def _ruff(sources: Sequence[str], site: Site) -> list[Diagnostic]:
    if not (files := present(site, sources)):
        return []
    argv = ["ruff", "check", "--no-fix", "--no-cache", "--force-exclude", "--output-format=sarif", *files]
    done = site.run(argv, running.variables(site, Selection(frozenset())))
    return diagnostics.explained(diagnostics.from_sarif(site, done.stdout), done)


def _mypy(sources: Sequence[str], site: Site) -> list[Diagnostic]:
    """What the project's settings name, so that a broken caller is found too. Otherwise the changed code."""
    names = ("pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini")
    settings = "\n".join(site.tree.texts(posixpath.join(site.module, name) for name in names).values())
    scoped = re.search(
        r"^\[(tool\.)?mypy\](?:(?!^\[).)*?^(files|packages|modules) *=", settings, re.MULTILINE | re.DOTALL
    )
    files = (
        []
        if scoped
        else present(site, [path for path in sources if not re.search(r"(^|/)(tests?/|test_|conftest)", path)])
    )
    if not scoped and not files:
        return []
    argv = ["mypy", f"--cache-dir={site.cache / 'mypy' / site.module}", "--no-pretty", "--no-color-output", *files]
    done = site.run(argv, running.variables(site, Selection(frozenset())))
    errors = [each for each in diagnostics.from_lines(site, done.stdout) if each.message.startswith("error: ")]
    return diagnostics.explained([Diagnostic(each.path, each.line, "", each.message[7:]) for each in errors], done)


def _pyright(sources: Sequence[str], site: Site) -> list[Diagnostic]:
    argv = ["pyright", "--outputjson", "--pythonpath", environment.interpreter(site).program]
    done = site.run(argv, running.variables(site, Selection(frozenset())))
    report = json.loads(done.stdout[done.stdout.index("{") :]) if '"generalDiagnostics"' in done.stdout else None
    found = report and [
        Diagnostic(
            site.relative(each["file"]),
            each.get("range", {}).get("start", {}).get("line", -1) + 1,
            each.get("rule", ""),
            each["message"],
            advice=each["severity"] != "error",
        )
        for each in report["generalDiagnostics"]
    ]
    return diagnostics.explained(found, done)
