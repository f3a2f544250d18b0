"""The one function that says whether work may go on."""

from collections.abc import Collection, Sequence
from enum import StrEnum

import msgspec

from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight


class Step(msgspec.Struct, frozen=True):
    name: str
    needs: tuple[str, ...]
    """Kinds of evidence."""


Workflow = tuple[Step, ...]
CHECK: Workflow = (Step("test", ("tests", "untampered", "tools")),)
QUIET: Workflow = (*CHECK, Step("review", ("review",)))


class State(StrEnum):
    OPEN = "open"
    WAITING = "waiting"
    AGENT_MUST_ACT = "agent-must-act"
    PERSON_MUST_DECIDE = "person-must-decide"


class Verdict(msgspec.Struct, frozen=True):
    state: State
    evidence: Sequence[Evidence] = ()
    findings: Sequence[Finding] = ()
    blocking: Sequence[Finding] = ()
    """What the agent, or else the person, must deal with."""
    missing: Sequence[str] = ()
    unverified: Sequence[Evidence] = ()
    next_step: str = ""


def decide(
    workflow: Workflow,
    evidence: Sequence[Evidence],
    findings: Sequence[Finding],
    *,
    refused: Collection[str] = (),
    disputed: Collection[str] = (),
    handed_over: bool = False,
) -> Verdict:
    """A `refused` signature is the agent's to deal with. What is `disputed` or `handed_over` is the person's."""
    by_kind = {item.kind: item for item in evidence}
    needed = [(step.name, kind) for step in workflow for kind in step.needs]
    missing = [kind for _, kind in needed if kind not in by_kind]
    present = [by_kind[kind] for _, kind in needed if kind in by_kind]
    unverified = [item for item in present if item.outcome is Outcome.COULD_NOT_RUN]
    holding = [finding for finding in findings if finding.holds]
    # Nobody could rule on these, so asking the agent again would only loop.
    for_person = {*disputed, *(id_ for item in unverified for id_ in item.findings if item.kind == "review")}
    for_agent = [f for f in holding if (f.weight is Weight.BLOCKS or f.id in refused) and f.id not in for_person]

    if handed_over:
        state = State.PERSON_MUST_DECIDE
    elif for_agent:
        state, holding = State.AGENT_MUST_ACT, for_agent
    elif missing:
        state = State.WAITING
    elif holding or unverified:
        state = State.PERSON_MUST_DECIDE
    else:
        state = State.OPEN

    held = {finding.id for finding in holding}
    unfinished = {*missing, *(item.kind for item in present if item in unverified or held & set(item.findings))}
    next_step = next((name for name, kind in needed if kind in unfinished), "")
    return Verdict(state, evidence, findings, holding, missing, unverified, next_step)


def why_escalate(rounds: Sequence[str], present: str, max_rounds: int) -> str | None:
    """Why one more round would be wasted. A round is named by its content and the findings that held it."""
    if len(rounds) >= max_rounds:
        return f"no agreement after {len(rounds)} rounds"
    came_back = present in rounds and rounds[-1] != present
    if came_back or rounds.count(present) >= 2:
        return "the rounds are going in circles"
    return None
