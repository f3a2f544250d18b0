#!/usr/bin/env python3
"""Write the files that follow from the source. With --check, name those that are stale."""

import json
import sys
from importlib.metadata import metadata
from pathlib import Path

from secondsig.core.event import Moment
from secondsig.hosts import claude_code
from secondsig.hosts.protocol import BORROWED, LATE, complaint
from secondsig.system import client

ROOT = Path(__file__).resolve().parent.parent
PLUGIN = "src/secondsig/assets/plugin"
MISSING = "The secondsig plugin needs the secondsig program: run pipx install on a clone of its repository."


def as_json(value):
    return json.dumps(value, indent=2) + "\n"


def plugin():
    def hook(moment):
        arguments, said = [BORROWED, *[LATE] * (moment is Moment.AFTER_STOP)], complaint(moment, MISSING)
        windows = client.from_path(arguments, said, powershell=True)
        # Codex and Copilot each have their own key for Windows.
        return {
            "command": client.from_path(arguments, said, powershell=False),
            "commandWindows": windows,
            "powershell": windows,
        }

    about, owner = metadata("secondsig"), {"name": "The secondsig project"}
    named = {"name": "secondsig", "description": about["Summary"]}
    return {
        ".claude-plugin/marketplace.json": as_json(
            {**named, "owner": owner, "plugins": [{**named, "source": f"./{PLUGIN}"}]}
        ),
        f"{PLUGIN}/.claude-plugin/plugin.json": as_json({**named, "version": about["Version"], "author": owner}),
        f"{PLUGIN}/hooks/hooks.json": as_json({"hooks": {k: [v] for k, v in claude_code.groups(hook).items()}}),
        **{f"{PLUGIN}/commands/{name}": text for name, text in claude_code.command_files().items()},
    }


def main():
    files = plugin()
    stale = [
        name
        for name, text in files.items()
        if not (ROOT / name).exists() or (ROOT / name).read_bytes() != text.encode()
    ]
    if "--check" in sys.argv:
        sys.exit(f"Stale: {', '.join(stale)}. Run scripts/generate.py." if stale else 0)
    for name in stale:
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_bytes(files[name].encode())


if __name__ == "__main__":
    main()
