import click

from secondsig.cli import common
from secondsig.core.errors import SetupError
from secondsig.repo.git import Repo
from secondsig.setup import consent
from secondsig.workspace import trust


def agree(repo: Repo, yes: bool, *also: str) -> None:
    confirm = common.confirmer(yes)
    proposal = consent.propose(repo, confirm, trust.load(repo))
    common.say("\n".join([f"In {repo.root}:", *(f"  {line}" for line in (*also, *consent.describe(repo, proposal)))]))
    if not confirm("Allow this?", True):
        raise SetupError("nothing was changed.")
    trust.save(repo, proposal)


@click.command("trust")
@common.assume_yes
def command(yes: bool) -> None:
    """Accept this repository and its present settings (people only)."""
    common.people_only("trust")
    agree(common.repo(), yes)
    common.say("Trusted.")
