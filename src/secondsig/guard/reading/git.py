"""Split a git invocation into its global options, subcommand and arguments."""

import shlex
from contextlib import suppress
from typing import NamedTuple

from secondsig.core.options import options
from secondsig.guard.reading.invocation import UNKNOWN, Invocation, absolute

_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")


class GitCall(NamedTuple):
    cwd: str
    """After `-C` and `--work-tree`."""
    config: dict[str, str]
    """From `-c`, `--config-env` and GIT_CONFIG_KEY_n, with keys in lower case."""
    subcommand: str
    """After aliases in `config`. One that runs a shell command is that command, with its leading `!`."""
    arguments: tuple[str, ...]


def git_call(invocation: Invocation) -> GitCall | None:
    if invocation.program != "git":
        return None
    given, cwd, words = invocation.assignments, invocation.cwd, list(invocation.arguments)
    config = {
        key.lower(): given.get(name.replace("KEY", "VALUE"), UNKNOWN)
        for name, key in given.items()
        if name.startswith("GIT_CONFIG_KEY_")
    }
    for _ in range(10):
        found = options(words, _VALUED, stop=True)
        for name, value in found.given:
            key, _equals, setting = value.partition("=")
            if name in ("-C", "--work-tree"):
                cwd = absolute(value, cwd)
            elif name in ("-c", "--config-env"):
                config[key.lower()] = setting if name == "-c" else UNKNOWN
        words = found.operands or [""]
        alias = config.get(f"alias.{words[0].lower()}")
        if alias is None:
            break
        with suppress(ValueError):
            words[:1] = [alias] if alias.startswith("!") else shlex.split(alias[:4096])
    return GitCall(cwd, config, words[0] if words else "", tuple(words[1:]))
