"""The push at a session's end, in a process of its own."""

import os
import signal
import sys
import time
from pathlib import Path

from secondsig.core.errors import SetupError
from secondsig.system import crashes
from secondsig.work.sync import LONGEST_PUSH_S, SyncAttempt
from secondsig.work.sync.exchange import Exchange
from secondsig.workspace import trusted


def _give_up(*_: object) -> None:
    raise SetupError("the remote took too long.")


def main(root: str, session: str) -> None:
    ws = trusted(Path(root), os.environ)
    if ws is None or not ws.settings.sync.auto:
        return
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(LONGEST_PUSH_S)
    try:
        problem = " ".join(Exchange(ws, None).push().held)
    except Exception as error:
        problem = crashes.describe(error, ws.env)
    if problem:
        ws.ledger.put(SyncAttempt(time.time(), ws.masker.clean(problem)[:600]), "", session)
    else:
        ws.ledger.drop(SyncAttempt, "", session)


if __name__ == "__main__":
    main(*sys.argv[1:])
