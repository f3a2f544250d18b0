"""One event in, one answer out. A fault of ours never stops the agent, and never passes in silence."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress

from secondsig.core.change import digest
from secondsig.core.errors import Cancelled
from secondsig.core.event import Event, Moment, Reply
from secondsig.hosts import claude_code
from secondsig.ledger.records import Handler
from secondsig.runtime import git_hook
from secondsig.runtime.secondsig_client import Request
from secondsig.system import client, crashes
from secondsig.system.environment import Env
from secondsig.work import loop
from secondsig.work.guarding import ToolUse
from secondsig.workspace import user_ledger

TWIN_S = 10


def decoded(environment: dict[bytes, bytes]) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}


def respond(request: Request, listening: Callable[[], bool]) -> tuple[int, bytes, bytes]:
    arguments, env = request[0], decoded(request[1])
    if arguments[:1] == ["git"]:
        return git_hook.respond(arguments[1:], env, request[2])
    try:
        payload = json.loads(request[2])
        event = claude_code.parse(payload, env, arguments)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        return 1, b"", f"secondsig cannot read this hook's input: {error!r}".encode(errors="replace")
    if event is None:
        return 0, b"", b""
    try:
        reply = loop.handle(event, env, listening) if _ours(event, env) else Reply()
    except Cancelled:
        reply = Reply()
    except Exception as error:
        reply = _fault(event, env, error) + _bare_guard(event, env)
    status, out, err = claude_code.render(event, payload["hook_event_name"], reply)
    return status, out.encode(), err.encode(errors="replace")


def _ours(event: Event, env: Env) -> bool:
    """With two installations hooked in, the first to see an event handles it. A tool event does no harm twice."""
    if event.moment in (Moment.BEFORE_TOOL, Moment.ASKING, Moment.AFTER_TOOL):
        return True
    user, key, install = user_ledger(env), digest(event.moment.name, event.text, event.cwd), digest(client.line())
    with user.transaction():
        first = user.get(Handler, "", event.session + event.moment.name)
        twin = first and first.event == key and first.install != install and abs(time.time() - first.at) < TWIN_S
        if not twin:
            user.put(Handler(install, key, time.time()), "", event.session + event.moment.name)
    return not twin


def _bare_guard(event: Event, env: Env) -> Reply:
    """The guard needs no ledger and no settings, so it still answers when those are what failed."""
    try:
        return ToolUse(event, None, env).guard() if event.moment is Moment.BEFORE_TOOL else Reply()
    except Exception:
        return Reply(ask="secondsig could not check this call.")


def _fault(event: Event, env: Env, error: Exception) -> Reply:
    message = f"secondsig failed, so this work is unverified: {crashes.describe(error, env)}"
    if event.moment is Moment.PERSON_COMMAND:
        return Reply(block=message)
    with suppress(Exception):
        if not user_ledger(env).once(event.session, digest(message, event.moment is Moment.STOP)):
            return Reply()
    return Reply(to_person=message)
