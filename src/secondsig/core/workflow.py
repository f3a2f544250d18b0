"""A workflow is data: steps in order, each naming the evidence that it needs."""

from typing import Annotated, Literal

import msgspec

from secondsig.core.change import Change

Kind = Literal[
    "task",
    "criteria",
    "document",
    "branch",
    "failing-tests",
    "tests-review",
    "tests-kept",
    "tests",
    "untampered",
    "tools",
    "security-review",
    "docs",
    "review",
    "approval",
    "clean-up",
    "report",
]
CLOSING: tuple[Kind, ...] = ("clean-up", "report")
"""These follow the commit, so only finishing a task needs them."""


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9-]*$")]
    needs: Annotated[tuple[Kind, ...], msgspec.Meta(min_length=1)]
    instructions: str = ""
    skippable: bool = False
    unlocks: Literal["tests", "code"] | None = None
    """The agent may edit that side only once this step and all before it are done."""
    sections: tuple[str, ...] = ()
    """The headings that its document must have."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(f"document:{self.name}" if kind == "document" else kind for kind in self.needs)

    @property
    def closing(self) -> bool:
        return any(kind in CLOSING for kind in self.needs)


Workflow = tuple[Step, ...]
PROVE = Step("test", ("tests", "untampered", "tools"))
REVIEW = Step("review", ("review",))


def needs(workflow: Workflow, kind: Kind) -> bool:
    return any(kind in step.needs for step in workflow)


class Subject(msgspec.Struct, frozen=True):
    """What is put before the gate, and on which occasion."""

    change: Change
    session: str
    occasion: Literal["check", "review", "next", "stop", "commit", "push", "done"] = "stop"
    whole: bool = False
    """All tests must run, not only those that the change can reach."""
    judged: frozenset[str] = frozenset()
    """Files whose content the gate let through before. Only their tests run again."""

    @property
    def pending(self) -> Change:
        files = {path: entries for path, entries in self.change.files.items() if path not in self.judged}
        return Change(self.change.tree, files)
