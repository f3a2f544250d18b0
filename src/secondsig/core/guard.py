"""What the guard answers about a tool call."""

from typing import Literal

import msgspec

Decision = Literal["pass", "ask", "deny"]
STRICTNESS: tuple[Decision, ...] = ("pass", "ask", "deny")


class Judgement(msgspec.Struct, frozen=True):
    decision: Decision = "pass"
    rule: str = ""
    reason: str = ""
    """The cause and the next step, in a sentence or two. Never how to get around the guard."""
    discards: bool = False
    """The call may destroy files in the working tree, so a snapshot is kept before it runs."""
    unknown: tuple[str, ...] = ()
    """The commands in it that no rule knows, for triage."""


def strictest(*judgements: Judgement) -> Judgement:
    worst = max(judgements, key=lambda each: STRICTNESS.index(each.decision), default=Judgement())
    unknown = tuple(command for each in judgements for command in each.unknown)
    return msgspec.structs.replace(worst, discards=any(each.discards for each in judgements), unknown=unknown)
