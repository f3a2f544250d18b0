"""Snapshots kept before a command that may destroy files, and the way back from them."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from secondsig.core.change import ABSENT, Entry
from secondsig.core.errors import SetupError
from secondsig.ledger.records import Backup
from secondsig.ledger.store import Row
from secondsig.repo import objects
from secondsig.repo.tree import Tree
from secondsig.toolchains.protocol import inside
from secondsig.work import claims
from secondsig.workspace import Workspace

KEPT_S = 30 * 24 * 3600


class Restored(NamedTuple):
    backup: Row[Backup]
    files: list[str]
    edited_since: list[str]
    """Left alone, because restoring them would lose newer work."""


def keep(ws: Workspace, command: str, session: str = "") -> None:
    """What git could not bring back by itself: uncommitted files, and the stashes."""
    now = claims.observe(ws)
    files = {path: new for path, (_, new) in objects.differences(ws.repo, now.head, now.tree).items() if new}
    files = {path: entry for path, entry in files.items() if path not in now.withheld}
    stashes = ws.repo.line("log", "-g", "--format=%H %P", "refs/stash", "--", check=False).splitlines()
    kept = [(command, files), *((f"a stash, before {command}", _stashed(ws, *line.split())) for line in stashes)]
    for reason, content in reversed(kept):
        if content:
            objects.keep(ws.repo, content.values())
            ws.record(Backup(ws.masker.clean(reason)[:300], content, stash=content is not files), session=session)


def _stashed(ws: Workspace, stash: str, base: str, index: str, untracked: str = "") -> dict[str, Entry]:
    if not ws.ledger.once("stash", f"{stash} {int(time.time() // 86400)}"):
        return {}
    files = {path: new for path, (_, new) in objects.differences(ws.repo, base, stash).items() if new}
    return files | (objects.listing(ws.repo, untracked) if untracked else {})


def recent(ws: Workspace) -> list[Row[Backup]]:
    return [row for row in ws.ledger.rows(Backup, limit=500, worktree=ws.worktree) if row.at > time.time() - KEPT_S]


def restore(ws: Workspace, number: int | None, paths: Sequence[str]) -> Restored:
    """With no number, from the newest backup that has lost something. A file that is named is restored regardless."""
    now = claims.observe(ws)
    present, head = Tree(ws.repo, now.tree), Tree(ws.repo, now.head)
    candidates = (
        [row for row in recent(ws) if row.id == number]
        if number
        else sorted(recent(ws), key=lambda row: row.value.stash)
    )
    if number and not candidates:
        raise SetupError(f"there is no backup {number}. `secondsig restore --list` shows them.")
    for row in candidates:
        wanted = {
            path: entry
            for path, entry in row.value.files.items()
            if not paths or any(inside(path, each) for each in paths)
        }
        differing = {path: entry for path, entry in wanted.items() if present.files.get(path) != entry}
        # A file that the snapshot cannot see, such as one that is ignored by now, is never overwritten.
        unseen = {
            path
            for path in differing
            if path in now.withheld or (path not in present and os.path.lexists(ws.repo.root / path))
        }
        safe = {
            path
            for path in differing
            if path in paths or present.files.get(path, ABSENT) in (ABSENT, head.files.get(path))
        }
        if lost := {path: differing[path] for path in safe - unseen}:
            keep(ws, "secondsig restore")
            with objects.editing(ws.repo, objects.empty_tree(ws.repo)) as index:
                index.put(lost)
                index.git("checkout-index", "--all", "--force")
        if lost or number:
            return Restored(row, sorted(lost), sorted(differing.keys() - lost.keys()))
    raise SetupError("no backup holds a file that is lost. To bring back an older version of one, name the file.")
