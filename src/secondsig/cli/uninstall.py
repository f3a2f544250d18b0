import os

import click

from secondsig.cli import common
from secondsig.context import pointer
from secondsig.repo import hooks, scratch
from secondsig.setup.hooks import Installation
from secondsig.workspace import trust


@click.command("uninstall")
@click.option("--user", is_flag=True, help="Undo `init --user`.")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
def command(user: bool) -> None:
    """Undo `init` (people only). The ledger is kept."""
    common.people_only("uninstall")
    repo = None if user else common.repo()
    installation = Installation(repo, os.environ)
    common.say(
        f"Removed our hooks from {installation.file}."
        if installation.uninstall()
        else f"{installation.file} has no hooks of ours."
    )
    if repo:
        trust.revoke(repo)
        hooks.uninstall(repo)
        pointer.remove_pointer(repo.root)
        scratch.discard_all(repo)
        common.say(f"Nothing runs in this repository now. Its records stay in {repo.store}.")
        if Installation(None, os.environ).present():
            common.say("The hooks for all your repositories remain; `secondsig uninstall --user` removes them.")
