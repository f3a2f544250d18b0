"""Any program as a reviewer: the prompt on stdin, the answer on stdout. It keeps no thread."""

import hashlib
from pathlib import Path

from secondsig.core.settings import ReviewSettings
from secondsig.models.protocol import Ask, Said
from secondsig.system.environment import Env, which
from secondsig.system.process import last_line

VENDOR = "your command"
LOGIN = "check the command's own login"
TOKENS_ACCUMULATE = False


def _argv(settings: ReviewSettings, project: Path) -> list[str]:
    """Paths are the project's, not those of the checkout under review."""
    return [
        str(project / word) if len(word) < 255 and (project / word).is_file() else word for word in settings.command
    ]


def script_digests(settings: ReviewSettings, project: Path) -> dict[str, str]:
    """The project's own files that the command names. An agent could rewrite its reviewer there."""
    files = (Path(word) for word in _argv(settings, project) if Path(word).is_relative_to(project))
    return {
        file.relative_to(project).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if file.is_file()
    }


def program(settings: ReviewSettings, project: Path, env: Env) -> str | None:
    return which(_argv(settings, project)[0], env) if settings.command else None


def call(ask: Ask) -> Said:
    place = Path(ask.shell.copy) if ask.shell else ask.checkout
    done = ask._replace(checkout=place).run(_argv(ask.settings, ask.project))
    if done.code == 0:
        return Said(0, done.stdout)
    return Said(done.code, problem=f"exit {done.code}: {last_line(done.stderr or done.stdout) or 'no message'}")
