import os

import click

from secondsig.cli import common, trust
from secondsig.context import pointer
from secondsig.core.errors import SetupError
from secondsig.core.settings import REUSE, ScanSettings, Settings
from secondsig.hosts import claude_code
from secondsig.repo.git import Repo
from secondsig.scan.engine import Engine
from secondsig.setup.hooks import Installation
from secondsig.system.environment import cache_dir, which
from secondsig.workspace import settings_file
from secondsig.workspace import trust as stored_trust


def _interview(repo: Repo) -> None:
    """On the first `init`, unless the team has already chosen."""
    written, usual = settings_file.load(repo.root, repo.env), Settings()
    if (written.workflow, written.language, written.reuse) != (usual.workflow, usual.language, usual.reuse):
        return
    with common.needing_answers():
        answers = {
            "workflow": click.prompt("Workflow", usual.workflow, type=click.Choice(["quiet", "tdd", "full", "plan"])),
            "language": click.prompt("Language of docs and replies", "any").strip(),
            "reuse": click.prompt("Reuse policy", "any", type=click.Choice(["any", *REUSE])),
        }
    settings_file.add(
        repo.root, {name: value for name, value in answers.items() if value not in ("any", usual.workflow)}
    )


@click.command("init")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    type=click.Choice([claude_code.NAME, "claude-code"]),
    help="The agent to hook into.",
)
@click.option("--user", is_flag=True, help="Hook into every session of yours. Each repository still needs `trust`.")
@click.option("--agents-md", is_flag=True, help="Add a short block to AGENTS.md that points to `search` and `map`.")
@common.assume_yes
def command(hosts: tuple[str, ...], user: bool, agents_md: bool, yes: bool) -> None:
    """Hook into Claude Code and trust this repository (people only)."""
    common.people_only("init")
    repo = common.find_repo() if user else common.repo()
    installation = Installation(None if user else repo, os.environ)
    installation.check()
    found = "" if hosts or which(claude_code.NAME, os.environ) else " (not installed yet)"
    agent = f"Agent:     Claude Code{found}, with hooks in {installation.file}"
    if repo:
        if not yes and stored_trust.load(repo) is None:
            _interview(repo)
        trust.agree(repo, yes, agent)
    else:
        common.say(agent)
        if not common.confirmer(yes)("Go ahead?", True):
            raise SetupError("nothing was changed.")
    if repo and agents_md and pointer.add_pointer(repo.root):
        common.say("AGENTS.md now points agents to `secondsig search` and `secondsig map`.")
    if taken := installation.install():
        common.say(f"You have your own {', '.join(taken)}, so use /secondsig for ours.")
    # Compile the secret rules now, and not during the first prompt.
    if not (cache_dir(os.environ) / "rules").exists():
        Engine(None, os.environ, ScanSettings()).message("")
    if problem := installation.prove():
        raise SetupError(f"the hooks are installed but do not run: {problem}. Reinstall secondsig and try again.")
    common.say(
        "The hook answers. "
        + ("Work in Claude Code as always." if repo else "Run `secondsig trust` in each repository.")
    )
