"""Put our hooks and slash commands into Claude Code's settings, and take them out again."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from secondsig.core.change import digest
from secondsig.core.errors import SetupError
from secondsig.hosts import claude_code
from secondsig.ledger.records import Receipt
from secondsig.repo.git import Repo, git, split
from secondsig.setup import json_text
from secondsig.system import client
from secondsig.system.environment import Env, for_child
from secondsig.system.files import read_text, write_text
from secondsig.system.process import last_line
from secondsig.work import identity, slash
from secondsig.workspace import user_ledger

BEGIN, END = "# secondsig: this machine's own files\n", "# end secondsig\n"


def parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except ValueError as error:
        raise SetupError(f"{path} is not valid JSON ({error}). Nothing was changed; mend it and try again.") from None
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict) or not all(isinstance(groups, list) for groups in events.values()):
        raise SetupError(f'{path}: "hooks" must map each event to a list. Nothing was changed; mend it and try again.')
    return dict(settings)


def ours(settings: dict[str, Any]) -> Iterator[tuple[str, int, int, dict[str, Any]]]:
    """Event, group number, hook number and hook, for each that any installation of secondsig wrote."""
    for event, groups in settings.get("hooks", {}).items():
        for number, group in enumerate(groups):
            for position, entry in enumerate(group.get("hooks", ()) if isinstance(group, dict) else ()):
                if isinstance(entry, dict) and f"import {client.NAME}" in str(entry.get("args")):
                    yield event, number, position, entry


class Installation:
    """For one repository, or with none, for the user."""

    def __init__(self, repo: Repo | None, env: Env) -> None:
        self.repo, self.env = repo, env
        self.file = claude_code.settings_file(repo.main_root if repo else None, env)
        self.commands = self.file.with_name("commands")
        self._key = digest(str(self.file))

    def settings(self) -> dict[str, Any]:
        return parsed(read_text(self.file), self.file)

    def present(self) -> bool:
        return any(ours(self.settings()))

    def current(self) -> bool:
        events = self.settings().get("hooks", {})
        return all(group in events.get(name, ()) for name, group in claude_code.registrations(client.line()).items())

    def check(self) -> None:
        """Raises for what would make `install` fail, before anything is written."""
        self.settings()
        if self.repo and self._tracked(self.file):
            raise SetupError(
                f"{self.file} is committed, and our hooks name paths on this machine. "
                "Untrack it (git rm --cached), or run `secondsig init --user`."
            )

    def _tracked(self, path: Path) -> bool:
        root = self.repo.main_root if self.repo else path.parent
        return bool(
            split(git("ls-files", "-z", "--", str(path.resolve()), cwd=root, env=for_child(self.env), check=False))
        )

    def install(self) -> list[str]:
        """Returns the slash commands left out because the person has their own of that name."""
        if not self.current():
            self._add_hooks()
        written, taken = [self.file], []
        for name, text in claude_code.command_files(identity.program(self.env)).items():
            existing = read_text(self.commands / name)
            if existing and (claude_code.COMMAND_MARK not in existing or self._tracked(self.commands / name)):
                taken.append(f"/{name.removesuffix('.md')}")
            else:
                write_text(self.commands / name, text)
                written.append(self.commands / name)
        self._exclude(written)
        return taken

    def _add_hooks(self) -> None:
        text, ledger = self._without_ours(read_text(self.file)), user_ledger(self.env)
        created: list[tuple[str, ...]] = [] if self.file.exists() and text else [()]
        text = text if text.removeprefix("\ufeff").strip() else text + "{}\n"
        if "hooks" not in parsed(text, self.file):
            text = json_text.append(text, (), {}, "hooks")
            created.append(("hooks",))
        for event, group in claude_code.registrations(client.line()).items():
            if event not in parsed(text, self.file)["hooks"]:
                text = json_text.append(text, ("hooks",), [], event)
                created.append(("hooks", event))
            text = json_text.append(text, ("hooks", event), group)
        ledger.put(Receipt(tuple(created)), "", self._key)
        write_text(self.file, text)

    def _without_ours(self, text: str) -> str:
        found = list(ours(parsed(text, self.file)))
        for event, number, position, _ in reversed(found):
            alone = len(parsed(text, self.file)["hooks"][event][number]["hooks"]) == 1
            text = json_text.remove(
                text, ("hooks", event, number) if alone else ("hooks", event, number, "hooks", position)
            )
        receipt = user_ledger(self.env).get(Receipt, "", self._key)
        for place in reversed(receipt.created if receipt and found else ()):
            value: Any = parsed(text, self.file)
            for key in place:
                value = value.get(key) if value else None
            if value in ({}, []):
                text = json_text.remove(text, place) if place else ""
        return text

    def uninstall(self) -> bool:
        """Returns whether there was anything to remove."""
        present = self.present()
        if present:
            text = self._without_ours(read_text(self.file))
            write_text(self.file, text) if text or self.file.is_symlink() else self.file.unlink()
        for name in claude_code.command_files(""):
            if claude_code.COMMAND_MARK in read_text(self.commands / name) and not self._tracked(self.commands / name):
                (self.commands / name).unlink()
        for folder in (self.commands, self.file.parent) if present else ():
            with suppress(OSError):
                folder.rmdir()
        self._exclude([])
        return present

    def _exclude(self, paths: list[Path]) -> None:
        """Keep what we wrote out of commits, without touching the project's .gitignore."""
        if self.repo is None:
            return
        file, root = self.repo.common_dir / "info" / "exclude", self.repo.main_root
        text = read_text(file)
        before, marked, rest = text.partition(BEGIN)
        inside = [path.resolve().relative_to(root) for path in paths if path.resolve().is_relative_to(root)]
        block = BEGIN + "".join(f"/{path.as_posix()}\n" for path in inside) + END if inside else ""
        updated = before + block + rest.partition(END)[2] if marked else block + text
        if updated != text:
            write_text(file, updated)

    def prove(self) -> str | None:
        """Run the line that is really in the settings. Returns what is wrong with it."""
        entry = next((entry for event, *_, entry in ours(self.settings()) if event == "UserPromptExpansion"), None)
        if entry is None:
            return "some hooks are missing"
        payload = {"hook_event_name": "UserPromptExpansion", "command_name": "secondsig", "command_args": slash.PING}
        stdin = json.dumps({**payload, "session_id": f"probe-{digest(entry)}", "cwd": "/"})
        env = {name: value for name, value in for_child(self.env).items() if name != "SECONDSIG_DISABLE"}
        argv = [entry["command"], *entry["args"]]
        try:
            done = subprocess.run(argv, input=stdin, env=env, capture_output=True, text=True, timeout=60, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        return None if slash.PONG in done.stdout else last_line(done.stderr or done.stdout) or "it gave no answer"
