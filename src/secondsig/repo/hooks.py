"""Put our line into git's hooks without disturbing those that are there.

A shell hook, as husky, lefthook and pre-commit write them, keeps its name and place: our block runs the rest of the
script first and judges afterwards, so it sees what a formatter staged. Any other hook is renamed and run the same way.
"""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from secondsig.repo.git import Repo, joined, split
from secondsig.system import paths
from secondsig.system.files import private_dir, write_text
from secondsig.system.native import native

NAMES = ("pre-commit", "pre-merge-commit", "commit-msg", "pre-push")
MOVED = ".before-secondsig"
LINKS = "secondsig-hooks"
OWN = "#!/bin/sh\n# Written by secondsig.\n"
_BLOCK = re.compile(r"# secondsig begin\n.*?# secondsig end\n", re.DOTALL)
_SHELL = re.compile(r"#!.*\b(ba|da|z|k)?sh\b.*\n")
# Git Bash has its own numbers for processes, and its own names for folders.
_CALLER = '"$(pwd -W)" "$(cat /proc/$$/winpid)"' if paths.WINDOWS else '"$PWD" $$'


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
    """pre-push reads its refs from stdin, so both the rest of the script and we must be given them."""
    argv = [paths.spelled(argv[0]), *argv[1:]]
    return f"""# secondsig begin
case $0 in */*) me=$0 ;; *) me=./$0 ;; esac
if [ "${{SECONDSIG_HOOK:-}}" != "$PWD/$me" ]; then
  given={"$(cat; echo .)" if name == "pre-push" else "."}
  printf '%s' "${{given%.}}" | SECONDSIG_HOOK="$PWD/$me" "$me" "$@" || exit
  if [ -x {shlex.quote(argv[0])} ] && [ -f {shlex.quote(client.as_posix())} ]; then
    printf '%s' "${{given%.}}" | {shlex.join(argv)} git {name} {_CALLER} "$@"
  else
    echo 'secondsig has moved, so this was not checked. Run: secondsig init' >&2
  fi
  exit
fi
# secondsig end
"""


def _text(hook: Path) -> str:
    return hook.read_bytes().decode(errors="surrogateescape") if hook.is_file() else ""


def in_place(repo: Repo, argv: Sequence[str], client: Path) -> bool:
    place = folder(repo)
    return place is not None and all(_block(name, argv, client) in _text(place / name) for name in NAMES)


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
                _link_by_its_name(repo, hook)
            earlier = shlex.quote((repo.common_dir / LINKS / name).as_posix())
            write_text(hook, OWN.replace("\n", f"\n{block}", 1) + f'[ ! -x {earlier} ] || exec {earlier} "$@"\n')
        hook.chmod(hook.stat().st_mode | 0o100)
    return place is not None


def _link_by_its_name(repo: Repo, hook: Path) -> None:
    """A hook may look at its own name, and for files beside it."""
    links = private_dir(repo.common_dir / LINKS)
    for entry in hook.parent.iterdir():
        link = links / entry.name.removesuffix(MOVED)
        if entry.name not in NAMES and not os.path.lexists(link):
            native.link(link, Path(paths.relative(entry, links)))


def uninstall(repo: Repo) -> None:
    shutil.rmtree(repo.common_dir / LINKS, ignore_errors=True)
    for place in filter(None, {folder(repo), repo.common_dir / "hooks"}):
        # pre-commit moves a hook that it finds to `.legacy`, and lefthook to `.old`.
        for hook in (place / (name + ending) for name in NAMES for ending in ("", ".legacy", ".old")):
            text = _text(hook)
            if not _BLOCK.search(text):
                continue
            if (rest := _BLOCK.sub("", text)).startswith(OWN):
                hook.unlink()
                if os.path.lexists(moved := hook.with_name(hook.stem + MOVED)):
                    moved.rename(hook)
            else:
                write_text(hook, rest)
