import click

from secondsig.cli import common
from secondsig.views import reports
from secondsig.work import checking

base = click.option("--base", metavar="REF", help="Compare with this revision.  [default: HEAD]")
fresh = click.option("--fresh", is_flag=True, help="Run again, even on content that was seen before.")


def run(base: str | None, fresh: bool, as_json: bool, *, review: bool) -> None:
    caller = common.caller(runs=True)
    standing = checking.check(caller.ws, base, review=review, fresh=fresh, agent=caller.agent or "")
    text = reports.verdict_text(standing, bodies=True)
    common.finish(text, reports.as_json([standing]), as_json, reports.exit_status([standing]))


@click.command("check")
@base
@fresh
@common.as_json
def command(base: str | None, fresh: bool, as_json: bool) -> None:
    """Test the working tree's changes. No model is called."""
    run(base, fresh, as_json, review=False)
