"""Which branch is checked out, and which is the default. Read from files, since an edit hook asks."""

from secondsig.repo.git import Repo
from secondsig.system.files import read_text

UNREADABLE = ".invalid"
"""What HEAD's file says in a repository that keeps its refs in a table."""


def current(repo: Repo) -> str:
    """Empty where HEAD is detached."""
    name = read_text(repo.git_dir / "HEAD").strip().partition("ref: refs/heads/")[2]
    return repo.line("branch", "--show-current") if name == UNREADABLE else name


def is_default(repo: Repo, branch: str) -> bool:
    pointer = read_text(repo.common_dir / "refs" / "remotes" / "origin" / "HEAD")
    named = pointer.strip().partition("refs/remotes/origin/")[2]
    return branch == named if named else branch in ("main", "master", "trunk")
