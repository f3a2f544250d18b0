"""Tell an agent from a person."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from secondsig.ledger.records import Session, Visits
from secondsig.system.environment import AGENT_MARKERS, SESSION_MARKERS, Env, which
from secondsig.workspace import Workspace, user_ledger

UNKNOWN = "unknown"


def canonical(session: str, env: Env) -> str:
    """After a cleared context, a new session id goes on with the old one's work."""
    visits = user_ledger(env).get(Visits, "", session)
    return visits.continues or session if visits else session


def agent_session(env: Env, ws: Workspace | None, pid: int | None = None) -> str | None:
    """None for a person. Unsetting the markers does not help a process that is still below a known host."""
    if named := next((env[name] for name in SESSION_MARKERS if env.get(name)), None):
        return canonical(named, env)
    sessions = ws.ledger.items(Session, "").items() if ws else ()
    if hosts := {each.pid: (id_, each) for id_, each in sessions if each.pid and not each.ended}:
        import psutil

        with suppress(psutil.Error):
            for parent in psutil.Process(pid).parents():
                if parent.pid in hosts and parent.create_time() <= hosts[parent.pid][1].started + 2:
                    return hosts[parent.pid][0]
    return UNKNOWN if any(env.get(name) for name in AGENT_MARKERS) else None


def started_by_agent(host_pid: int, env: Env, ws: Workspace) -> bool:
    """An agent can start a second host and type a person's command into it."""
    import psutil

    try:
        markers = {name: value for name, value in psutil.Process(host_pid).environ().items() if name in AGENT_MARKERS}
    except psutil.Error:
        markers = {}
    outside = {name: value for name, value in env.items() if name not in AGENT_MARKERS}
    return agent_session({**outside, **markers}, ws, host_pid) is not None


def program(env: Env) -> str:
    """How to run secondsig from the agent's shell."""
    script = Path(sys.executable).with_name("secondsig")
    if which("secondsig", env):
        return "secondsig"
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "secondsig"])
