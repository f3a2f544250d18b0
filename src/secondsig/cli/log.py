import click
import msgspec

from secondsig.cli import common
from secondsig.views import reports
from secondsig.work import verbs


@click.command("log")
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), default=50, show_default=True, help="How many.")
@common.as_json
def command(limit: int, as_json: bool) -> None:
    """List test runs and model calls, with time, exit and tokens."""
    rows = verbs.log(common.caller().ws, limit)
    calls = [{"at": row.at, "session": row.session or None, **msgspec.to_builtins(row.value)} for row in rows]
    common.finish(reports.log_text(rows), {"calls": calls}, as_json)
