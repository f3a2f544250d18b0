from typing import Any

import click

from secondsig.cli import check


@click.command("review")
@check.options
def command(**chosen: Any) -> None:
    """Check the working tree's changes, then have them reviewed."""
    check.run(**chosen, review=True)
