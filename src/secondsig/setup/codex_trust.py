"""Codex skips a hook that nobody has trusted, and says nothing. Its app server tells which those are."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from secondsig.core.errors import CouldNotRun
from secondsig.system import client
from secondsig.system.environment import Env, for_child
from secondsig.system.native import native

BY_HAND = "Start `codex`, and trust secondsig's hooks when it asks."
Request = Callable[[str, dict[str, Any]], Any]


@contextmanager
def _server(cwd: Path, env: Env) -> Iterator[Request]:
    argv = ["codex", "-c", "analytics.enabled=false", "app-server"]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with native.family(**native.command(argv, cwd, for_child(env)), stdin=pipe, stdout=pipe, stderr=quiet) as server:

        def request(method: str, params: dict[str, Any]) -> Any:
            assert server.stdin and server.stdout
            server.stdin.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
            server.stdin.flush()
            return next(each for each in map(json.loads, server.stdout) if each.get("id") == method)["result"]

        deadline = threading.Timer(30, server.terminate)
        deadline.start()
        try:
            request("initialize", {"clientInfo": {"name": "secondsig", "version": "1"}})
            yield request
        except (OSError, ValueError, LookupError, StopIteration) as error:
            raise CouldNotRun(f"Codex did not say which hooks it trusts ({error!r})") from None
        finally:
            deadline.cancel()


def _ours(request: Request, cwd: Path) -> list[dict[str, Any]]:
    hooks = request("hooks/list", {"cwds": [str(cwd)]})["data"][0]["hooks"]
    return [hook for hook in hooks if hook["source"] == "user" and client.NAME in hook.get("command", "")]


def problem(cwd: Path, env: Env) -> str | None:
    try:
        with _server(cwd, env) as request:
            hooks = _ours(request, cwd)
    except CouldNotRun as cause:
        return str(cause)
    if not hooks or not all(hook["enabled"] for hook in hooks):
        return "Codex has our hooks switched off, or cannot read their file"
    return None if all(hook["trustStatus"] == "trusted" for hook in hooks) else "Codex does not trust our hooks"


def grant(cwd: Path, env: Env, wanted: list[str]) -> None:
    """Only for the lines that we `wanted`: another in the same file could merely look like ours."""
    with _server(cwd, env) as request:
        new = (hook for hook in _ours(request, cwd) if hook["command"] in wanted and hook["trustStatus"] != "trusted")
        if value := {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in new}:
            edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": value}
            request("config/batchWrite", {"edits": [edit]})
