import time

import click

from secondsig.cli import common
from secondsig.core.gate import State
from secondsig.views import messages, reports
from secondsig.work import identity, jobs, pauses, verbs
from secondsig.workspace import trust

AGENT_SECONDS = 100
"""Under the two minutes that an agent's shell allows a command."""


@click.command("wait")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after this long.")
@common.as_json
def command(timeout: float | None, as_json: bool) -> None:
    """Wait for the tests and the review of the agents' work."""
    ws, agent = caller = common.caller()
    default = AGENT_SECONDS if agent else ws.settings.review.wait_s
    deadline = time.monotonic() + (default if timeout is None else timeout)
    for each in verbs.standings(ws, caller.session) if trust.load(ws.repo) else ():
        if (each.verdict.state is State.WAITING or each.verdict.unverified) and not pauses.current(ws, each.session):
            jobs.await_verdict(ws, each.session, lambda: time.monotonic() < deadline)
    status = verbs.status(ws, caller.session)
    text = reports.status_text(status, bodies=True)
    if any(each.running and each.verdict.state is State.WAITING for each in status.changes):
        text = messages.still_running(identity.program(ws.env))
    common.finish(text, reports.status_json(status), as_json, reports.exit_status(status.changes))
