"""What a scratch checkout needs from the working tree although git does not hold it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from secondsig.repo import lfs, node_modules, withheld
from secondsig.repo.git import Repo, split
from secondsig.repo.scratch import remove
from secondsig.system.native import native

_OUTPUT = re.compile(
    r"(^|/)(__pycache__|\.\w+_cache|\.cache|\.hypothesis|\.tox|\.nox|target|htmlcov|\.?coverage(\..*)?|\.nyc_output"
    r"|\.next|\.turbo|\.gradle|\.idea|\.vscode|\.claude|\.codex|\.git|\.DS_Store|[^/]*\.(log|pyc|swp|tsbuildinfo))(/|$)"
)
_COPY_BYTES, _COPY_FILES, _SPREAD = 20 * 2**20, 2000, 30


def ignored(repo: Repo) -> list[str]:
    """Ignored files, and ignored folders as a whole, less caches and the output of tools."""
    listed = split(repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
    return [path.rstrip("/") for path in listed if not _OUTPUT.search(path)]


def kept_elsewhere(repo: Repo) -> list[str]:
    """Tracked paths whose blob is not their content: submodules, and files behind a filter such as LFS."""
    filtered = split(repo.git("ls-files", "-z", lfs.PATHS, ":(attr:filter=git-crypt)"))
    modules = repo.git("config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$", check=False)
    return [*filtered, *(row.partition("\n")[2] for row in split(modules))]


def credentials_among(repo: Repo, paths: Iterable[str]) -> list[Path]:
    found = []
    for path in paths:
        source = repo.root / path
        inside = _small_folder(source) if source.is_dir() and not _installed(source) else None
        found += [file for file in inside or [source] if file.is_file() and withheld.is_credential(file.as_posix())]
    return found


def lend(repo: Repo, root: Path, paths: Iterable[str], depth: int = 1, *, generous: bool = False) -> None:
    """Copy what is small, so that writing to it is harmless, and link the rest. Credential files stay behind.

    With no sandbox to keep a link read-only, the caller is `generous`, and ten times as much is copied.
    """
    packages = []
    for path in paths:
        source, target = repo.root / path, root / path
        if os.path.lexists(target) or not source.exists() or target.parent.resolve() != target.parent:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.name == "node_modules":
            packages.append(source)
        elif _installed(source) or native.link_target(source):
            native.link(target, source)
        elif (files := _small_folder(source, 10 if generous else 1)) is None:
            entries = os.listdir(source) if source.is_dir() and depth else []
            if 0 < len(entries) <= _SPREAD:
                lend(repo, root, (f"{path}/{name}" for name in entries), depth - 1, generous=generous)
            else:
                native.link(target, source)
        else:
            for file in files:
                if not withheld.is_credential(file.as_posix()):
                    copy = target / file.relative_to(source)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, copy, follow_symlinks=False)
    if packages:
        node_modules.mirror(repo.root, root, packages)


def replace_placeholders(repo: Repo, root: Path, stubbed: Iterable[str]) -> None:
    """Put the working tree's content where the snapshot has only a stub or a pointer."""
    stubs = [path for path in stubbed if (root / path).is_file() and _is_stub(root / path)]
    candidates = (*stubs, *kept_elsewhere(repo))
    present = [path for path in candidates if (root / path).resolve() == root / path and (root / path).exists()]
    for path in present:
        remove(root / path)
    lend(repo, root, present)


def _is_stub(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(withheld.why_stub(opened.read(200)))


def _installed(folder: Path) -> bool:
    return folder.name == "node_modules" or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not _OUTPUT.search(name)]
        yield from (Path(folder, name) for name in names)


def _small_folder(path: Path, times: int = 1) -> list[Path] | None:
    files, size = [], 0
    for file in _files(path):
        if file.is_file():
            files.append(file)
            size += file.stat().st_size
        if size > _COPY_BYTES * times or len(files) > _COPY_FILES * times:
            return None
    return files
