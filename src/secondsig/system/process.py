"""Run a program with a deadline, and leave none of its children behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from secondsig.core.errors import Cancelled, CouldNotRun
from secondsig.system.environment import Env

CancelCheck = Callable[[], bool]
TAGS = "SECONDSIG_TAGS"
"""Inherited by every descendant, which finds those that left their process group or lost their parent."""
MAX_OUTPUT = 32 * 2**20


def never() -> bool:
    return False


class Finished(NamedTuple):
    code: int | None
    """None if it ran out of time."""
    stdout: str
    stderr: str
    seconds: float


def tagged(env: Env, tag: str) -> dict[str, str]:
    return {**env, TAGS: f"{env.get(TAGS, '')} {tag}".strip()}


def kill_tagged(tag: str) -> None:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if tag in process.environ().get(TAGS, "").split() and process.pid != os.getpid():
                process.kill()


def run(
    argv: Sequence[str], *, cwd: Path, env: Env, timeout: float, stdin: str = "", cancelled: CancelCheck = never
) -> Finished:
    started, tag = time.monotonic(), os.urandom(8).hex()
    # Files, not pipes: a child that lingers would hold a pipe open.
    with tempfile.TemporaryFile() as feed, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        feed.write(stdin.encode(errors="replace"))
        feed.seek(0)
        try:
            child = subprocess.Popen(
                argv, cwd=cwd, env=tagged(env, tag), stdin=feed, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            raise CouldNotRun(f"cannot start {argv[0]}: {error.strerror}") from None
        try:
            code = _wait(child, started + timeout, cancelled)
        finally:
            _end(child, tag)
        return Finished(code, _tail(out), _tail(err), time.monotonic() - started)


def _wait(child: subprocess.Popen[bytes], deadline: float, cancelled: CancelCheck) -> int | None:
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.02)
        if cancelled():
            raise Cancelled
    return None


def _end(child: subprocess.Popen[bytes], tag: str) -> None:
    if child.poll() is None:
        # TERM first: Codex's npm wrapper passes it on, but orphans everything on KILL.
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(1)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    kill_tagged(tag)
    child.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
    return file.read().decode(errors="replace")


def detach(module: str, *arguments: str, env: Env, holding: int | None = None) -> None:
    """Start a module of ours that outlives this process. No project's folder or variable decides what it imports."""
    quiet = subprocess.DEVNULL
    subprocess.Popen(
        [sys.executable, "-EP", "-m", module, *arguments],
        cwd="/",
        env=env,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
        pass_fds=() if holding is None else (holding,),
    )


def is_gone(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:300]
