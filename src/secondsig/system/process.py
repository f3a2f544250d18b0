"""Run a program with a deadline, and leave none of its children behind."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from secondsig.core.errors import Cancelled, CouldNotRun
from secondsig.system.environment import Env
from secondsig.system.native import native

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
    native.kill_strays(TAGS, tag)


def run(
    argv: Sequence[str], *, cwd: Path, env: Env, timeout: float, stdin: str = "", cancelled: CancelCheck = never
) -> Finished:
    started, tag = time.monotonic(), os.urandom(8).hex()
    # Files, not pipes: a child that lingers would hold a pipe open.
    with tempfile.TemporaryFile() as feed, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        feed.write(stdin.encode(errors="replace"))
        feed.seek(0)
        with ExitStack() as running:
            running.callback(kill_tagged, tag)
            try:
                options = native.command(argv, cwd, tagged(env, tag))
                child = running.enter_context(native.family(**options, stdin=feed, stdout=out, stderr=err))
            except OSError as error:
                raise CouldNotRun(f"cannot start {argv[0]}: {error.strerror}") from None
            code = _wait(child, started + timeout, cancelled)
        return Finished(code, _tail(out), _tail(err), time.monotonic() - started)


def _wait(child: subprocess.Popen[bytes], deadline: float, cancelled: CancelCheck) -> int | None:
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.02)
        if cancelled():
            raise Cancelled
    return None


def capture(
    argv: Sequence[str], *, cwd: Path | str, env: Env, stdin: bytes = b"", timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """For a quick program that leaves nothing running. Its output is exact."""
    options = native.command(argv, cwd, env)
    return subprocess.run(**options, input=stdin, capture_output=True, timeout=timeout, check=False)


@contextmanager
def streamed(argv: Sequence[str], *, cwd: Path, env: Env) -> Iterator[IO[bytes]]:
    """As `capture`, for output that may not fit in memory. It must be read to its end."""
    options = native.command(argv, cwd, env)
    with subprocess.Popen(**options, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
        assert child.stdout
        yield child.stdout
    if child.returncode:
        raise CouldNotRun(f"{argv[0]} ended with status {child.returncode}")


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
    return file.read().decode(errors="replace").replace("\r\n", "\n")


def detach(module: str, *arguments: str, env: Env, holding: int | None = None) -> None:
    """Start a module of ours that outlives this process. No project's folder or variable decides what it imports."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    env = {name: value for name, value in env.items() if name != TAGS}
    native.detach_python(["-EP", "-m", module, *arguments], env, [] if holding is None else [holding], cwd="/", **quiet)


def is_gone(pid: int) -> bool:
    return native.is_gone(pid)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:300]
