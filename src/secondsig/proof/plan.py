"""What a change calls for: its two sides, the four trees, and the tests and tools of each module that it can reach."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec

from secondsig import toolchains
from secondsig.context.graph import Graph
from secondsig.core.change import Change, Entry
from secondsig.core.settings import ModuleSettings, Settings
from secondsig.repo import objects
from secondsig.repo.git import Repo
from secondsig.repo.tree import Tree
from secondsig.toolchains import configured, syntax
from secondsig.toolchains.protocol import Results, Selection, Site, Tool, Toolchain, inside
from secondsig.toolchains.python import doctests as examples
from secondsig.toolchains.rust import doctests

_FOR_PEOPLE = re.compile(
    r"\.(md|rst|adoc|png|jpe?g|gif|svg|ico|pdf)$|(^|/)(LICEN[CS]E|NOTICE|AUTHORS|CODEOWNERS|\.gitignore)[^/]*$|^\.github/"
)
_HELPER = re.compile(r"help|util|support|fixture|setup|golden|assert|common")
_ASSERTS = re.compile(r"node:assert|require\(.assert|\bexpect\(|import pytest|testing\.TB?\b|\n +assert ")
# Such a test file changes what other tests see.
_PATCHES_AT_IMPORT = re.compile(r"^([\w.]+\.\w+ *=[^=]|setattr\(|sys\.modules\[|.*patch.*\.start\(\))", re.MULTILINE)
_TOOL_SETTINGS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|\.?(ruff|clippy)\.toml|\.?mypy\.ini|pyrightconfig\.json|biome\.jsonc?"
    r"|\.?eslint[^/]*|tsconfig[^/]*\.json|\.golangci\.\w+|staticcheck\.conf)$"
)
MOST_LOOKED_UP, MOST_TESTS_READ = 50, 200


class Suite(NamedTuple):
    module: str
    command: str
    run: Callable[[Site, Selection], Results]
    selection: Selection
    whole: Selection
    own: bool
    """Whether the change is in this module, and does not only reach it."""

    @property
    def label(self) -> str:
        return f"{self.command} in {self.module}" if self.module else self.command

    def narrowed(self, files: Iterable[str], only: Iterable[str] = ()) -> Selection:
        kept = self.whole.files & set(files)
        if not kept:
            return msgspec.structs.replace(self.selection, only=frozenset(only))
        return Selection(kept, (self.whole.files | self.whole.others) - kept, frozenset(only))


def options_for(settings: Settings, module: str) -> ModuleSettings:
    """The nearest table under [modules], over what holds for the whole repository."""
    tests, commands = settings.tests, settings.commands
    shared: dict[str, Any] = {
        "setup": commands.setup,
        "teardown": commands.teardown,
        "tags": tests.tags,
        "race": tests.race,
        "lock": tests.lock,
    }
    root = ModuleSettings(**msgspec.structs.asdict(commands) | shared, report=tests.report)
    folder = max((each for each in settings.module_tables if inside(module, each)), key=len, default=None)
    if folder is None:
        return root
    own = settings.module_tables[folder]
    return msgspec.structs.replace(own, **{name: value for name, value in shared.items() if not getattr(own, name)})


class Plan:
    def __init__(self, repo: Repo, settings: Settings, change: Change, *, whole: bool = False) -> None:
        self.repo, self.settings, self.change, self.whole = repo, settings, change, whole or not change.files
        self.new = Tree(repo, change.tree)
        self.old = self._with(change.old_entries)
        self._modules: dict[tuple[str, str], str | None] = {}

    def _with(self, entries: dict[str, Entry]) -> Tree:
        return Tree(self.repo, objects.graft(self.repo, self.change.tree, entries)) if entries else self.new

    @cached_property
    def sources(self) -> dict[str, tuple[str, str]]:
        old, new = self.old.texts(self.change.files), self.new.texts(self.change.files)
        return {path: (old[path], new[path]) for path in self.change.files}

    @cached_property
    def test_side(self) -> set[str]:
        commands = ((folder, options.test) for folder, options in self._configured.items() if options.test)
        recipes = {
            posixpath.join(folder, name) for folder, command in commands for name in configured.own_files(command)
        }
        return {
            path
            for path, texts in self.sources.items()
            if path in recipes
            or toolchains.side(path, *texts) == "test"
            or self._takes_over_tests(path)
            or self._serves_only_tests(path)
        }

    def _serves_only_tests(self, path: str) -> bool:
        """Expected output or a helper under any name: in the old tree, tests alone mention it."""
        name = posixpath.basename(path)
        if toolchains.for_source(path):
            name = name.partition(".")[0] if _HELPER.search(name) and _ASSERTS.search(self.sources[path][0]) else ""
        if not name or path not in self.old or len(self.change.files) > MOST_LOOKED_UP:
            return False
        users = [each for each in self.old.mentioning([name]) if each != path and toolchains.for_source(each)]
        return bool(users) and all(toolchains.side(each) == "test" for each in users)

    def _takes_over_tests(self, path: str) -> bool:
        """A new manifest above old tests decides from now on how they run."""
        folder = posixpath.dirname(path)
        return (
            path not in self.old
            and not toolchains.for_source(path)
            and any(
                language.module_of(test, self.old) not in (folder, None)
                for language, modules in self._sources_of.items()
                for test in modules.get(folder, ())
                if test in self.old and language.is_test(test)
            )
        )

    @cached_property
    def mixed(self) -> dict[str, tuple[str, str]]:
        """Code files whose inline tests changed: with the old tests on the new code, and the new tests on the old."""
        found = {}
        for path, (old, new) in self.sources.items():
            if path not in self.test_side and (
                _inline(path, old) != _inline(path, new)
                or doctests.differ(path, old, new)
                or examples.crossed(path, new, old) != new
            ):
                found[path] = _recombined(path, new, old), _recombined(path, old, new)
        return found

    @cached_property
    def old_tests(self) -> Tree:
        """The old tests on the new code."""
        return self._crossed(self.test_side, 0)

    @cached_property
    def old_code(self) -> Tree:
        """The new tests on the old code."""
        return self._crossed(self.change.files.keys() - self.test_side, 1)

    def _crossed(self, reverted: set[str], which: int) -> Tree:
        entries = {path: self.change.files[path][0] for path in reverted}
        for path, texts in self.mixed.items():
            # Where the file with the code is absent, its tests have nowhere to stand.
            if self.change.files[path][1 - which]:
                entries[path] = objects.write_blob(self.repo, texts[which].encode())
        return self._with(entries)

    def with_old_inline_tests(self, path: str, source: str) -> str:
        return _recombined(path, source, self.sources[path][0]) if path in self.mixed else source

    def _module_of(self, language: Toolchain, path: str) -> str | None:
        # All the sources of a folder share a module. A manifest among them may not.
        key = (
            language.NAME,
            f"{posixpath.dirname(path)}/" if path.endswith(language.EXTENSIONS) and path in self.new else path,
        )
        if key not in self._modules:
            self._modules[key] = language.module_of(path, self.new if path in self.new else self.old)
        return self._modules[key]

    @cached_property
    def _sources_of(self) -> dict[Toolchain, dict[str, list[str]]]:
        """Each language's source files, by module."""
        found: dict[Toolchain, dict[str, list[str]]] = {}
        for path in self.new.files.keys() | self.change.files.keys():
            language = None if toolchains.is_foreign(path) else toolchains.for_source(path)
            if language and (module := self._module_of(language, path)) is not None:
                found.setdefault(language, {}).setdefault(module, []).append(path)
        return found

    def _owners(self, path: str) -> list[tuple[Toolchain, str]]:
        """A source file is its language's. Any other belongs to the nearest manifest, of whichever language."""
        language = toolchains.for_source(path)
        if language and (module := self._module_of(language, path)) is not None:
            return [(language, module)]
        found = [(each, folder) for each in self._sources_of if (folder := self._module_of(each, path)) is not None]
        depth = max((len(folder) for _, folder in found), default=0)
        return [(each, folder) for each, folder in found if len(folder) == depth]

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.new, self._sources_of, self.change.files)

    @cached_property
    def reached(self) -> set[str]:
        """The source files that the change can affect. In doubt, more."""
        seeds, named = set[str](), set[str]()
        for path in self.change.files:
            language, owners = toolchains.for_source(path), self._owners(path)
            if (
                language
                and owners
                and owners[0][0] is language
                and not toolchains.is_foreign(path)
                and self._tested(language, path)
            ):
                patches = path in self.test_side and _PATCHES_AT_IMPORT.search(self.sources[path][1])
                seeds.update({path, *(self.graph.edges.get(path, ()) if patches else ())})
                continue
            named.add(posixpath.basename(path))
            if not _FOR_PEOPLE.search(path) or path in self.test_side:
                # A manifest or lock file at a workspace's root, or in no module, concerns the modules below it.
                folder = posixpath.dirname(path)
                for each, modules in self._sources_of.items():
                    below = not language and (not owners or (each, folder) in owners)
                    chosen = (m for m in modules if (each, m) in owners or (below and inside(m, folder)))
                    seeds.update(source for module in chosen for source in modules[module])
        return self.graph.reaching({*seeds, *self.new.mentioning(named)})

    def _tested(self, language: Toolchain, path: str) -> bool:
        """Code that no test imports may be loaded in a way that reading does not show."""
        return language.is_test(path) or any(map(language.is_test, self.graph.reaching([path])))

    @cached_property
    def _configured(self) -> dict[str, ModuleSettings]:
        return {folder: options_for(self.settings, folder) for folder in ("", *self.settings.module_tables)}

    def _changes_in(self, folder: str) -> bool:
        return self.whole or any(inside(path, folder) for path in self.change.files)

    @cached_property
    def all_suites(self) -> list[Suite]:
        """Also those that the change does not reach, with nothing selected."""
        commands = {folder: options.test for folder, options in self._configured.items() if options.test}
        suites = []
        for language, modules in self._sources_of.items() if "" not in commands else ():
            tests = {module: frozenset(filter(language.is_test, paths)) for module, paths in modules.items()}
            for module in sorted(modules):
                command = language.test_command(module, self.new) or language.test_command(module, self.old)
                if command and not any(inside(module, folder) for folder in commands):
                    suites.append(self._suite(language, module, command, tests, commands))
        if (
            not suites
            and not commands
            and re.search(r"^test *:", self.new.text("Makefile") + self.old.text("Makefile"), re.MULTILINE)
        ):
            commands[""] = "make test"
        for folder, given in commands.items():
            own = self._changes_in(folder)
            wanted = own or any(inside(path, folder) for path in self.reached)
            everything = Selection(frozenset([folder]))
            run = partial(configured.run_tests, given)
            suites.append(
                Suite(
                    folder,
                    configured.spelled(given),
                    run,
                    everything if wanted else Selection(frozenset()),
                    everything,
                    own,
                )
            )
        return suites

    def _suite(
        self, language: Toolchain, module: str, command: str, tests: dict[str, frozenset[str]], taken: Iterable[str]
    ) -> Suite:
        elsewhere = {
            path for other, paths in tests.items() if other != module and inside(other, module) for path in paths
        }
        elsewhere |= {path for path in tests[module] for folder in taken if inside(path, folder)}
        # A module whose tests go by other names is known by its sources.
        units = (tests[module] - elsewhere) or frozenset(self._sources_of[language][module])
        chosen = units if self.whole else units & self.reached
        own = self.whole or any((language, module) in self._owners(path) for path in self.change.files)
        selection = Selection(chosen, frozenset(elsewhere | (tests[module] - chosen)))
        return Suite(module, command, language.run_tests, selection, Selection(units, frozenset(elsewhere)), own)

    @property
    def suites(self) -> list[Suite]:
        return [suite for suite in self.all_suites if suite.selection.files]

    @cached_property
    def old_settings(self) -> Tree:
        """The new code under the old settings of its linters and type checkers."""
        return self._with({path: old for path, old in self.change.old_entries.items() if _TOOL_SETTINGS.search(path)})

    @cached_property
    def tools(self) -> list[tuple[str, Tool]]:
        return self.tools_in(self.new)

    def tools_in(self, tree: Tree) -> list[tuple[str, Tool]]:
        if not self.settings.features.tools:
            return []
        found = [
            (folder, tool)
            for folder, options in self._configured.items()
            if self._changes_in(folder)
            for tool in configured.tools(options)
        ]
        changed: dict[tuple[Toolchain, str], list[str]] = {}
        for path in self.change.files or self.new.files:
            for owner in () if toolchains.is_foreign(path) or _FOR_PEOPLE.search(path) else self._owners(path):
                changed.setdefault(owner, []).append(path)
        for (language, module), paths in changed.items():
            if not any(options.lint and inside(module, folder) for folder, options in self._configured.items()):
                found += [(module, tool) for tool in language.tools(module, tree, paths)]
        return found


def _inline(path: str, source: str) -> list[str]:
    return [source[start:end] for start, end in syntax.inline_tests(path, source)]


def _recombined(path: str, code: str, tests: str) -> str:
    """One version of a file with the other's inline tests: in the same places if there are as many, else at the end."""
    code = examples.crossed(path, doctests.crossed(path, code, tests), tests)
    places, wanted = syntax.inline_tests(path, code), _inline(path, tests)
    fits = len(places) == len(wanted)
    for number, (start, end) in reversed(list(enumerate(places))):
        code = code[:start] + (wanted[number] if fits else "") + code[end:]
    return code if fits else "\n".join([code, *wanted, ""])
