"""One run of the tests on one tree, cached by the tree, the command and the environment."""

import os
import shlex
from collections.abc import Iterable

import msgspec

from secondsig.core.change import digest
from secondsig.core.settings import Command
from secondsig.ledger.records import Call
from secondsig.proof.confinement import Bench
from secondsig.repo import borrowed
from secondsig.system.files import stamp
from secondsig.system.process import CancelCheck, last_line
from secondsig.toolchains import junit, python
from secondsig.workspace import Workspace

KEPT_CHARACTERS = 1500
NOT_STARTED = (126, 127)


class Run(msgspec.Struct, frozen=True):
    exit: int | None
    cases: dict[str, junit.Case] | None
    """None for a command that gives no report."""
    output: str
    problem: str = ""
    """Why this run says nothing about the tests."""


def spelled(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def fingerprint(ws: Workspace, watched: Iterable[str]) -> str:
    """Changes when a package is installed or an ignored file is generated."""
    local = [str(ws.repo.root / path) for path in borrowed.ignored(ws.repo)]
    stamps = [stamp(path) for path in (*watched, *local)]
    return digest(stamps, ws.settings.tests, ws.trust.test, ws.trust.sandbox)


class Runner:
    def __init__(self, bench: Bench, command: Command, session: str, cancelled: CancelCheck) -> None:
        self._bench, self._ws, self._command = bench, bench.ws, command
        self._session, self._cancelled = session, cancelled
        self._interpreter = python.find_interpreter(
            bench.environment, bench.env, lambda argv: bench.run(argv, {}, cancelled).stdout
        )
        programs = bench.env.get("PATH", os.defpath).split(os.pathsep)
        self.watched = (*programs, *(self._interpreter.packages if self._interpreter else ()))
        self.fingerprint = fingerprint(self._ws, self.watched)

    def on(self, tree: str, *, fresh: bool) -> Run:
        key = digest(tree, self._command, self.fingerprint)
        if not fresh and (cached := self._ws.ledger.last(Run, key=key)):
            return cached.value
        run = self._run(tree)
        if not run.problem:
            self._ws.record(run, key, self._session)
        return run

    def _run(self, tree: str) -> Run:
        bench, settings = self._bench, self._ws.settings.tests
        bench.load(tree)
        ours = bench.temp / "secondsig-report.xml"
        report = bench.root / settings.report if settings.report else ours
        report.unlink(missing_ok=True)
        if self._command != python.PYTEST:
            argv = ["/bin/sh", "-c", spelled(self._command)]
        elif self._interpreter:
            argv = python.test_command(self._interpreter, report)
        else:
            return Run(None, None, "", "the project's Python does not start")
        variables = python.variables(bench.root, bench.live_roots, report, bench.environment, bench.env)
        done = bench.run(argv, variables, self._cancelled)

        output, cases = self._tidy(done.stdout + done.stderr), junit.read(report)
        problem = ""
        if done.code is None:
            problem = f"the tests did not end within {settings.timeout_s:g} s"
        elif cases is None and (settings.report or "pytest" in spelled(self._command)):
            problem = f"the tests exited with {done.code} and no report: {last_line(output)}"
        elif done.code in NOT_STARTED:
            problem = f"the test command could not start: {last_line(output)}"
        self._ws.record(Call("tests", spelled(self._command), done.seconds, done.code, problem), "", self._session)
        tidied = {
            self._ws.masker.clean(id_) if case.bad else id_: self._tidy_case(case)
            for id_, case in (cases or {}).items()
        }
        passed = done.code == 0 and not problem
        return Run(done.code, None if cases is None else tidied, "" if passed else output, problem)

    def _tidy_case(self, case: junit.Case) -> junit.Case:
        return msgspec.structs.replace(case, message=self._tidy(case.message)) if case.bad else case

    def _tidy(self, text: str) -> str:
        # Mask before cutting: half a secret is no longer recognised.
        text = text[-20 * KEPT_CHARACTERS :].replace(f"{self._bench.root}/", "")
        return self._ws.masker.clean(text).strip()[-KEPT_CHARACTERS:]
