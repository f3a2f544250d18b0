"""Read a snapshot without checking it out."""

from collections.abc import Iterable
from functools import cached_property

from secondsig.core.change import Entry
from secondsig.repo import objects
from secondsig.repo.git import Repo, split


class Tree:
    def __init__(self, repo: Repo, id_: str) -> None:
        self.repo, self.id = repo, id_
        self._texts: dict[str, str] = {}

    @cached_property
    def files(self) -> dict[str, Entry]:
        return objects.listing(self.repo, self.id)

    def __contains__(self, path: str) -> bool:
        return path in self.files

    def texts(self, paths: Iterable[str], *, keep: bool = True) -> dict[str, str]:
        """With one git call. An absent file is empty."""
        paths = list(paths)
        unread = {path: self.files.get(path, "") for path in paths if path not in self._texts}
        blobs = objects.read_blobs(self.repo, unread.values())
        read = {path: blobs.get(entry, b"").decode("utf-8-sig", "replace") for path, entry in unread.items()}
        self._texts |= read if keep else {}
        return {path: read[path] if path in read else self._texts[path] for path in paths}

    def text(self, path: str) -> str:
        return self.texts([path])[path]

    def mentioning(self, words: Iterable[str]) -> list[str]:
        patterns = [part for word in words for part in ("-e", word)]
        found = self.repo.git("grep", "-lzIF", *patterns, self.id, "--", check=False) if patterns else b""
        return [row.partition(":")[2] for row in split(found)]
