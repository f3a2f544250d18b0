"""A fresh Claude Code as a read-only reviewer. It has no tool that writes, and cannot read the unmasked project."""

import json
import re
from pathlib import Path

from secondsig.core.settings import ReviewSettings
from secondsig.models import shell
from secondsig.models.protocol import Ask, Said, Trouble
from secondsig.system.environment import Env, which
from secondsig.system.process import Finished, last_line

VENDOR = "Anthropic"
LOGIN = "run `claude` and /login"
TOKENS_ACCUMULATE = False


def program(settings: ReviewSettings, project: Path, env: Env) -> str | None:
    return which("claude", env)


def call(ask: Ask) -> Said:
    chosen = ask.settings.claude
    argv = [
        *("claude", "-p", "--permission-mode", "dontAsk", "--output-format", "json"),
        # The checkout's own settings are the author's to edit, and could name a helper command to run.
        *("--setting-sources", "user", "--strict-mcp-config"),
        *("--tools", "Read,Grep,Glob" + (",WebSearch" if chosen.web_search else "")),
        *(("--allowedTools", "WebSearch") if chosen.web_search else ()),
        *(_lent(ask.shell) if ask.shell else ["--safe-mode"]),
        *("--settings", json.dumps({"disableAllHooks": True, "permissions": {"deny": _unreadable(ask)}})),
        *("--json-schema", json.dumps(ask.schema), "--effort", ask.effort),
        *(("--model", model) if (model := chosen.model_for(ask.tier)) else ()),
        *(("--resume", ask.thread) if ask.thread else ()),
        *chosen.args,
    ]
    # By default a refused key is retried for three minutes.
    done = ask.run(
        argv, CLAUDE_CODE_MAX_RETRIES="2", CLAUDE_CODE_DISABLE_CLAUDE_MDS="1", CLAUDE_CODE_DISABLE_AUTO_MEMORY="1"
    )
    return read(done, resumed=bool(ask.thread))


def read(done: Finished, *, resumed: bool = False) -> Said:
    try:
        result = json.loads(done.stdout)
    except ValueError:
        problem = last_line(done.stderr) or "no message"
        return Said(done.code, problem=problem, trouble="lost-thread" if resumed and done.code else "other")
    usage = result.get("usage", {})
    tokens_in = sum(usage.get(f"{kind}input_tokens", 0) for kind in ("", "cache_creation_", "cache_read_"))
    tokens, usd = (tokens_in, usage.get("output_tokens", 0)), 0 if resumed else result.get("total_cost_usd") or 0
    # An API error still has the subtype "success".
    if done.code != 0 or result.get("is_error"):
        problem = str(result.get("result") or result.get("subtype"))
        resets = re.search(r"resets (.+)", problem)
        return Said(done.code, "", problem, _trouble(result), resets[1] if resets else "", tokens=tokens, usd=usd)
    text = json.dumps(result["structured_output"]) if "structured_output" in result else result.get("result", "")
    return Said(0, text, thread=result.get("session_id", ""), tokens=tokens, usd=usd)


def _unreadable(ask: Ask) -> list[str]:
    """The person's own settings may allow reading anywhere, and only a denial outranks that."""
    paths = (path.as_posix() for path in ask.hidden if not ask.checkout.is_relative_to(path))
    rooted = (re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", path) for path in paths)
    patterns = (re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in rooted)
    return [f"Read(/{pattern}{below})" for pattern in patterns for below in ("", "/**")]


def _lent(lent: shell.Shell) -> list[str]:
    """`--safe-mode` would turn off this server too, so the rest of what it turns off is named."""
    servers = json.dumps({"mcpServers": {shell.SERVER: shell.server(lent.file)}})
    return [
        *("--mcp-config", servers, "--allowedTools", f"mcp__{shell.SERVER}__{shell.NAME}"),
        "--disable-slash-commands",
    ]


def _trouble(result: dict[str, object]) -> Trouble:
    if result.get("api_error_status") == 429 or "Credit balance" in str(result.get("result")):
        return "limit"
    return "login" if result.get("api_error_status") == 401 or result.get("api_error") == "no_credential" else "other"
