"""One import graph over all languages. What a file imports is cached by blob id; deleting the cache costs only time."""

import json
import posixpath
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing
from functools import cached_property
from importlib.metadata import version

from secondsig import toolchains
from secondsig.core.change import object_id
from secondsig.repo.tree import Tree
from secondsig.toolchains.protocol import EVERYTHING, Toolchain, inside

BATCH = 2000


class Graph:
    def __init__(self, tree: Tree, languages: Collection[Toolchain], deleted: Iterable[str] = ()) -> None:
        """A `deleted` file can still be imported, by the files that its deletion broke."""
        self.tree, self._languages = tree, languages
        self._paths = {*tree.files, *deleted}

    @cached_property
    def edges(self) -> dict[str, set[str]]:
        """From each source file to the files that it may load, or to a folder or module that stands for many."""
        edges: dict[str, set[str]] = {}
        for language in self._languages:
            sources = [
                path for path in self._paths if path.endswith(language.EXTENSIONS) and "node_modules/" not in path
            ]
            resolve = language.resolver(self._paths, self.tree)
            for path, names in self._imports(language, [path for path in sources if path in self.tree]).items():
                targets = edges[path] = set()
                for target in (
                    each for name in names for each in ([name] if name == EVERYTHING else resolve(path, name))
                ):
                    if target == EVERYTHING:
                        module = language.module_of(path, self.tree) or ""
                        target = f"{EVERYTHING}{language.NAME} {module}"
                        if target not in edges:
                            edges[target] = {
                                each for each in sources if inside(each, module) and toolchains.side(each) == "code"
                            }
                    if target != path and (target in self._paths or target.endswith("/") or target in edges):
                        targets.add(target)
            for path in sources:
                if toolchains.side(path) == "code":
                    edges.setdefault(f"{posixpath.dirname(path)}/", set()).add(path)
        return edges

    def reaching(self, paths: Iterable[str]) -> set[str]:
        """These files, and all that may load one of them, however indirectly."""
        return self._walk(paths, self._importers)

    def reached_from(self, paths: Iterable[str]) -> set[str]:
        return self._walk(paths, self.edges)

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        importers: dict[str, set[str]] = {}
        for path, targets in self.edges.items():
            for target in targets:
                importers.setdefault(target, set()).add(path)
        return importers

    def _walk(self, paths: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
        seen = set(paths)
        waiting = list(seen)
        while waiting:
            new = edges.get(waiting.pop(), set()) - seen
            seen |= new
            waiting += new
        return seen & self._paths

    def _imports(self, language: Toolchain, paths: list[str]) -> dict[str, list[str]]:
        keys = {path: f"{object_id(self.tree.files[path])} {json.dumps(posixpath.basename(path))}" for path in paths}
        reader = f"{language.NAME} {version('secondsig')}"
        with closing(sqlite3.connect(self.tree.repo.store / "imports.db", timeout=20)) as cache, cache:
            cache.execute("PRAGMA synchronous = OFF")
            cache.execute(
                "CREATE TABLE IF NOT EXISTS imports (reader, key, names, PRIMARY KEY (reader, key)) WITHOUT ROWID"
            )
            known = dict(cache.execute("SELECT key, names FROM imports WHERE reader = ?", (reader,)))
            unread, new = [path for path in paths if keys[path] not in known], {}
            for start in range(0, len(unread), BATCH):
                for path, source in self.tree.texts(unread[start : start + BATCH], keep=False).items():
                    new[keys[path]] = json.dumps(language.imports(path, source))
            cache.executemany("REPLACE INTO imports VALUES (?, ?, ?)", ((reader, *row) for row in new.items()))
        known |= new
        return {path: json.loads(known[keys[path]]) for path in paths}
