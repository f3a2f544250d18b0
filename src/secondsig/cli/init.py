import os

import click

from secondsig.cli import common, trust
from secondsig.core.errors import SetupError
from secondsig.hosts import claude_code
from secondsig.setup.hooks import Installation
from secondsig.system.environment import which
from secondsig.system.secrets import Masker


@click.command("init")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    type=click.Choice([claude_code.NAME, "claude-code"]),
    help="The agent to hook into.",
)
@click.option("--user", is_flag=True, help="Hook into every session of yours. Each repository still needs `trust`.")
@common.assume_yes
def command(hosts: tuple[str, ...], user: bool, yes: bool) -> None:
    """Hook into Claude Code and trust this repository (people only)."""
    common.people_only("init")
    repo = common.find_repo() if user else common.repo()
    installation = Installation(None if user else repo, os.environ)
    installation.check()
    found = "" if hosts or which(claude_code.NAME, os.environ) else " (not installed yet)"
    agent = f"Agent:     Claude Code{found}, with hooks in {installation.file}"
    if repo:
        trust.agree(repo, yes, agent)
    else:
        common.say(agent)
        if not common.confirmer(yes)("Go ahead?", True):
            raise SetupError("nothing was changed.")
    if taken := installation.install():
        common.say(f"You have your own {', '.join(taken)}, so use /secondsig for ours.")
    # Compile the secret rules now, and not during the first prompt.
    Masker(os.environ).load()
    if problem := installation.prove():
        raise SetupError(f"the hooks are installed but do not run: {problem}. Reinstall secondsig and try again.")
    common.say(
        "The hook answers. "
        + ("Work in Claude Code as always." if repo else "Run `secondsig trust` in each repository.")
    )
