"""Which branch is checked out, and which is the default. Read from files, since an edit hook asks."""

import os

from secondsig.repo.git import Repo
from secondsig.system.files import read_bytes

ORIGIN, USUAL = "refs/remotes/origin/", ("main", "master", "trunk")
UNREADABLE = ".invalid"
"""What HEAD's file says in a repository that keeps its refs in a table."""


def current(repo: Repo) -> str:
    """Empty where HEAD is detached."""
    name = os.fsdecode(read_bytes(repo.git_dir / "HEAD")).strip().partition("ref: refs/heads/")[2]
    return repo.line("branch", "--show-current") if name == UNREADABLE else name


def _of_origin(repo: Repo) -> str:
    """The branch that origin calls its default, if it is known."""
    if (repo.common_dir / "reftable").is_dir():
        pointer = repo.line("symbolic-ref", "-q", f"{ORIGIN}HEAD", check=False)
    else:
        pointer = os.fsdecode(read_bytes(repo.common_dir / ORIGIN / "HEAD"))
    return pointer.strip().partition(ORIGIN)[2]


def default(repo: Repo) -> str:
    usual = (name for place in (ORIGIN, "refs/heads/") for name in USUAL if repo.resolve(place + name))
    return _of_origin(repo) or next(usual, USUAL[0])


def is_default(repo: Repo, branch: str) -> bool:
    """Where origin names none, each of the usual names counts."""
    return branch == named if (named := _of_origin(repo)) else branch in USUAL
