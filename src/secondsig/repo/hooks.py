"""Put our line into git's hooks without disturbing those that are there.

A shell hook, as husky, lefthook and pre-commit write them, keeps its name and place: our block runs the rest of the
script first and judges afterwards, so it sees what a formatter staged. Any other hook is renamed and run the same way.
"""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from secondsig.repo.git import Repo, joined, split
from secondsig.system.files import write_text

NAMES = ("pre-commit", "pre-merge-commit", "commit-msg", "pre-push")
MOVED = ".before-secondsig"
OWN = "#!/bin/sh\n# Written by secondsig.\n"
_BLOCK = re.compile(r"# secondsig begin\n.*?# secondsig end\n", re.DOTALL)
_SHELL = re.compile(r"#!.*\b(ba|da|z|k)?sh\b.*\n")


def folder(repo: Repo) -> Path | None:
    """None where the hooks are committed, or shared with other repositories: those are not ours to edit."""
    path = (repo.root / _configured(repo)).resolve()
    if path.is_relative_to(repo.common_dir):
        return path
    if (inside := repo.relative(path)) is None:
        return None
    names = [f"{inside}/{name}" for name in NAMES]
    return (
        path
        if len(split(repo.git("check-ignore", "-z", "--stdin", stdin=joined(names), check=False))) == len(names)
        else None
    )


def _configured(repo: Repo) -> str:
    """Our own git calls switch hooks off on the command line, which is the last value listed."""
    values = split(repo.git("config", "-z", "--type=path", "--get-all", "core.hooksPath"))[:-1]
    return values[-1] if values else str(repo.common_dir / "hooks")


def _block(name: str, argv: Sequence[str], client: Path) -> str:
    feed = """printf '%s' "$given" | """ if name == "pre-push" else ""
    read = "  given=$(cat; echo .); given=${given%.}\n" if feed else ""
    return (
        f'# secondsig begin\nif [ "${{SECONDSIG_HOOK:-}}" != "$PWD/$0" ]; then\n{read}'
        f'  {feed}SECONDSIG_HOOK="$PWD/$0" "$0" "$@" || exit\n'
        f"  [ -x {shlex.quote(argv[0])} ] && [ -f {shlex.quote(str(client))} ] || "
        "{ echo 'secondsig has moved, so this was not checked. Run: secondsig init' >&2; exit 0; }\n"
        f'  {feed}{shlex.join(argv)} git {name} "$PWD" $$ "$@"{"" if feed else " </dev/null"}\n'
        "  exit\nfi\n# secondsig end\n"
    )


def _text(hook: Path) -> str:
    return os.fsdecode(hook.read_bytes()) if hook.is_file() else ""


def install(repo: Repo, argv: Sequence[str], client: Path) -> bool:
    """Can be repeated, as it must be after another tool rewrites its hooks. Returns whether ours will run."""
    place = folder(repo)
    for name in NAMES if place else ():
        hook, block = Path(place or "", name), _block(name, argv, client)
        text = _text(hook)
        if block in text and os.access(hook, os.X_OK):
            continue
        shebang = _SHELL.match(text)
        if shebang and not hook.is_symlink() and (os.access(hook, os.X_OK) or _BLOCK.search(text)):
            write_text(hook, shebang[0] + block + _BLOCK.sub("", text[shebang.end() :]))
        else:
            if os.path.lexists(hook):
                hook.rename(hook.with_name(name + MOVED))
            write_text(hook, OWN.replace("\n", f"\n{block}", 1) + f'[ ! -x "$0{MOVED}" ] || exec "$0{MOVED}" "$@"\n')
        hook.chmod(hook.stat().st_mode | 0o100)
    return place is not None


def uninstall(repo: Repo) -> None:
    for place in filter(None, {folder(repo), repo.common_dir / "hooks"}):
        # The pre-commit framework moves a hook that it finds to `.legacy`.
        for hook in (place / (name + ending) for name in NAMES for ending in ("", ".legacy")):
            text = _text(hook)
            if not _BLOCK.search(text):
                continue
            if (rest := _BLOCK.sub("", text)).startswith(OWN):
                hook.unlink()
                if os.path.lexists(moved := hook.with_name(hook.name.removesuffix(".legacy") + MOVED)):
                    moved.rename(hook)
            else:
                write_text(hook, rest)
