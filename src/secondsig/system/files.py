"""Small file operations that several parts share."""

import os
import shutil
from pathlib import Path

from secondsig.core.errors import SetupError
from secondsig.system.native import native

ASSETS = Path(__file__).parent.parent / "assets"


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def read_text(path: Path) -> str:
    """A file that a person keeps, with its line ends and any BOM untouched. A missing one is empty."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    """All or nothing, through a symlink, keeping the file's mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    draft.touch()
    if path.exists():
        shutil.copymode(path, draft)
    draft.write_bytes(text.encode(errors="surrogateescape"))
    native.replace(draft, path)


def stamp(path: Path | str) -> tuple[int, ...]:
    """Changes whenever the file, or the list of a folder's entries, does."""
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return native.changed_ns(path, found), found.st_size, found.st_ino


def clock(folder: Path) -> int:
    """Now, as this file system would stamp it. Its clock is coarser than the system's, and may be another machine's."""
    os.utime(folder)
    return native.changed_ns(folder, folder.stat())
