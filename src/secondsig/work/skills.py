"""Our skills, where hosts look for skills, and whether the person has one of their own installed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from secondsig.hosts import claude_code
from secondsig.hosts.protocol import Host
from secondsig.system.environment import Env, home
from secondsig.system.files import ASSETS

FILE, OURS, RULES = "SKILL.md", ASSETS / "plugin" / "skills", ASSETS / "rule-skills"
MARK = "<!-- Written by `secondsig init`, removed by `secondsig uninstall`. -->\n"


def ours(*, rules: bool) -> list[Path]:
    return sorted(file for place in (OURS, *[RULES] * rules) for file in place.glob(f"*/{FILE}"))


def folder(host: Host, project: Path | None, env: Env) -> Path:
    if host is claude_code and project is None:
        return claude_code.hooks_file(None, env).with_name("skills")
    return (project or home(env)) / host.SKILLS


def _folders(host: Host, project: Path, env: Env) -> Iterator[tuple[str, Path]]:
    """Each with the prefix of its skills' names."""
    own = home(env) / f".{host.NAME}" / "skills"
    yield from (("", place) for place in (folder(host, project, env), folder(host, None, env), own))
    if host is claude_code:
        user = host.hooks_file(None, env)
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            plugins = json.loads((user.parent / "plugins" / "installed_plugins.json").read_bytes())["plugins"]
            files = (user, project / ".claude" / "settings.json", host.hooks_file(project, env))
            settings = (json.loads(file.read_bytes()) for file in files if file.is_file())
            enabled = {name: on for each in settings for name, on in each.get("enabledPlugins", {}).items()}
            for name in (name for name in plugins if enabled.get(name)):
                yield f"{name.partition('@')[0]}:", Path(plugins[name][0]["installPath"], "skills")


def is_installed(name: str, host: Host, project: Path, env: Env) -> bool:
    """`name` may bear a plugin's, as in "toolkit:brainstorming"."""
    return any(
        (place / name.removeprefix(prefix) / FILE).is_file()
        for prefix, place in _folders(host, project, env)
        if name.startswith(prefix) or ":" not in name
    )
