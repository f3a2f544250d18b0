"""Run a project's command so that it writes only to scratch, temp and caches, and sees no credentials."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from secondsig.core.errors import CouldNotRun
from secondsig.repo import borrowed
from secondsig.repo.scratch import Scratch, scratch
from secondsig.repo.snapshot import Snapshot
from secondsig.system import process, sandbox
from secondsig.system.environment import Env, cache_dir, config_dir, for_child, home, which, without_keys
from secondsig.toolchains import python
from secondsig.workspace import Workspace


class Bench:
    """A scratch checkout with the project's dependencies, ready to run its commands."""

    def __init__(self, ws: Workspace, checkout: Scratch, temp: Path) -> None:
        self.ws, self.temp, self.root, self._checkout = ws, temp, checkout.root, checkout
        self.live_roots = list(dict.fromkeys((ws.repo.root, ws.repo.main_root)))
        self.environment = python.project_environment(self.live_roots, ws.env)
        self.env = {**without_keys(for_child(ws.env), ws.settings.tests.pass_env), "TMPDIR": str(temp)}
        self._ignored = borrowed.ignored(ws.repo)
        seen = ws.ledger.get(Snapshot, ws.worktree)
        self._stubbed = list(seen.withheld) if seen else []
        self._passed = [self._located(name) for name in ws.settings.tests.pass_files]
        keys = borrowed.credentials_among(ws.repo, [*self._ignored, *self._stubbed])
        self.hidden = [path for path in keys if path not in self._passed]

    def _located(self, name: str) -> Path:
        return home(self.ws.env) / name[2:] if name.startswith("~/") else self.ws.repo.root / name

    def load(self, tree: str) -> None:
        self._checkout.fill(tree)
        self._checkout.commit(tree)
        borrowed.replace_placeholders(self.ws.repo, self.root, self._stubbed)
        borrowed.lend(self.ws.repo, self.root, self._ignored)
        for file in self._passed:
            if (path := self.ws.repo.relative(file)) and file.is_file() and not (self.root / path).exists():
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, self.root / path)

    def run(self, argv: Sequence[str], variables: Env, cancelled: process.CancelCheck) -> process.Finished:
        self.root.mkdir(parents=True, exist_ok=True)
        if name := self.ws.trust.sandbox:
            argv = sandbox.confined(name, self._rules(), self.root, argv)
            if not (program := which(argv[0], self.ws.env)):
                raise CouldNotRun(f"the sandbox ({name}) is gone; install it again")
            argv = [program, *argv[1:]]
        env = {**self.env, "PWD": str(self.root), **variables}
        return process.run(argv, cwd=self.root, env=env, timeout=self.ws.settings.tests.timeout_s, cancelled=cancelled)

    def _rules(self) -> sandbox.Rules:
        env = self.ws.env
        # These may lie inside a temp or cache folder.
        guarded = [*self.live_roots, self.ws.repo.common_dir, home(env), config_dir(env), cache_dir(env)]
        guarded += filter(None, (self.environment, Path(sys.prefix)))
        return {
            **dict.fromkeys([Path("/tmp"), *sandbox.cache_paths(env)], "write"),
            **dict.fromkeys(guarded, "read"),
            **dict.fromkeys([*sandbox.credential_paths(env), *self.hidden], "deny"),
            **dict.fromkeys(self._passed, "read"),
            **dict.fromkeys([self.root, self.temp], "write"),
        }


@contextmanager
def bench(ws: Workspace) -> Iterator[Bench]:
    with (
        scratch(ws.repo, "tests") as checkout,
        tempfile.TemporaryDirectory(prefix="secondsig-run-", ignore_cleanup_errors=True) as temp,
    ):
        yield Bench(ws, checkout, Path(temp).resolve())
