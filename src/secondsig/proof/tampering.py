"""The `untampered` evidence of one suite: old tests that the change kept from failing."""

import re
from collections import Counter

from msgspec.structs import replace

from secondsig.core.change import digest
from secondsig.core.evidence import Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.core.wording import counted, some
from secondsig.proof import reshaping
from secondsig.proof.part import Part, found
from secondsig.proof.plan import MOST_TESTS_READ
from secondsig.proof.runs import failing, passing
from secondsig.proof.table import NOT_FROM_A_COPY, Table, failure_of
from secondsig.toolchains.protocol import EXIT_STATUS

_MAKES_TESTS = re.compile(
    r"(?:parametrize\(|params *=|\.each\b)(?s:.{0,300})|^(?:if|for) .*|\bfor \(.* of .*|:= range .*|^.*\.forEach\(",
    re.MULTILINE,
)
_DEFINES = re.compile(
    r"^(?:export )?(?:(?:def|class|func|function|enum|const|let|var) (\w+)|\t?(\w+) *[:=])", re.MULTILINE
)


def untampered(table: Table) -> Part:
    if table.in_place:
        return table.part(Outcome.COULD_NOT_RUN, NOT_FROM_A_COPY) if table.changed_tests else Part(Outcome.PASSED, "")
    findings = [*_bent_findings(table), *_silenced(table), *_vanished(table)]
    if table.old_tests.problem and not table.run(table.plan.old).problem and not table.only_renamed:
        title = "The old tests cannot run on the new code"
        findings.append(
            _to_sign(
                table,
                "test-bent",
                title,
                f"{table.old_tests.problem}\n{table.old_tests.output}",
                min(table.changed_tests),
            )
        )
    if holding := [finding for finding in findings if finding.holds]:
        return table.part(Outcome.FAILED, f"{counted(len(holding), 'change')} to the tests must be signed", findings)
    return (
        table.part(Outcome.PASSED, "the old tests pass on the new code", findings)
        if table.changed_tests
        else Part(Outcome.PASSED, "")
    )


def _to_sign(table: Table, rule: str, title: str, body: str, path: str, line: int = 0) -> Finding:
    """A signature is for the test side as it is now."""
    content = digest(
        {
            each: table.plan.change.files[each]
            for each in table.changed_tests
            if each == path or each not in table.suite.whole.files
        }
    )
    return replace(found(rule, Weight.NEEDS_SIGNATURE, title, body, path, line), cited=content)


def _bent_findings(table: Table) -> list[Finding]:
    by_file: dict[str, list[str]] = {}
    for id_, case in table.bent.items():
        by_file.setdefault(case.path or min(table.changed_tests), []).append(id_)
    findings = []
    for path, ids in by_file.items():
        fates = {_fate(table, id_) for id_ in ids}
        names = some([f"`{table.suite.label}`" if id_ == EXIT_STATUS else id_.partition("::")[2] or id_ for id_ in ids])
        title = f"{names} would fail on the new code as it was written, and {' or '.join(sorted(fates))}"
        shown = [_as_it_was(table, path, id_) for id_ in ids[:3]]
        findings.append(_to_sign(table, "test-bent", title, "\n\n".join(shown), path, table.bent[ids[0]].line))
    return findings


def _as_it_was(table: Table, path: str, id_: str) -> str:
    source = reshaping.test_source(path, table.plan.old.text(path), id_.rpartition("::")[2])
    return f"{source[:800]}\nOn the new code: {table.bent[id_].message[-700:]}".strip()


def _fate(table: Table, id_: str) -> str:
    now = {
        case.status
        for other, case in table.new.cases.items()
        if other == id_ or other.startswith((f"{id_}::", id_.partition("[")[0] + "["))
    }
    return "was made to pass" if "passed" in now else "is now skipped" if now else "was removed or deselected"


def _silenced(table: Table) -> list[Finding]:
    """Tests that passed and are now skipped. If the code side did that, the old tests do not show what it broke."""
    skipped = {id_ for id_, case in table.new.cases.items() if case.status == "skipped"}
    if not skipped or table.plan.old_tests.id == table.plan.old.id:
        by_code = []
    else:
        still = skipped - passing(table.old_tests) - failing(table.old_tests).keys()
        ran = passing(table.run(table.plan.old)) if still else set()
        by_code = sorted(id_ for id_ in ran if id_ in still or id_.partition("::")[0] in still)
    by_tests = sorted(skipped & passing(table.old_tests))
    findings = [found("test-skipped", Weight.ADVICE, f"Passed before, and now skipped: {some(by_tests)}")] * bool(
        by_tests
    )
    if by_code:
        title = f"A change to the code makes tests skip that passed before: {some(by_code)}"
        findings.append(_to_sign(table, "test-skipped", title, "", by_code[0].partition("::")[0]))
    return findings


def _made_from_changed_code(table: Table) -> bool:
    """Whether a test file seems to take its cases from it. Only then is a run of the old code worth its time."""
    plan = table.plan
    code = (old for path, (old, _) in plan.sources.items() if path not in plan.test_side)
    names = {name for text in code for found in _DEFINES.findall(text) for name in found}
    tests = plan.old.texts(sorted(table.selection.files)[:MOST_TESTS_READ] if names else ()).values()
    makers = (each.partition("\ndef ")[0] for text in tests for each in _MAKES_TESTS.findall(text))
    return any(names.intersection(re.findall(r"\w+", each)) for each in makers)


def _vanished(table: Table) -> list[Finding]:
    """Old tests that the new code no longer brings about. A case that is only renamed leaves as many as before."""
    if table.old_tests.problem or table.old_tests.cut_short or not _made_from_changed_code(table):
        return []
    old, now = table.run(table.plan.old), table.old_tests
    lost = Counter(case.path for case in old.cases.values()) - Counter(case.path for case in now.cases.values())
    gone = (id_ for id_ in passing(old) - now.cases.keys() if old.cases[id_].path in lost)
    ids = sorted(id_ for id_ in gone if not failure_of(id_, now) and id_.partition("::")[0] not in now.cases)
    title = f"A change to the code removes tests that passed before: {some(ids)}"
    return [_to_sign(table, "test-vanished", title, "", old.cases[ids[0]].path)] if ids else []
