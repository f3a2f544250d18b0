import click

from secondsig.cli import common
from secondsig.work import verbs


@click.command("cancel")
def command() -> None:
    """End the tests or the review in progress."""
    caller = common.caller()
    common.say(verbs.cancel(caller.ws, caller.session, by_person=caller.agent is None))
