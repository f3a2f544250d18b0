"""Scan whole files on disk."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from secondsig.core.errors import SetupError
from secondsig.core.finding import Finding
from secondsig.repo.git import Repo, enclosing, split
from secondsig.scan.engine import Engine
from secondsig.system.environment import Env

PIECE = 64 * 2**20
"""A larger file is read in pieces that end with a line."""


@dataclass
class Scanned:
    findings: list[Finding] = field(default_factory=list)
    count: int = 0
    unread: list[str] = field(default_factory=list)
    """Each with its cause."""


def _files(path: Path, repo: Repo | None, env: Env, unread: list[str]) -> Iterator[tuple[Path, Repo | None]]:
    """What git ignores is left out, unless it was asked for by name. Links are not followed."""
    if not path.is_dir():
        yield path, repo
        return
    if (path / ".git").exists():
        repo = next(enclosing(path, env), None)
    inside = repo.relative(path) if repo else None
    try:
        if repo and inside and (inside == "." or not repo.git("check-ignore", "--", f"./{inside}", check=False)):
            listed = repo.git("--literal-pathspecs", "ls-files", "-zco", "--exclude-standard", "--", inside)
            children = [repo.root / name for name in sorted(set(split(listed)))]
        else:
            children = sorted(path.iterdir())
    except OSError as error:
        unread.append(f"{path}: {error.strerror}")
        return
    for child in children:
        # A submodule that is not checked out lists itself.
        if child != path and child.name != ".git" and not os.path.islink(child):
            yield from _files(child, repo, env, unread)


def _scan_file(engine: Engine, path: Path, name: str) -> Iterator[Finding]:
    with path.open("rb") as file:
        above, size = 0, min(PIECE, os.fstat(file.fileno()).st_size)
        while piece := file.read(size) + file.readline(size):
            yield from (replace(found, line=found.line + above) for found in engine.file(name, piece))
            above += piece.count(b"\n") if size == PIECE else 0


def scan(paths: Sequence[Path], cwd: Path, env: Env, engine_for: Callable[[Repo | None], Engine]) -> Scanned:
    """Each file is judged by the lists and remotes of its own repository, and named from `cwd` if it lies there."""
    scanned, prefix = Scanned(), os.path.join(cwd.resolve(), "")
    files: dict[Path, Repo | None] = {}
    for given in paths:
        path = Path(os.path.realpath(cwd / given))
        if not (path.is_file() or path.is_dir()):
            raise SetupError(f"{given} is not a file or a folder.")
        files.update(_files(path, next(enclosing(path, env), None), env, scanned.unread))
    engines = {repo: engine_for(repo) for repo in set(files.values())}
    for path, repo in files.items():
        name = str(path).removeprefix(prefix)
        try:
            if path.is_file():
                scanned.findings += _scan_file(engines[repo], path, name)
                scanned.count += 1
        except OSError as error:
            scanned.unread.append(f"{name}: {error.strerror}")
    return scanned
