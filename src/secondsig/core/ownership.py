"""Whose change a file is, judged by when it changed and which tool calls were running then."""

from collections.abc import Iterable

import msgspec


class ToolCall(msgspec.Struct, frozen=True):
    """Times are nanoseconds on the file system's clock. A call with no path is a shell call."""

    session: str
    agent: str
    path: str | None
    start: int
    end: int | None = None
    asked: bool = False
    """The person was asked first, and may have edited files before answering."""
    unannounced: bool = False
    """Only its end was heard of."""

    def covers(self, moment: int) -> bool:
        return self.start <= moment and (self.end is None or moment <= self.end)


def claimants(path: str, changed_at: int | None, calls: Iterable[ToolCall]) -> set[str]:
    """`changed_at` is None where the file cannot tell: it was deleted, or its folder was moved."""
    calls = list(calls)
    edits = [call for call in calls if call.path == path]
    owners = {call.session for call in edits}
    if changed_at is not None and any(call.covers(changed_at) for call in edits):
        return owners
    shells = (call for call in calls if call.path is None)
    return owners | {call.session for call in shells if changed_at is None or call.covers(changed_at)}
