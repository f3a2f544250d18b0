import click

from secondsig.cli import check, common


@click.command("review")
@check.base
@check.fresh
@common.as_json
def command(base: str | None, fresh: bool, as_json: bool) -> None:
    """Test the working tree's changes, then have them reviewed."""
    check.run(base, fresh, as_json, review=True)
