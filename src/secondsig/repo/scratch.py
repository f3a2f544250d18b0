"""Checkouts of a snapshot, away from the working tree. They are kept, so the next costs only the difference."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from secondsig.core.change import digest
from secondsig.repo import objects
from secondsig.repo.git import Repo, git, joined
from secondsig.system import process
from secondsig.system.environment import cache_dir, for_child
from secondsig.system.files import private_dir, read_text
from secondsig.system.locks import Lock
from secondsig.system.native import native

NOBODY = ("-c", "user.name=secondsig", "-c", "user.email=secondsig@localhost")
UNFINISHED = "unfinished"
OWNER = "repository"
"""Names the repository that a checkout is of. It is written at each use."""


class Scratch:
    """Code that runs in `root` can write its `.git`, so our own git calls use a folder beside it."""

    def __init__(self, repo: Repo, slot: Path) -> None:
        self.repo, self.slot = repo, slot
        self.root = slot / "tree" / (repo.main_root.name or "project")
        self._control = slot / "control"
        self._tag = digest(str(slot))

    def fill(self, tree: str, *, links: bool = True) -> None:
        """Make `root` hold exactly this tree, in an empty repository of its own."""
        unfinished = self.slot / UNFINISHED
        if unfinished.exists():
            # The last to fill it failed or was killed, and its git may still be writing here.
            process.kill_tagged(self._tag)
            for part in (self._control, self.root.parent, self.slot / "filled"):
                remove(part)
        unfinished.touch()
        self._fill(tree, links)
        unfinished.unlink()

    def _fill(self, tree: str, links: bool) -> None:
        own = self.root / ".git"
        if not (self._control / "info" / "attributes").exists():
            self._init(self._control, tree, "--bare")
            (private_dir(self._control / "info") / "attributes").write_bytes(b"* -filter\n")
        remove(own)
        native.drop_foreign_links(private_dir(self.root))
        self._forget_bytecode(tree)
        self._git("clean", "-ffdxq", "-e", "__pycache__")
        self._git("-c", f"core.symlinks={links and native.can_symlink(self.slot)}", "read-tree", "--reset", "-u", tree)
        self._init(self.root, tree)

    def _forget_bytecode(self, tree: str) -> None:
        """Python knows a source by its size and its time in seconds, which two versions may well share."""
        memo = self.slot / "filled"
        earlier = read_text(memo)
        changed = (
            objects.differences(self.repo, earlier, tree)
            if earlier and self.repo.resolve(f"{earlier}^{{tree}}")
            else None
        )
        if changed is None:
            self._git("clean", "-ffdxq")
        for folder in {(self.root / path).parent / "__pycache__" for path in changed or () if path.endswith(".py")}:
            if folder.resolve() == folder:
                remove(folder)
        memo.write_bytes(tree.encode())

    def commit(self, tree: str) -> None:
        """For code that asks git about its project. This lets the checkout read the real object store."""
        own = self.root / ".git"
        stores = (self.repo.objects.as_posix(), (self.repo.common_dir / "objects").as_posix())
        (private_dir(own / "objects" / "info") / "alternates").write_bytes(joined(stores, "\n"))
        shutil.copyfile(self._control / "index", own / "index")
        commit = git(*NOBODY, "commit-tree", "--no-gpg-sign", "-m", "snapshot", tree, cwd=self.root, env=self._env)
        (own / "refs" / "heads" / "main").write_bytes(commit)

    @property
    def _env(self) -> dict[str, str]:
        return process.tagged(for_child(self.repo.env), self._tag)

    def _init(self, folder: Path, tree: str, *options: str) -> None:
        hashing = "--object-format=" + ("sha1" if len(tree) == 40 else "sha256")
        git("init", "-q", "--template=", "-b", "main", hashing, *options, str(folder), cwd=self.slot, env=self._env)

    def _git(self, *args: str) -> None:
        env = {**self._env, **self.repo.object_env, "GIT_DIR": str(self._control), "GIT_WORK_TREE": str(self.root)}
        git("-c", "core.fsmonitor=false", *args, cwd=self.root, env=env)


def remove(path: Path) -> None:
    if path.is_dir() and not native.link_target(path):
        native.remove_folder(path)
    elif os.path.lexists(path):
        path.unlink()


def checkouts_dir(repo: Repo, purpose: str) -> Path:
    """Sorted by purpose first, so that a reviewer can be kept from all unmasked checkouts with one rule."""
    return cache_dir(repo.env) / "checkouts" / purpose


def discard_all(repo: Repo) -> None:
    folder = checkouts_dir(repo, "")
    for slot in (*folder.glob(f"*/{repo.id}-*"), *folder.glob(f"plain/*/{repo.id}-*")):
        with suppress(OSError):
            remove(slot)


def discard_idle(repo: Repo, before: float) -> None:
    """The checkouts of any repository that is gone or has not used them since then, and its reviewers' desks."""
    folder, in_use = checkouts_dir(repo, ""), set()
    desks = list(folder.glob("reviewers/*-0"))
    for slot in {*folder.glob("*/*-*[0-9]"), *folder.glob("plain/*/*-*[0-9]")} - {*desks}:
        with suppress(OSError), Lock(slot.with_suffix(".lock")).held(wait=False) as had:
            owner = slot / OWNER
            wanted = owner.exists() and owner.stat().st_mtime >= before and os.path.exists(owner.read_bytes())
            if had is None or wanted:
                in_use.add(slot.name.partition("-")[0])
            else:
                (slot / UNFINISHED).touch()
                remove(slot / "tree")
                remove(slot)
                slot.with_suffix(".lock").unlink()
    # A reviewer is at its desk only while it holds a checkout.
    for desk in (each for each in desks if each.name.partition("-")[0] not in in_use):
        with suppress(OSError):
            remove(desk)


@contextmanager
def scratch(repo: Repo, purpose: str) -> Iterator[Scratch]:
    """The first checkout for this purpose that nobody is using."""
    private_dir(cache_dir(repo.env))
    for number in itertools.count():
        slot = private_dir(checkouts_dir(repo, purpose)).resolve() / f"{repo.id}-{number}"
        with Lock(slot.with_suffix(".lock")).held(wait=False) as had:
            if had is not None:
                (private_dir(slot) / OWNER).write_bytes(os.fsencode(repo.common_dir))
                yield Scratch(repo, slot)
                return
