"""The command line: one small module per verb, imported only when it is used."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from io import TextIOWrapper

import click

from secondsig.core.errors import SetupError
from secondsig.system.environment import AGENT_MARKERS

VERBS = (
    *("demo", "init", "doctor", "trust", "uninstall"),
    *("check", "review", "verify", "status", "show", "log", "wait", "cancel"),
    *("report", "watch", "statusline"),
    *("run", "learn", "next", "task", "worktree", "sync", "reply", "stuck"),
    *("approve", "waive", "settle", "pause"),
    *("search", "map", "scan", "explain", "restore"),
)


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in VERBS else None


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="secondsig")
def secondsig() -> None:
    """Hold AI coding agents to account: their work counts as done once it is tested and independently reviewed.

    Exit status: 0 clear, 1 something blocks, 2 wrong use or set-up, 3 evidence could not be had.
    """


def main() -> None:
    # Unwind, so that no test run or reviewer outlives this process.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # Most commands end within a moment, and collecting what their imports made would be a tenth of that.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # On Windows a pipe would have the local code page, and click would expand `*` and `%NAME%` in any argument.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        if any(os.environ.get(name) for name in AGENT_MARKERS):
            from secondsig.cli import common

            common.leave_to_the_hook(sys.argv[1:])
        secondsig(prog_name="secondsig", windows_expand_args=False)
    except Exception as error:
        from secondsig.system import crashes

        click.echo(f"secondsig: {crashes.describe(error, os.environ)}", err=True)
        sys.exit(2 if isinstance(error, SetupError) else 3)
