"""Claude Code as the author's host."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from secondsig.core.event import Edit, Event, Moment, Reply
from secondsig.core.settings import LONGEST_WAIT_S
from secondsig.system.environment import Env, user_folder

NAME = "claude"
LATE = "late"
"""The argument that marks the background twin of the stop hook."""
MAX_CHARACTERS = 9500
"""Past 10,000 the model gets a file's path in place of the text."""

MOMENTS = {
    "SessionStart": Moment.SESSION_START,
    "UserPromptSubmit": Moment.PROMPT,
    "UserPromptExpansion": Moment.PERSON_COMMAND,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PermissionRequest": Moment.ASKING,
    "PostToolUse": Moment.AFTER_TOOL,
    "PostToolUseFailure": Moment.AFTER_TOOL,
    "Stop": Moment.STOP,
    "StopFailure": Moment.INTERRUPT,
    "Interrupt": Moment.INTERRUPT,
    "SessionEnd": Moment.SESSION_END,
}
EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "PowerShell")
READ_TOOLS = ("Read", "Grep")
_MCP_EDIT = re.compile(r"mcp__.*__(write|edit)_file")
_MCP_POST = re.compile(r"mcp__.*__(create|update|add|submit)?_?(issue|pull_request|comment)_?(comment|review|write)?")
WRITING_TOOLS = f"^({'|'.join((*SHELL_TOOLS, *EDIT_TOOLS))}|mcp__.*)$"


class SlashCommand(NamedTuple):
    verb: str
    hint: str
    description: str


SLASH_COMMANDS = {
    "secondsig": SlashCommand(
        "", "status | next | show | log | settle | approve | waive | pause | cancel", "Ask or instruct secondsig"
    ),
    "review-status": SlashCommand("status", "", "Where the tests and the review stand"),
    "show-review": SlashCommand("show", "[finding]", "The latest review, or one finding"),
    "settle": SlashCommand("settle", "A | B | V", "Ship the agent's version, apply the reviewer's, or see transcripts"),
    "pause-review": SlashCommand("pause", "turn | session | 30m | off", "Pause tests and reviews"),
    "approve": SlashCommand("approve", "", "Approve the work as it is now"),
    "waive": SlashCommand("waive", "finding [why]", "Let one finding pass"),
    "resume-session": SlashCommand("resume", "", "Take up the work that an earlier session left here"),
    "cancel-review": SlashCommand("cancel", "", "Cancel the tests or review in progress"),
}
AGENT_COMMANDS = {
    "scan-offensive": ("scan --github $ARGUMENTS", "Look through a GitHub repository's issues for offensive text"),
    "check-now": ("check", "Run the tests on the uncommitted change"),
    "review-now": ("review", "Have the uncommitted change tested and reviewed"),
}
COMMAND_MARK = "<!-- Written by `secondsig init`, removed by `secondsig uninstall`. -->"


def parse(payload: dict[str, Any], env: Env, arguments: Sequence[str]) -> Event | None:
    moment = MOMENTS.get(payload.get("hook_event_name", ""))
    tool, given = payload.get("tool_name", ""), payload.get("tool_input") or {}
    if moment is None or (
        tool and tool not in (*EDIT_TOOLS, *SHELL_TOOLS, *READ_TOOLS) and not tool.startswith("mcp__")
    ):
        return None
    text = _text(moment, payload)
    if text is None:
        return None
    edits = tool in EDIT_TOOLS or _MCP_EDIT.fullmatch(tool)
    path = given.get("file_path") or given.get("notebook_path") or given.get("path") if edits else None
    reads = (
        os.path.join(given.get("file_path") or given.get("path") or ".", given.get("glob") or "")
        if tool in READ_TOOLS
        else None
    )
    result = payload.get("tool_response")
    subagents = (task for task in payload.get("background_tasks") or () if task.get("type") == "subagent")
    return Event(
        moment=Moment.AFTER_STOP if LATE in arguments else moment,
        host=NAME,
        session=payload["session_id"],
        cwd=payload["cwd"],
        agent=payload.get("agent_id", ""),
        host_pid=int(env.get("CLAUDE_PID") or 0),
        transcript=payload.get("transcript_path") or "",
        call=payload.get("tool_use_id", ""),
        path=os.path.join(payload["cwd"], path) if path else None,
        reads=reads and reads.rstrip("/"),
        posts="\n".join(each for each in given.values() if isinstance(each, str)) if _MCP_POST.fullmatch(tool) else "",
        planning=payload.get("permission_mode") == "plan",
        powershell=tool == "PowerShell",
        edits=_edits(given) if path and moment is Moment.BEFORE_TOOL else (),
        command=given.get("command") if tool in SHELL_TOOLS else None,
        text=text,
        goes_on=(isinstance(result, dict) and "backgroundTaskId" in result)
        or any(task.get("status") == "running" for task in subagents),
        forgot=payload.get("source") in ("compact", "clear"),
        seconds=payload["duration_ms"] / 1000 if "duration_ms" in payload else None,
        attended=env.get("CLAUDE_CODE_SESSION_ATTENDED") == "1",
    )


