import click

from secondsig.cli import common
from secondsig.work import verbs


@click.command("approve")
def command() -> None:
    """Approve this worktree's content as it is now (people only).

    That is your verification and your signature, and stands in for evidence that could not be had.
    """
    common.people_only("approve")
    common.say(verbs.approve(common.caller().ws, ""))
