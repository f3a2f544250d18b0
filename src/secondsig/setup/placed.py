"""Files that are wholly ours, skills and slash commands, in the folders where hosts look for them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from secondsig.hosts import HOSTS, claude_code
from secondsig.hosts.protocol import Host
from secondsig.repo.git import Repo, git, split
from secondsig.setup.spliced import remove_with_folders
from secondsig.system.environment import Env, for_child
from secondsig.system.files import read_text, write_text
from secondsig.work import identity, skills

BEGIN, END = "# secondsig: this machine's own files\n", "# end secondsig\n"


def is_tracked(repo: Repo, path: Path) -> bool:
    listed = git("ls-files", "-z", "--", str(path.resolve()), cwd=repo.main_root, env=for_child(repo.env), check=False)
    return bool(split(listed))


def files(hosts: Iterable[Host], repo: Repo | None, env: Env, *, rules: bool) -> dict[Path, str]:
    project, program, found = repo.main_root if repo else None, identity.program(env), {}
    for host in hosts:
        folder = skills.folder(host, project, env)
        for source in skills.ours(rules=rules):
            found[folder / source.parent.name / source.name] = read_text(source).replace("`secondsig ", f"`{program} ")
        if host is claude_code:
            found |= {folder.with_name("commands") / name: text for name, text in claude_code.command_files().items()}
    return found


def _tracked(repo: Repo | None) -> set[Path]:
    listed = split(repo.git("-C", str(repo.main_root), "ls-files", "-z", "--", ".claude", ".agents")) if repo else ()
    return {repo.main_root / path for path in listed if repo}


def install(wanted: Mapping[Path, str], repo: Repo | None, env: Env) -> list[str]:
    """Returns the names left out because the person has their own."""
    taken, tracked = [], _tracked(repo)
    for path, text in wanted.items():
        if (existing := read_text(path)) and (skills.MARK not in existing or path in tracked):
            taken.append(f"/{path.parent.name if path.name == skills.FILE else path.stem}")
        elif existing != text + skills.MARK:
            write_text(path, text + skills.MARK)
    _exclude(repo, env)
    return sorted(set(taken))


def _written(repo: Repo | None, env: Env) -> list[Path]:
    tracked, possible = _tracked(repo), files(HOSTS.values(), repo, env, rules=True)
    return [path for path in possible if path not in tracked and skills.MARK in read_text(path)]


def uninstall(repo: Repo | None, env: Env) -> None:
    for path in _written(repo, env):
        remove_with_folders(path)
    _exclude(repo, env)


def _exclude(repo: Repo | None, env: Env) -> None:
    """Keep what we wrote out of commits, without touching the project's .gitignore."""
    if repo is None:
        return
    file, root = repo.common_dir / "info" / "exclude", repo.main_root
    hooks = claude_code.hooks_file(root, env)
    paths = [path.resolve() for path in (*_written(repo, env), *[hooks] * ("secondsig" in read_text(hooks)))]
    lines = "".join(f"/{path.relative_to(root).as_posix()}\n" for path in paths if path.is_relative_to(root))
    text, block = read_text(file), BEGIN + lines + END if lines else ""
    before, marked, rest = text.partition(BEGIN)
    if (updated := before + block + rest.partition(END)[2] if marked else block + text) != text:
        write_text(file, updated)
