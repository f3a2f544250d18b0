"""Where a bug of ours is written down, for a report."""

import time
import traceback

from secondsig.core.errors import SetupError
from secondsig.core.wording import printable
from secondsig.system.environment import Env, state_dir
from secondsig.system.files import private_dir

MAX_LOG_BYTES = 2**20


def describe(error: Exception, env: Env) -> str:
    """One line for the person. The log gets the frames but not the message, which may quote their code."""
    if isinstance(error, SetupError):
        return printable(str(error))
    cause = printable(f"{type(error).__name__}: {str(error)[:200]}")
    log = state_dir(env) / "errors.log"
    try:
        private_dir(log.parent)
        mode = "w" if log.exists() and log.stat().st_size > MAX_LOG_BYTES else "a"
        with log.open(mode, encoding="utf-8", errors="replace") as file:
            print(time.ctime(), type(error).__name__, "\n", *traceback.format_tb(error.__traceback__), file=file)
    except OSError:
        return cause
    return f"{cause} (see {log})"
