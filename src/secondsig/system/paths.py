"""Paths as text, in one spelling: forward slashes, and on Windows a drive in capitals, as in `C:/Users`."""

import os
import re
import sys
from functools import cache, reduce
from pathlib import Path

WINDOWS = sys.platform == "win32"
_DRIVE = re.compile(r"([A-Za-z]):(?:[/\\]|$)")
_DRIVE_ON_WINDOWS = re.compile(r"(?:(?://[?.]/)?([A-Za-z]):|(?:/mnt|/cygdrive)?/([A-Za-z]))(?:/|$)")
_OF_GIT_BASH = re.compile(r"/(bin|dev|etc|home|proc|tmp|usr|var)(/|$)")


def spelled(path: str | os.PathLike[str]) -> str:
    """On Windows `C:\\x`, `c:/x`, Git Bash's `/c/x` and WSL's `/mnt/c/x` are all `C:/x`."""
    text = os.fspath(path)
    if not WINDOWS:
        return text
    text = text.replace("\\", "/")
    drive = _DRIVE_ON_WINDOWS.match(text)
    return f"{(drive[1] or drive[2]).upper()}:/{text[drive.end() :]}" if drive else text


def joined(folder: str, path: str) -> str:
    """With `..` left in. Under WSL a drive is its mount, and where there are no drives it counts as the root."""
    if WINDOWS:
        path = spelled(path)
        return path if _OF_GIT_BASH.match(path) else spelled(os.path.join(folder, path))
    if path[1:2] == ":" and (drive := _DRIVE.match(path)):
        mount = f"/mnt/{drive[1].lower()}"
        return f"{mount if os.path.isdir(mount) else ''}/" + path[drive.end() :].replace("\\", "/")
    return os.path.join(folder, path)


def normal(path: str) -> str:
    return spelled(os.path.normpath(path))


def relative(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    """A path on another drive stays as it is."""
    try:
        return spelled(os.path.relpath(path, start))
    except ValueError:
        return spelled(path)


def real(path: str | os.PathLike[str], seen: dict[str, str] | None = None) -> str:
    """realpath, in the letter case that is on disk. Paths that share `seen` look at each folder once."""
    path, seen = spelled(path), {} if seen is None else seen
    if path not in seen:
        seen[path] = _real_on_windows(path) if WINDOWS else _real(path, seen)
    return seen[path]


def resolved(path: str | os.PathLike[str]) -> Path:
    return Path(real(path))


def _real(path: str, seen: dict[str, str]) -> str:
    folder, _, name = path.rpartition("/")
    if name not in ("", ".", "..") and path[0] == "/" and len(path) < 256 and not os.path.islink(path):
        return child(folder and real(folder, seen), name)
    return reduce(child, os.path.realpath(path).split("/")[1:], "")


def _real_on_windows(path: str) -> str:
    if f"{path}/".startswith("/tmp/"):
        path = _temp() + path.removeprefix("/tmp")
    return normal(path) if _OF_GIT_BASH.match(path) else spelled(os.path.realpath(path))


@cache
def _temp() -> str:
    import tempfile

    return tempfile.gettempdir()


def child(folder: str, name: str) -> str:
    """Windows, macOS and WSL's drives find `.ENV` when the file is `.env`. This gives the name that is on disk."""
    folder = folder.rstrip("/")
    if (sys.platform != "linux" or folder.startswith("/mnt/")) and os.path.lexists(f"{folder}/{name.swapcase()}"):
        try:
            names = os.listdir(f"{folder}/")
        except OSError:
            names = []
        if name not in names and os.path.lexists(f"{folder}/{name}"):
            name = next((each for each in names if each.casefold() == name.casefold()), name)
    return f"{folder}/{name}"
