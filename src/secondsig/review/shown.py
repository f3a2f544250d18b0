"""What a reviewer may see of the code: no withheld files, no notebook outputs, and secrets masked."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from secondsig.core.change import ABSENT, Entry, Files, digest
from secondsig.repo import objects, withheld
from secondsig.repo.git import split
from secondsig.repo.scratch import Scratch, scratch
from secondsig.system.files import read_text, write_text
from secondsig.workspace import Workspace

MAX_SCANNED_BYTES = 50 * 2**20
_LOCK_FILE = re.compile(
    r"(^|/)((uv|poetry|pdm|Pipfile|Cargo|yarn|bun|Gemfile|composer)\.lock|go\.sum|[\w-]+-lock\.(json|yaml))$"
)
_HUNK = re.compile(r"^@@ -\d+(?:,\d+)? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Shown(NamedTuple):
    patches: dict[str, str]
    left_out: dict[str, str]
    """Changed files that have no patch, and why."""

    def touches(self, path: str, line: int) -> bool:
        hunks = _HUNK.findall(self.patches.get(path, ""))
        return any(int(start) <= line <= int(start) + int(count or 1) for start, count in hunks)


def visible(ws: Workspace, path: str, content: bytes) -> bytes:
    return ws.masker.mask(withheld.notebook_sources(content) if path.endswith(".ipynb") else content)


def _binary(content: bytes) -> bool:
    """Source with a stray NUL in it is still shown, or one byte would hide a file from review."""
    head = content[:8000]
    return b"\0" in head and (head.count(b"\0") > 4 or "\ufffd" in head[:-4].decode(errors="replace"))


def diff(ws: Workspace, files: Files) -> Shown:
    """Each side is masked as a whole file: in a patch, a key may be cut in half or broken up by plus signs."""
    why_withheld = withheld.reasons(ws.settings)
    left_out = {path: reason for path in files if (reason := why_withheld(path))}
    blobs = objects.read_blobs(ws.repo, (entry for path in files if path not in left_out for entry in files[path]))
    sides: tuple[dict[str, Entry], dict[str, Entry]] = ({}, {})
    for path, entries in files.items():
        if path in left_out:
            continue
        if reason := _unreadable(path, entries, blobs):
            left_out[path] = reason
            continue
        for side, entry in zip(sides, entries, strict=True):
            content = blobs.get(entry)
            if content is None or content.startswith(withheld.STUB):
                side[path] = ABSENT
            elif entry.startswith(objects.LINK):
                side[path] = objects.write_blob(ws.repo, b"symbolic link to " + content + b"\n")
            else:
                masked = visible(ws, path, content)
                side[path] = entry if masked == content else objects.write_blob(ws.repo, masked, entry.split()[0])
        if sides[0][path] == sides[1][path]:
            left_out[path] = "only a masked secret or a notebook's output changed"
    old, new = (objects.graft(ws.repo, objects.empty_tree(ws.repo), side) for side in sides)
    return Shown(_patches(ws, old, new), left_out)


def _unreadable(path: str, entries: tuple[Entry, Entry], blobs: dict[Entry, bytes]) -> str | None:
    old, new = (blobs.get(entry, b"") for entry in entries)
    if any(entry.startswith(objects.SUBMODULE) for entry in entries):
        return "a submodule"
    if re.fullmatch(re.escape(withheld.STUB) + rb"[a-z ]+ [0-9a-f]{24}\n", new):
        return new.removeprefix(withheld.STUB).decode().rpartition(" ")[0]
    if _binary(new or old):
        return "a binary file"
    return "a lock file, which is in your working directory" if _LOCK_FILE.search(path) else None


def _patches(ws: Workspace, old: str, new: str) -> dict[str, str]:
    compare = ("diff-tree", "-r", "-M", old, new)
    fields = iter(split(ws.repo.git(*compare, "-z", "--name-status")))
    paths = [[next(fields) for _ in range(2 if status[0] == "R" else 1)][-1] for status in fields]
    text = ws.repo.git(*compare, "-p", "-U5", "--text", "--no-ext-diff", "--no-textconv").decode(errors="replace")
    patches = re.split(r"^diff --git ", text.replace("\0", "\\0"), flags=re.MULTILINE)[1:]
    return {
        path: "diff --git " + re.sub(r"^index .*\n", "", patch, count=1, flags=re.MULTILINE)
        for path, patch in zip(paths, patches, strict=True)
    }


@contextmanager
def checkout(ws: Workspace, tree: str, *, ahead: bool = False) -> Iterator[Path]:
    """With no history and no symbolic links, either of which would lead to what is masked.

    One that was made `ahead`, and that nobody has been in since, is taken as it is.
    """
    with scratch(ws.repo, "review") as place:
        unused, wanted = place.slot / "unused", digest(tree, ws.settings.exclude)
        ready = read_text(unused) == wanted
        unused.unlink(missing_ok=True)
        if not ready:
            _fill(ws, place, tree)
        if ahead:
            write_text(unused, wanted)
        yield place.root


def _fill(ws: Workspace, place: Scratch, tree: str) -> None:
    memo = place.slot / "scanned.json"
    scanned = json.loads(read_text(memo) or "{}")
    place.fill(tree, links=False)
    why_withheld, clean = withheld.reasons(ws.settings), {}
    for path, entry in objects.listing(ws.repo, tree).items():
        if entry.startswith(objects.SUBMODULE):
            continue
        if why_withheld(path):
            (place.root / path).unlink(missing_ok=True)
        elif scanned.get(path) == entry or _mask_in_place(ws, path, place.root / path):
            clean[path] = entry
    write_text(memo, json.dumps(clean))


def _mask_in_place(ws: Workspace, path: str, file: Path) -> bool:
    """Whether the file could stay as it was."""
    if file.stat().st_size > MAX_SCANNED_BYTES:
        file.unlink()
        return False
    content = file.read_bytes()
    masked = visible(ws, path, content)
    if masked != content:
        file.write_bytes(masked)
    return masked == content