def _edits(given: dict[str, Any]) -> tuple[Edit, ...]:
    if isinstance(whole := given.get("content", given.get("new_source")), str):
        return (Edit(None, whole),)
    steps = (step for step in given.get("edits") or [given] if "new_string" in step)
    return tuple(Edit(step.get("old_string"), step["new_string"], bool(step.get("replace_all"))) for step in steps)


def _text(moment: Moment, payload: dict[str, Any]) -> str | None:
    """None for a slash command that is not ours."""
    if moment is Moment.PERSON_COMMAND:
        ours = SLASH_COMMANDS.get(payload.get("command_name", ""))
        return f"{ours.verb} {payload.get('command_args', '')}".strip() if ours else None
    prompt = str(payload.get("prompt", ""))
    first_word = next(iter(prompt.split(maxsplit=1)), "")
    if first_word == "<task-notification>" or (first_word[:1] == "/" and first_word[1:] in SLASH_COMMANDS):
        return None
    result = payload.get("tool_response")
    output = result.get("stdout") if isinstance(result, dict) else None
    return prompt or str(payload.get("last_assistant_message") or output or "")


def render(event: Event, name: str, reply: Reply) -> tuple[int, str, str]:
    """Exit status, stdout and stderr. Never `allow`, which would skip the person's own permission prompt."""
    block, context = reply.block[:MAX_CHARACTERS], reply.to_agent[:MAX_CHARACTERS]
    if event.moment is Moment.AFTER_STOP:
        return (2, "", block) if block else (0, "", "")
    specific = {"additionalContext": context} if context else {}
    output: dict[str, Any] = {"systemMessage": reply.to_person} if reply.to_person else {}
    if block and event.moment is Moment.BEFORE_TOOL:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": block}
    elif reply.ask and event.moment is Moment.BEFORE_TOOL:
        specific |= {"permissionDecision": "ask", "permissionDecisionReason": reply.ask[:MAX_CHARACTERS]}
    elif block:
        output |= {"decision": "block", "reason": block}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": name, **specific}
    return 0, json.dumps(output) if output else "", ""


def registrations(argv: Sequence[str]) -> dict[str, dict[str, Any]]:
    """One group of hooks per event. `args` spares each call a shell."""
    hook = {"type": "command", "command": argv[0], "args": [*argv[1:], NAME]}
    patient = {**hook, "timeout": LONGEST_WAIT_S + 600}
    late = {
        **patient,
        "args": [*argv[1:], NAME, LATE],
        "asyncRewake": True,
        "rewakeSummary": "secondsig: review result",
    }
    groups: dict[str, dict[str, Any]] = {name: {"hooks": [hook]} for name in MOMENTS}
    for name in ("PermissionRequest", "PostToolUse", "PostToolUseFailure"):
        groups[name] = {"matcher": WRITING_TOOLS, "hooks": [hook]}
    groups["PreToolUse"] = {"matcher": WRITING_TOOLS.replace("(", f"({'|'.join(READ_TOOLS)}|", 1), "hooks": [patient]}
    groups["Stop"] = {"hooks": [patient, late]}
    return groups


def user_dir(env: Env) -> Path:
    return user_folder(env, "CLAUDE_CONFIG_DIR", ".claude")


def settings_file(project: Path | None, env: Env) -> Path:
    """The local file is not committed and, unlike settings.json, is also read in subfolders and linked worktrees."""
    return project / ".claude" / "settings.local.json" if project else user_dir(env) / "settings.json"


def command_files(program: str) -> dict[str, str]:
    """With `disable-model-invocation`, only a person can run a command. The hook answers before its text is read."""
    unheard = (
        "Do as secondsig says alongside this message. If it says nothing, tell the user to run `secondsig doctor`."
    )
    files = {
        name: f"description: {command.description}\nargument-hint: {json.dumps(command.hint)}\n"
        f"disable-model-invocation: true\n---\n{unheard}"
        for name, command in SLASH_COMMANDS.items()
    }
    for name, (verb, description) in AGENT_COMMANDS.items():
        task = f"Run `{program} {verb}`, with a time-out of ten minutes, and report what it says."
        files[name] = f"description: {description}\ndisable-model-invocation: true\n---\n{task}"
    return {f"{name}.md": f"---\n{text}\n{COMMAND_MARK}\n" for name, text in files.items()}
