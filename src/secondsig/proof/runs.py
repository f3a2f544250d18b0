"""Runs of tests and tools, cached by the tree, the command and the environment."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from itertools import product
from typing import get_args

import msgspec

from secondsig.core.change import digest
from secondsig.core.errors import CouldNotRun
from secondsig.ledger.records import Age, Call, Cell
from secondsig.proof.bench import Bench, ServiceDown, Site
from secondsig.proof.plan import Plan, Suite
from secondsig.proof.recorded import fingerprint
from secondsig.repo.tree import Tree
from secondsig.toolchains.protocol import Case, Diagnostic, NotBuilt, NotInstalled, Results, Selection, TimedOut, Tool

KEPT_CHARACTERS, KEPT_MESSAGES = 1500, 200
UNREACHABLE = re.compile(
    r"connection refused|ECONNREFUSED|could not connect to|can't connect to|is the server running|no such host"
    r"|name or service not known|failure in name resolution|\bENOTFOUND\b|EAI_AGAIN|connect to the docker daemon",
    re.IGNORECASE,
)


class Run(msgspec.Struct, frozen=True):
    watched: tuple[str, ...]
    fingerprint: str
    seconds: float
    results: Results = Results()
    diagnostics: tuple[Diagnostic, ...] = ()


def failing(results: Results) -> dict[str, Case]:
    return {id_: case for id_, case in results.cases.items() if case.status == "failed"}


def passing(results: Results) -> set[str]:
    return {id_ for id_, case in results.cases.items() if case.status == "passed"}


def unreachable(results: Results) -> set[str]:
    return {id_ for id_, case in failing(results).items() if case.cause == "unreachable"}


class Runs:
    def __init__(self, bench: Bench, session: str, *, fresh: bool = False) -> None:
        self.bench, self.ws, self._session, self._fresh = bench, bench.ws, session, fresh
        self.watched: set[str] = set()
        self.seconds: dict[str, float] = {}
        """How long each suite's first run took."""
        self.seen: dict[tuple[str, str], Results] = {}
        """By suite and tree, leaving out runs that were only repeated."""
        self._made: dict[str, Run] = {}

    def tests(
        self,
        suite: Suite,
        tree: Tree,
        selection: Selection,
        *,
        attempt: int = 0,
        timeout: float | None = None,
        in_place: bool = False,
    ) -> Results:
        """A later `attempt` runs the same again. Raises ServiceDown where no tree could run."""
        wanted = [sorted(part) for part in (selection.files, selection.others, selection.only)]
        key = digest(tree.id, suite.label, wanted, attempt, in_place)
        if (run := self._known(key)) is None:
            site = self.bench.site(tree, suite.module, in_place=in_place)
            site.timeout = min(timeout or site.timeout, site.timeout)
            results = self._tidied(site, self.attempt(suite, site, selection))
            self.ws.record(Call("tests", suite.label, site.seconds, site.exit, results.problem), "", self._session)
            run = self._keep(key, site, results, (), lasting=not (results.problem or in_place or unreachable(results)))
        self.seconds.setdefault(suite.label, run.seconds)
        if attempt <= 0:
            self.seen[suite.label, tree.id] = run.results
        return run.results

    def cells(self, plan: Plan) -> Iterator[Cell]:
        """Those of the four runs that were made."""
        trees = (plan.old, plan.old_tests, plan.old_code, plan.new) if self.seen else ()
        for (tests, code), tree in zip(product(get_args(Age), repeat=2), trees, strict=False):
            for suite in plan.suites:
                if results := self.seen.get((suite.label, tree.id)):
                    failed = list(failing(results))
                    named = tuple(map(self.ws.masker.clean, failed[:5]))
                    yield Cell(suite.label, tests, code, len(passing(results)), len(failed), named, results.problem)

    @staticmethod
    def attempt(suite: Suite, site: Site, selection: Selection) -> Results:
        started = time.monotonic()
        try:
            return suite.run(site, selection)
        except NotInstalled as program:
            return Results({}, f"{program} is not installed", lacked="program")
        except ServiceDown:
            raise
        except CouldNotRun as cause:
            site.seconds = time.monotonic() - started
            late, stale = isinstance(cause, TimedOut), isinstance(cause, NotBuilt)
            return Results({}, str(cause), lacked="time" if late else "build" if stale else "")

    def tool(self, tool: Tool, module: str, tree: Tree, changed: Iterable[str]) -> tuple[Diagnostic, ...]:
        key = digest(tree.id, module, tool.name, sorted(changed))
        if (run := self._known(key)) is None:
            site, started = self.bench.site(tree, module), time.monotonic()
            try:
                found = tool.run(site)
            finally:
                self.watched |= site.watched
            tidied = tuple(msgspec.structs.replace(each, message=self.tidy(site, each.message)) for each in found)
            self.ws.record(Call("tool", tool.name, time.monotonic() - started, int(bool(found))), "", self._session)
            run = self._keep(key, site, Results(), tidied, lasting=True)
        return run.diagnostics

    def _known(self, key: str) -> Run | None:
        row = None if key in self._made or self._fresh else self.ws.ledger.last(Run, key=key)
        if row and row.value.fingerprint == fingerprint(self.ws, row.value.watched, self.bench.ignored):
            self._made[key] = row.value
            self.watched.update(row.value.watched)
        return self._made.get(key)

    def _keep(
        self, key: str, site: Site, results: Results, diagnostics: tuple[Diagnostic, ...], *, lasting: bool
    ) -> Run:
        mark = fingerprint(self.ws, site.watched, self.bench.ignored)
        run = self._made[key] = Run(tuple(site.watched), mark, site.seconds, results, diagnostics)
        self.watched |= site.watched
        if lasting:
            self.ws.record(run, key, self._session)
        return run

    def _tidied(self, site: Site, results: Results) -> Results:
        cases = dict(results.cases)
        for number, (id_, case) in enumerate(failing(results).items()):
            message = self.tidy(site, case.message) if number < KEPT_MESSAGES else ""
            # Not where the test itself speaks of such an error.
            away = UNREACHABLE.search(message)
            cause = "unreachable" if away and away[0].lower() not in site.tree.text(case.path).lower() else case.cause
            cases[id_] = msgspec.structs.replace(case, message=message, cause=cause)
        output = self.tidy(site, results.output) if results.problem or not passing(results) else ""
        return Results(
            cases, results.problem and self.tidy(site, results.problem), output, results.cut_short, results.lacked
        )

    def tidy(self, site: Site, text: str) -> str:
        # Mask before cutting: half a secret is no longer recognised.
        text = self.ws.masker.clean(text.replace(f"{site.root}{os.sep}", "")).strip()
        return (
            text
            if len(text) <= KEPT_CHARACTERS
            else f"{text[: KEPT_CHARACTERS // 3]}\n[...]\n{text[-KEPT_CHARACTERS * 2 // 3 :]}"
        )
