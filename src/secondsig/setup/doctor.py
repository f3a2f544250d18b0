"""Find out by trying whether each part works."""

import platform
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from secondsig.core.change import Change
from secondsig.core.errors import CouldNotRun, SetupError
from secondsig.core.settings import ReviewerName
from secondsig.core.wording import some
from secondsig.hosts import claude_code
from secondsig.models import MODELS
from secondsig.proof.plan import Plan
from secondsig.repo import hooks, objects
from secondsig.repo.git import Repo
from secondsig.repo.scratch import scratch
from secondsig.review import prompts
from secondsig.review.calls import Reviewer
from secondsig.setup.hooks import Installation, parsed
from secondsig.system import client, process, sandbox
from secondsig.system.environment import Env, for_child, which
from secondsig.system.files import read_text
from secondsig.work import claims, pauses, slash, verbs
from secondsig.workspace import Workspace, trust

INSTALL = {
    "git": "Install git 2.31 or newer.",
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
}


class Check(NamedTuple):
    name: str
    found: str
    fix: str = ""
    """Empty where all is well."""


def examine(repo: Repo | None, env: Env) -> Iterator[Check]:
    yield Check("secondsig", f"{version('secondsig')} on Python {platform.python_version()}")
    for name, install in INSTALL.items():
        if which(name, env):
            yield Check(name, process.last_line(_run([name, "--version"], Path(tempfile.gettempdir()), env).stdout))
        else:
            yield Check(name, "not installed", "" if name == "codex" else install)
    if env.get("SECONDSIG_DISABLE", "0") not in ("", "0"):
        yield Check("switch", "SECONDSIG_DISABLE turns everything off", "Unset it where you start the agent.")
    allowed = trust.load(repo) if repo else None
    try:
        yield from _hooks(repo, env, start_host=allowed is not None)
    except SetupError as error:
        yield Check("hooks", str(error), "Then run `secondsig init`.")
    if repo is None:
        yield Check("trust", "this folder is no git repository", "Run `secondsig doctor` in one.")
    elif allowed is None:
        yield Check("trust", "nothing runs in this repository", "Run `secondsig trust`.")
    else:
        yield from _project(Workspace(repo, allowed))


def _run(argv: list[str], cwd: Path, env: Env, stdin: str = "") -> process.Finished:
    return process.run(argv, cwd=cwd, env=for_child(env), stdin=stdin, timeout=60)


def _hooks(repo: Repo | None, env: Env, *, start_host: bool) -> Iterator[Check]:
    places = [Installation(scope, env) for scope in dict.fromkeys((repo, None))]
    installed = [place for place in places if place.present()]
    if not installed:
        yield Check("hooks", "not installed", "Run `secondsig init`.")
        return
    for place in installed:
        problem = place.prove() or (None if place.current() else "they are outdated, or another installation's")
        again = "Run `secondsig init`." if place.repo else "Run `secondsig init --user`."
        yield Check("hooks", f"{place.file}: {problem or 'the installed line answers'}", again if problem else "")
    files = [place.file for place in places] + ([repo.root / ".claude" / "settings.json"] if repo else [])
    if off := next((file for file in files if parsed(read_text(file), file).get("disableAllHooks")), None):
        yield Check("firing", f"{off} turns all hooks off", 'Remove "disableAllHooks" from it.')
    elif repo and start_host and which(claude_code.NAME, env):
        # Our hook answers this command itself, so no model is called unless the hooks are dead.
        argv = [claude_code.NAME, "-p", "--no-session-persistence", "--strict-mcp-config", "--tools", ""]
        done = _run(argv, repo.root, {**env, "CLAUDE_CODE_MAX_RETRIES": "0"}, f"/secondsig {slash.PING}")
        if slash.PONG in done.stdout:
            yield Check("firing", "Claude Code ran our hook")
        else:
            said = process.last_line(done.stdout or done.stderr)
            fix = "Update Claude Code and check /hooks in it: one invalid hook voids its whole settings file."
            yield Check("firing", f"Claude Code did not run our hook ({said})", fix)


def _project(ws: Workspace) -> Iterator[Check]:
    note = verbs.settings_note(ws)
    yield Check("trust", note or "the settings in force are the current ones", "Run `secondsig trust`." if note else "")
    if pauses.current(ws):
        yield Check("pause", "secondsig is paused", "Run `secondsig pause off`.")
    suites = Plan(ws.repo, ws.settings, Change(claims.observe(ws).tree, {})).all_suites
    yield Check(
        "tests", f"{some([suite.label for suite in suites])}; try `secondsig check`" if suites else "none found yet"
    )
    if hooks.folder(ws.repo) is None:
        yield Check("git hooks", "committed or shared, so left alone; agents' commits are checked before they run")
    elif hooks.in_place(ws.repo, client.line(), client.FILE):
        yield Check("git hooks", "ours are in place")
    else:
        yield Check("git hooks", "another tool rewrote them", "Run `secondsig trust`, or start an agent's session.")
    available = sandbox.find_sandbox(ws.env) if ws.settings.tests.sandbox else None
    if available == ws.trust.sandbox:
        yield Check("sandbox", available or "none, so tests are not confined")
    else:
        yield Check(
            "sandbox",
            f"trusted with {ws.trust.sandbox or 'none'}, found {available or 'none'}",
            "Run `secondsig trust`.",
        )
    checks = [_reviewer(ws, name) for name in ws.trust.reviewers]
    covered = any(not check.fix for check in checks)
    yield from (check._replace(fix="") if covered and "not installed" in check.found else check for check in checks)


def _reviewer(ws: Workspace, name: ReviewerName) -> Check:
    with scratch(ws.repo, "probe") as place:
        place.fill(objects.empty_tree(ws.repo))
        reviewer = Reviewer(ws, name, place.root, "", process.never, insist=True)
        if cause := reviewer.unavailable():
            return Check("reviewer", cause, INSTALL.get(name, "Mend [review] command, then run `secondsig trust`."))
        try:
            reviewer.ask("doctor", prompts.compose(["probe"], {}), "low")
        except CouldNotRun as failure:
            fix = f"Wait if it is a limit; otherwise {MODELS[name].LOGIN}. The full answer is in {ws.transcripts}."
            return Check("reviewer", str(failure), fix)
    return Check("reviewer", f"{name} answers")
