"""How HEAD moved: by commits made here, or by content brought in from elsewhere."""

import re
from typing import Literal, NamedTuple

from secondsig.repo.git import Repo

Cursor = tuple[str, ...]
"""The newest lines of HEAD's reflog."""
_MADE_HERE = re.compile(r"commit|cherry-pick|revert|am\b|[^:]*\((pick|continue|squash|fixup|reword|edit)\)")
_CURSOR_LINES = 3


class Move(NamedTuple):
    kind: Literal["made", "brought", "switched"]
    old: str
    new: str


def moves_since(repo: Repo, old_head: str, cursor: Cursor, head: str) -> tuple[list[Move], Cursor]:
    """Oldest first. A move that the reflog does not explain counts as made here, which hides nothing from review."""
    format_ = "--format=%H%x09%P%x09%gd%x09%gs"
    log = repo.git("log", "-g", "-n500", "--date=unix", "--no-show-signature", format_, "HEAD", "--", check=False)
    lines = log.decode(errors="replace").split("\n")[:-1]
    # HEAD may have moved again since the snapshot. What is newer belongs to the next one.
    lines = lines[next((n for n, line in enumerate(lines) if line.startswith(head)), len(lines)) :]
    known = (n for n in range(len(lines) + 1) if tuple(lines[n : n + _CURSOR_LINES]) == cursor)
    moves = []
    for line in reversed(lines[: next(known, 0)]):
        commit, parents, _, subject = line.split("\t", 3)
        if subject.startswith("commit (merge)"):
            moves += _merging(repo, old_head, parents.split()[-1])
        made = _MADE_HERE.match(subject)
        moves.append(
            Move("made" if made else "switched" if subject.startswith("checkout") else "brought", old_head, commit)
        )
        old_head = commit
    moves.append(Move("made", old_head, head))
    if (repo.git_dir / "MERGE_HEAD").exists():
        moves += _merging(repo, head, "MERGE_HEAD")
    return [move for move in moves if move.old != move.new], tuple(lines[:_CURSOR_LINES])


def _merging(repo: Repo, ours: str, theirs: str) -> list[Move]:
    """A merge that stopped for conflicts brings the other side in before HEAD moves."""
    fork = repo.line("merge-base", ours, theirs, check=False)
    return [Move("brought", fork, theirs)] if fork else []
