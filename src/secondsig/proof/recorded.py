"""The proof as the ledger has it. Light enough for a hook to import."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from secondsig.core.change import Change, digest
from secondsig.core.evidence import Evidence, Outcome
from secondsig.ledger.records import Cell, Proof
from secondsig.repo import borrowed
from secondsig.repo.git import Repo
from secondsig.repo.snapshot import Snapshot
from secondsig.system.files import stamp
from secondsig.workspace import Workspace

TESTS, UNTAMPERED, RED, TOOLS, MUTANTS = "tests", "untampered", "red", "tools", "mutants"
NOT_REACHED = "waits for the tests to pass"


@lru_cache(4)
def _ignored(repo: Repo, observed: int) -> list[str]:
    """Once for each look at the tree: this walks all of it."""
    return borrowed.ignored(repo)


def fingerprint(ws: Workspace, watched: Iterable[str], ignored: Sequence[str] | None = None) -> str:
    """Changes when a package is installed or an ignored file is generated."""
    if ignored is None:
        seen = ws.ledger.get(Snapshot, ws.worktree)
        ignored = _ignored(ws.repo, seen.taken) if seen else borrowed.ignored(ws.repo)
    local = [str(ws.repo.root / path) for path in ignored]
    settings = (
        ws.settings.tests,
        ws.settings.commands,
        ws.settings.modules,
        ws.settings.features.tools,
        ws.trust.sandbox,
    )
    return digest([stamp(path) for path in (*sorted(watched), *local)], settings)


def find(ws: Workspace, change: Change, *, whole: bool = False, since: int | None = None) -> Proof | None:
    """One made `since` someone asked counts even if other hands changed other files meanwhile, or no wait would end."""
    for row in ws.ledger.rows(Proof, key=change.key, worktree=ws.worktree):
        proof = row.value
        if whole and not proof.whole:
            continue
        if since is not None and row.id > since:
            return proof
        if proof.tree == change.tree and proof.fingerprint == fingerprint(ws, proof.watched):
            return proof
    return None


def keep(
    ws: Workspace,
    change: Change,
    session: str,
    evidence: Iterable[Evidence],
    watched: Iterable[str],
    *,
    whole: bool,
    table: Iterable[Cell] = (),
) -> Proof:
    watched, table = tuple(watched), tuple(table)
    proof = Proof(tuple(evidence), change.tree, watched, fingerprint(ws, watched), whole, table)
    ws.record(proof, change.key, session)
    return proof


def keep_failure(ws: Workspace, change: Change, session: str, cause: str) -> Proof:
    rest = (Evidence(kind, Outcome.NOT_APPLICABLE, NOT_REACHED) for kind in (UNTAMPERED, RED, TOOLS))
    return keep(ws, change, session, (Evidence(TESTS, Outcome.COULD_NOT_RUN, cause), *rest), (), whole=True)
