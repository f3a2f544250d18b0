"""A worktree together with its ledger and what may run there."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from secondsig.core.change import digest
from secondsig.core.finding import Finding, Weight
from secondsig.ledger.records import Numbered, Remark, Session
from secondsig.ledger.store import Ledger, open_ledger
from secondsig.repo.git import Repo, enclosing
from secondsig.system.environment import Env, state_dir
from secondsig.system.files import private_dir
from secondsig.system.locks import Lock
from secondsig.system.process import is_gone
from secondsig.system.secrets import Masker
from secondsig.workspace import trust

FINAL = ("withdrawn", "signed", "waived")
"""Rulings that hold for any content. "fixed" holds only for the content that was ruled on."""


def user_ledger(env: Env) -> Ledger:
    return open_ledger(state_dir(env))


class Workspace:
    def __init__(self, repo: Repo, allowed: trust.Trust) -> None:
        self.repo, self.trust, self.settings, self.env = repo, allowed, allowed.settings, repo.env
        self.worktree = digest(str(repo.git_dir.relative_to(repo.common_dir)))
        self.ledger = open_ledger(repo.store)
        self.transcripts = repo.store / "transcripts"

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.env)

    def lock(self, *name: str) -> Lock:
        return Lock(private_dir(self.repo.store / "locks") / digest(self.worktree, name))

    def record(self, value: msgspec.Struct, key: str = "", session: str = "") -> None:
        self.ledger.add(value, key, worktree=self.worktree, session=session)

    def alive(self, session: str) -> bool:
        """A host that was killed never says that its session ended."""
        known = self.ledger.get(Session, "", session)
        return known is None or not (known.ended or (known.pid and is_gone(known.pid)))

    def file_finding(self, finding: Finding, session: str, *, lasting: bool = False) -> Finding:
        """Give it the next id. A `lasting` one, such as a test that goes on failing, keeps the id it had."""
        signable = finding.weight is Weight.NEEDS_SIGNATURE
        # A signature is for content, whoever asks, and holds as long as the content does.
        identity = digest("" if signable else session, finding.rule, finding.path, finding.title, finding.cited)
        with self.ledger.transaction():
            known = self.ledger.get(Numbered, self.worktree, identity) if lasting else None
            if known is None or (self.closed(f"F{known.number}") and not signable):
                known = Numbered((self.ledger.get(Numbered, "") or Numbered(0)).number + 1)
                self.ledger.put(known, "")
            if lasting:
                self.ledger.put(known, self.worktree, identity)
            numbered = msgspec.structs.replace(finding, id=f"F{known.number}")
            self.record(numbered, numbered.id, session)
        return numbered

    def finding(self, id_: str) -> Finding | None:
        row = self.ledger.last(Finding, key=id_)
        return row.value if row else None

    def remarks(self, id_: str) -> list[Remark]:
        return [row.value for row in reversed(self.ledger.rows(Remark, key=id_))]

    def closed(self, id_: str) -> bool:
        return any(remark.status in FINAL for remark in self.remarks(id_))

    def upheld(self, id_: str) -> bool:
        return any(remark.status == "upheld" for remark in self.remarks(id_))

    def standing(self, ids: Iterable[str]) -> list[Finding]:
        return [found for id_ in dict.fromkeys(ids) if not self.closed(id_) and (found := self.finding(id_))]


def trusted(folder: Path, env: Env) -> Workspace | None:
    """The innermost repository around a folder that a person has trusted."""
    for repo in enclosing(folder, env):
        if allowed := trust.load(repo):
            return Workspace(repo, allowed)
    return None
