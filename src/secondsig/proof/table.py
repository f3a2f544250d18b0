"""The four runs of one suite, and what their differences mean.

               old code              new code
    old tests  what already failed   what the change broke, whatever it did to the tests
    new tests  must fail: the red    must pass

A run is made only when its answer matters, and a difference is run again before it is believed.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from secondsig.core.evidence import Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.wording import some
from secondsig.proof import reshaping
from secondsig.proof.part import Part, found
from secondsig.proof.plan import Plan, Suite
from secondsig.proof.runs import UNREACHABLE, Runs, failing, passing, unreachable
from secondsig.repo import borrowed, snapshot, withheld
from secondsig.repo.tree import Tree
from secondsig.system.process import last_line
from secondsig.toolchains.protocol import EXIT_STATUS, Case, Results, inside

MOST_FINDINGS = 5
_INSTALLED_FROM = re.compile(r"(^|/)((uv|poetry|pdm|yarn)\.lock|requirements[\w.-]*\.txt|(package|pnpm)-lock\.\w+)$")
_CONFINED = re.compile(r"^.*read-only file system.*$", re.IGNORECASE | re.MULTILINE)
NOT_FROM_A_COPY = "the project does not run from a copy"


def failure_of(id_: str, results: Results) -> Case | None:
    """A test also fails with the file or package that would not load."""
    parts = id_.split("::")
    cases = (results.cases.get("::".join(parts[:length])) for length in range(len(parts), 0, -1))
    nearest = next(filter(None, cases), None)
    return nearest if nearest and nearest.status == "failed" else None


def _none_start(results: Results) -> bool:
    return not passing(results) and all(
        "::" not in id_ or case.cause != "assertion" for id_, case in failing(results).items()
    )


class Table:
    def __init__(self, plan: Plan, suite: Suite, runs: Runs) -> None:
        self.plan, self.suite, self.runs, self.selection = plan, suite, runs, suite.selection
        self.in_place = self.ran_some = False

    def run(self, tree: Tree, attempt: int = 0) -> Results:
        return self.runs.tests(self.suite, tree, self.selection, attempt=attempt)

    @cached_property
    def new(self) -> Results:
        results = self.run(self.plan.new)
        if not results.problem and not passing(results) and not failing(results):
            self.selection = self.suite.whole
        return self.run(self.plan.new)

    @cached_property
    def changed_tests(self) -> set[str]:
        """The test side, as far as it can matter to this suite."""
        changed = {*self.plan.test_side, *self.plan.mixed}
        return {
            path for path in changed if inside(path, self.suite.module) or self.suite.own or path in self.plan.reached
        }

    def part(self, outcome: Outcome, detail: str, findings: Iterable[Finding] = ()) -> Part:
        return Part(outcome, f"{self.suite.label}: {detail}", list(findings))

    def tests(self) -> Part:
        ws = self.runs.ws
        if ws.settings.tests.in_place:
            return self._in_place()
        part = self._in_a_copy()
        stuck = part.outcome is Outcome.COULD_NOT_RUN and _none_start(self.new) and not unreachable(self.new)
        # Only a sandbox can keep the working tree as it is.
        if stuck and ws.trust.sandbox and self.new.lacked != "time":
            plain = self._in_place()
            self.in_place = bool(passing(self._plain))
            return plain if self.in_place else part
        return part

    @cached_property
    def _plain(self) -> Results:
        return self.runs.tests(self.suite, self.plan.new, self.selection, in_place=True)

    def _in_place(self) -> Part:
        self.in_place, results, ws = True, self._plain, self.runs.ws
        if snapshot.take(ws.repo, ws.settings).tree != self.plan.new.id:
            return self.part(Outcome.COULD_NOT_RUN, "the working tree changed while the tests ran in it")
        if results.problem or not results.cases or unreachable(results):
            return self.part(Outcome.COULD_NOT_RUN, results.problem or "no test could run")
        if broken := failing(results):
            return self.part(Outcome.FAILED, f"{len(broken)} failing in the working tree", self._failures(broken))
        return self.part(Outcome.PASSED, f"{self._passed(results)}, in the working tree")

    @staticmethod
    def _passed(results: Results) -> str:
        return "exit 0" if list(results.cases) == [EXIT_STATUS] else f"{len(passing(results))} passed"

    def _in_a_copy(self) -> Part:
        new = self.new
        self.ran_some = bool(passing(new))
        if not new.problem and not failing(new) and passing(new):
            return self.part(Outcome.PASSED, self._passed(new))
        if new.problem:
            return self._broken_runner(new)
        if not failing(new):
            if passing(self.run(self.plan.old)) or failing(self.run(self.plan.old)):
                title = "Tests ran before this change, and now none do"
                return self.part(
                    Outcome.FAILED, "no test runs any more", [found("tests-broken", Weight.BLOCKS, title, new.output)]
                )
            return (
                self.part(Outcome.COULD_NOT_RUN, "every test was skipped")
                if new.cases
                else Part(Outcome.NOT_APPLICABLE, "")
            )
        return self._failing_tests(new)

    def _broken_runner(self, new: Results) -> Part:
        old = self.run(self.plan.old)
        # Where there were no tests, a runner that is missing is nothing that the change broke.
        if old.problem or new.lacked == "build" or (not old.cases and new.lacked == "program"):
            return self.part(Outcome.COULD_NOT_RUN, new.problem)
        title = f"The tests ran before this change, and now they do not: {new.problem}"
        return self.part(Outcome.FAILED, new.problem, [found("tests-broken", Weight.BLOCKS, title, new.output)])

    def _failing_tests(self, new: Results) -> Part:
        failed, away = failing(new), unreachable(new)
        # A cached pass says nothing about whether the service is up now.
        old = (
            self.runs.tests(self.suite, self.plan.old, self.selection, attempt=-self.runs.ws.ledger.position())
            if away
            else self.run(self.plan.old)
        )
        away -= passing(old)
        broken = {id_: case for id_, case in failed.items() if id_ not in away and not failure_of(id_, old)}
        flaky = self._flaky(broken, old) if broken else []
        broken = {id_: case for id_, case in broken.items() if id_ not in flaky}
        advice = [found("flaky-test", Weight.ADVICE, f"Flaky, so not counted: {some(flaky)}")] if flaky else []
        if broken and old.lacked != "time":
            detail = f"{len(broken)} failing because of this change, {len(passing(new))} passed"
            return self.part(Outcome.FAILED, detail, [*self._failures(broken), *advice])
        if broken:
            return self.part(Outcome.COULD_NOT_RUN, f"{len(broken)} failing, and without the change {old.problem}")
        if away:
            message = failed[min(away)].message
            cause = next(line for line in message.splitlines() if UNREACHABLE.search(line))
            return self.part(Outcome.COULD_NOT_RUN, f"a service is unreachable: {cause.strip()[:300]}")
        if (_none_start(new) or new.cut_short) and not flaky:
            cause = last_line(next(iter(failed.values())).message)
            return self.part(Outcome.COULD_NOT_RUN, f"fails with and without the change: {cause}")
        before = [id_ for id_ in failed if id_ not in flaky]
        if doubt := next(filter(None, (self._not_really_old(id_, failed[id_]) for id_ in before)), None):
            return self.part(Outcome.COULD_NOT_RUN, doubt)
        notes = [f"{len(before)} failed before this change too ({some(before)})"] * bool(before) + [
            f"{len(flaky)} flaky"
        ] * bool(flaky)
        return self.part(Outcome.PASSED, "; ".join([f"{len(passing(new))} passed", *notes]), advice)

    def _not_really_old(self, id_: str, case: Case) -> str | None:
        """Why a failure on both sides may be no old failure, and hide a new one."""
        files = self.plan.change.files
        if lock := next((path for path in files if _INSTALLED_FROM.search(path)), None):
            return f"{id_} fails, and the old code could only be run with the packages of the new {lock}"
        if live := self._only_as_it_is_now:
            return f"{id_} fails, and the old code could only be run with the new {min(live)}"
        if "::" not in id_ and case.path in files:
            return f"{id_} was changed, and does not load: {last_line(case.message)}"
        if confined := _CONFINED.search(case.message) if self.runs.ws.trust.sandbox else None:
            return f"{id_} needs to write outside the sandbox: {confined[0].strip()[-200:]}"
        return None

    @cached_property
    def _only_as_it_is_now(self) -> set[str]:
        """Changed files that every run borrows from the working tree: submodules, LFS files and very large ones."""
        plan = self.plan
        large = (
            path
            for path, (_, new) in plan.sources.items()
            if withheld.why_stub(new[:200].encode()) == withheld.TOO_LARGE
        )
        return plan.change.files.keys() & {*borrowed.kept_elsewhere(plan.repo), *large}

    def _flaky(self, broken: dict[str, Case], old: Results) -> list[str]:
        """All the tests run again, since one that fails only after another is broken, not flaky."""
        doubted = [id_ for id_, case in broken.items() if case.cause in ("assertion", "error")]
        flaky = passing(self.run(self.plan.new, 1)) & set(doubted) if doubted else set()
        if passed_before := (set(doubted) - flaky) & passing(old):
            flaky |= passed_before & failing(self.run(self.plan.old, 1)).keys()
        return sorted(flaky)

    def _failures(self, broken: dict[str, Case]) -> list[Finding]:
        findings, hidden = [], [path.name for path in self.runs.bench.hidden]
        for id_, case in list(broken.items())[:MOST_FINDINGS]:
            title = f"`{self.suite.label}` fails" if id_ == EXIT_STATUS else f"{id_} fails"
            wanted = [name for name in hidden if name in case.message]
            note = f"\nCredential files ({some(wanted)}) are kept from the tests." if wanted else ""
            rule = "tests-broken" if case.cause == "build" else "test-failed"
            findings.append(found(rule, Weight.BLOCKS, title, case.message + note, case.path, case.line))
        return findings

    @cached_property
    def old_tests(self) -> Results:
        return self.run(self.plan.old_tests) if self.changed_tests else self.new

    @cached_property
    def bent(self) -> dict[str, Case]:
        """Old tests that fail on the new code, and that the change kept from failing."""
        suspects = {id_: case for id_, case in failing(self.old_tests).items() if not failure_of(id_, self.new)}
        suspects = {
            id_: case
            for id_, case in suspects.items()
            if id_ not in unreachable(self.old_tests) or id_ in passing(self.run(self.plan.old))
        }
        if any(case.cause in ("assertion", "error") for case in suspects.values()):
            suspects = {
                id_: case for id_, case in suspects.items() if id_ not in passing(self.run(self.plan.old_tests, 1))
            }
        by_name = any(case.cause in ("missing name", "build") for case in suspects.values())
        return {} if suspects and by_name and self.only_renamed else suspects

    @cached_property
    def only_renamed(self) -> bool:
        plan = self.plan
        tests = {path: plan.sources[path] for path in self.changed_tests}
        return reshaping.only_follows_renames(
            tests, {path: texts for path, texts in plan.sources.items() if path not in plan.test_side}
        )
