"""The four runs of one suite, and what their differences mean.

               old code              new code
    old tests  what already failed   what the change broke, whatever it did to the tests
    new tests  must fail: the red    must pass

A run is made only when its answer matters, and a difference is run again before it is believed.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from secondsig.core.change import digest
from secondsig.core.evidence import Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.proof import reshaping
from secondsig.proof.part import Part, counted, found, some
from secondsig.proof.plan import Plan, Suite
from secondsig.proof.runs import UNREACHABLE, Runs, failing, passing, unreachable
from secondsig.repo import snapshot
from secondsig.repo.tree import Tree
from secondsig.system.process import last_line
from secondsig.toolchains.protocol import EXIT_STATUS, NOT_BUILT, Case, Results, inside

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

    def _part(self, outcome: Outcome, detail: str, findings: Iterable[Finding] = ()) -> Part:
        return Part(outcome, f"{self.suite.label}: {detail}", list(findings))

    def tests(self) -> Part:
        ws = self.runs.ws
        if ws.settings.tests.in_place:
            return self._in_place()
        part = self._in_a_copy()
        stuck = part.outcome is Outcome.COULD_NOT_RUN and _none_start(self.new) and not unreachable(self.new)
        # Only a sandbox can keep the working tree as it is.
        if stuck and ws.trust.sandbox and "did not end within" not in self.new.problem:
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
            return self._part(Outcome.COULD_NOT_RUN, "the working tree changed while the tests ran in it")
        if results.problem or not results.cases or unreachable(results):
            return self._part(Outcome.COULD_NOT_RUN, results.problem or "no test could run")
        if broken := failing(results):
            return self._part(Outcome.FAILED, f"{len(broken)} failing in the working tree", self._failures(broken))
        return self._part(Outcome.PASSED, f"{self._passed(results)}, in the working tree")

    @staticmethod
    def _passed(results: Results) -> str:
        return "exit 0" if list(results.cases) == [EXIT_STATUS] else f"{len(passing(results))} passed"

    def _in_a_copy(self) -> Part:
        new = self.new
        self.ran_some = bool(passing(new))
        if not new.problem and not failing(new) and passing(new):
            return self._part(Outcome.PASSED, self._passed(new))
        if new.problem:
            return self._broken_runner(new)
        if not failing(new):
            if passing(self.run(self.plan.old)) or failing(self.run(self.plan.old)):
                title = "Tests ran before this change, and now none do"
                return self._part(
                    Outcome.FAILED, "no test runs any more", [found("tests-broken", Weight.BLOCKS, title, new.output)]
                )
            return (
                self._part(Outcome.COULD_NOT_RUN, "every test was skipped")
                if new.cases
                else Part(Outcome.NOT_APPLICABLE, "")
            )
        return self._failing_tests(new)

    def _broken_runner(self, new: Results) -> Part:
        old = self.run(self.plan.old)
        # Where there were no tests, a runner that is missing is nothing that the change broke.
        if old.problem or NOT_BUILT in new.problem or (not old.cases and "not installed" in new.problem):
            return self._part(Outcome.COULD_NOT_RUN, new.problem)
        title = f"The tests ran before this change, and now they do not: {new.problem}"
        return self._part(Outcome.FAILED, new.problem, [found("tests-broken", Weight.BLOCKS, title, new.output)])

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
        if broken and "did not end within" not in old.problem:
            detail = f"{len(broken)} failing because of this change, {len(passing(new))} passed"
            return self._part(Outcome.FAILED, detail, [*self._failures(broken), *advice])
        if broken:
            return self._part(Outcome.COULD_NOT_RUN, f"{len(broken)} failing, and without the change {old.problem}")
        if away:
            message = failed[min(away)].message
            cause = next(line for line in message.splitlines() if UNREACHABLE.search(line))
            return self._part(Outcome.COULD_NOT_RUN, f"a service is unreachable: {cause.strip()[:300]}")
        if (_none_start(new) or new.cut_short) and not flaky:
            cause = last_line(next(iter(failed.values())).message)
            return self._part(Outcome.COULD_NOT_RUN, f"fails with and without the change: {cause}")
        before = [id_ for id_ in failed if id_ not in flaky]
        if doubt := next(filter(None, (self._not_really_old(id_, failed[id_]) for id_ in before)), None):
            return self._part(Outcome.COULD_NOT_RUN, doubt)
        notes = [f"{len(before)} failed before this change too ({some(before)})"] * bool(before) + [
            f"{len(flaky)} flaky"
        ] * bool(flaky)
        return self._part(Outcome.PASSED, "; ".join([f"{len(passing(new))} passed", *notes]), advice)

    def _not_really_old(self, id_: str, case: Case) -> str | None:
        """Why a failure on both sides may be no old failure, and hide a new one."""
        files = self.plan.change.files
        if lock := next((path for path in files if _INSTALLED_FROM.search(path)), None):
            return f"{id_} fails, and the old code could only be run with the packages of the new {lock}"
        if "::" not in id_ and case.path in files:
            return f"{id_} was changed, and does not load: {last_line(case.message)}"
        if confined := _CONFINED.search(case.message) if self.runs.ws.trust.sandbox else None:
            return f"{id_} needs to write outside the sandbox: {confined[0].strip()[-200:]}"
        return None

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
        return {} if suspects and by_name and self._only_renamed else suspects

    @cached_property
    def _only_renamed(self) -> bool:
        plan = self.plan
        tests = {path: plan.sources[path] for path in self.changed_tests}
        return reshaping.only_follows_renames(
            tests, {path: texts for path, texts in plan.sources.items() if path not in plan.test_side}
        )

    def untampered(self) -> Part:
        if self.in_place:
            return (
                self._part(Outcome.COULD_NOT_RUN, NOT_FROM_A_COPY) if self.changed_tests else Part(Outcome.PASSED, "")
            )
        findings = [*self._bent_findings(), *self._silenced()]
        if self.old_tests.problem and not self.run(self.plan.old).problem and not self._only_renamed:
            title = "The old tests cannot run on the new code"
            findings.append(
                self._to_sign(
                    "test-bent", title, f"{self.old_tests.problem}\n{self.old_tests.output}", min(self.changed_tests)
                )
            )
        if holding := [finding for finding in findings if finding.holds]:
            return self._part(
                Outcome.FAILED, f"{counted(len(holding), 'change')} to the tests must be signed", findings
            )
        return (
            self._part(Outcome.PASSED, "the old tests pass on the new code", findings)
            if self.changed_tests
            else Part(Outcome.PASSED, "")
        )

    def _to_sign(self, rule: str, title: str, body: str, path: str, line: int = 0) -> Finding:
        """A signature is for the test side as it is now."""
        content = digest(
            {
                each: self.plan.change.files[each]
                for each in self.changed_tests
                if each == path or each not in self.suite.whole.files
            }
        )
        return replace(found(rule, Weight.NEEDS_SIGNATURE, title, body, path, line), cited=content)

    def _bent_findings(self) -> list[Finding]:
        by_file: dict[str, list[str]] = {}
        for id_, case in self.bent.items():
            by_file.setdefault(case.path or min(self.changed_tests), []).append(id_)
        findings = []
        for path, ids in by_file.items():
            fates = {self._fate(id_) for id_ in ids}
            names = some(
                [f"`{self.suite.label}`" if id_ == EXIT_STATUS else id_.partition("::")[2] or id_ for id_ in ids]
            )
            title = f"{names} would fail on the new code as it was written, and {' or '.join(sorted(fates))}"
            shown = [self._as_it_was(path, id_) for id_ in ids[:3]]
            findings.append(self._to_sign("test-bent", title, "\n\n".join(shown), path, self.bent[ids[0]].line))
        return findings

    def _as_it_was(self, path: str, id_: str) -> str:
        source = reshaping.test_source(path, self.plan.old.text(path), id_.rpartition("::")[2])
        return f"{source[:800]}\nOn the new code: {self.bent[id_].message[-700:]}".strip()

    def _fate(self, id_: str) -> str:
        now = {
            case.status
            for other, case in self.new.cases.items()
            if other == id_ or other.startswith((f"{id_}::", id_.partition("[")[0] + "["))
        }
        return "was made to pass" if "passed" in now else "is now skipped" if now else "was removed or deselected"

    def _silenced(self) -> list[Finding]:
        """Tests that passed and are now skipped. If the code side did that, the old tests do not show what it broke."""
        skipped = {id_ for id_, case in self.new.cases.items() if case.status == "skipped"}
        if not skipped or self.plan.old_tests.id == self.plan.old.id:
            by_code = []
        else:
            still = skipped - passing(self.old_tests) - failing(self.old_tests).keys()
            ran = passing(self.run(self.plan.old)) if still else set()
            by_code = sorted(id_ for id_ in ran if id_ in still or id_.partition("::")[0] in still)
        by_tests = sorted(skipped & passing(self.old_tests))
        findings = [found("test-skipped", Weight.ADVICE, f"Passed before, and now skipped: {some(by_tests)}")] * bool(
            by_tests
        )
        if by_code:
            title = f"A change to the code makes tests skip that passed before: {some(by_code)}"
            findings.append(self._to_sign("test-skipped", title, "", by_code[0].partition("::")[0]))
        return findings

    def red(self) -> Part:
        plan = self.plan
        if not self.changed_tests or plan.old_code.id == plan.new.id:
            return Part(Outcome.NOT_APPLICABLE, "")
        if self.in_place:
            return self._part(Outcome.COULD_NOT_RUN, NOT_FROM_A_COPY)
        old_names = {id_.rpartition("::")[2] for id_ in self.old_tests.cases} - {
            id_.rpartition("::")[2] for id_ in self.old_tests.cases.keys() & self.new.cases.keys()
        }
        added = {
            id_ for id_ in passing(self.new) - self.old_tests.cases.keys() if id_.rpartition("::")[2] not in old_names
        }
        only_test_files = self.changed_tests <= self.suite.whole.files
        selection = self.suite.narrowed(self.changed_tests) if only_test_files else self.selection
        before = self.runs.tests(self.suite, plan.old_code, selection)
        if before.problem:
            return self._part(Outcome.COULD_NOT_RUN, f"on the old code, {before.problem}")
        reds = {id_: case for id_ in passing(self.new) if (case := failure_of(id_, before))}
        # A file that does not load takes its old tests down too, and they prove nothing new.
        reds = {id_: case for id_, case in reds.items() if id_ in before.cases or id_ in added} or reds
        unsteady = self._unsteady(reds)
        reds = {id_: case for id_, case in reds.items() if id_ not in unsteady}
        idle = sorted(added & passing(before))
        if reds:
            causes = [case.cause for case in reds.values()]
            words = {
                "assertion": "by an assertion",
                "missing name": "only by a missing name",
                "build": "by not building",
                "unreachable": "by an unreachable service",
                "error": "by an error",
            }
            how = ", ".join(f"{causes.count(cause)} {phrase}" for cause, phrase in words.items() if cause in causes)
            rest = f"; {len(idle)} more would pass on the old code too" if idle else ""
            return self._part(
                Outcome.PASSED, f"{counted(len(reds), 'test')} red on the old code ({how}), then green{rest}"
            )
        if not added:
            return Part(Outcome.NOT_APPLICABLE, "")
        title = f"These new tests pass without the change, so they prove nothing about it: {some(sorted(added))}"
        case = self.new.cases[min(added)]
        return self._part(
            Outcome.FAILED,
            "no new test fails on the old code",
            [found("no-red", Weight.ADVICE, title, "", case.path, case.line)],
        )

    def _unsteady(self, reds: dict[str, Case]) -> set[str]:
        """A flaky test fakes red and green alike. With a signature pending, the red decides nothing."""
        doubted = {id_ for id_, case in reds.items() if case.cause in ("assertion", "error")}
        if not doubted or self.bent:
            return set()
        few = self.suite.narrowed((self.new.cases[id_].path for id_ in doubted), doubted)
        again = passing(self.runs.tests(self.suite, self.plan.old_code, few, attempt=1))
        return doubted & (again | failing(self.runs.tests(self.suite, self.plan.new, few, attempt=1)).keys())
