"""Time the installed hook lines against a bare interpreter, and measure a first-round prompt.

.venv/bin/python benchmarks/hooks.py [FILES ...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.world import PROJECT, World, eventually

CALLS = 150
BARE = [sys.executable, "-IS", "-c", "pass"]


def timed(argv, env, stdin=""):
    started = time.perf_counter()
    subprocess.run(argv, input=stdin.encode(), env=env, capture_output=True, check=True)
    return (time.perf_counter() - started) * 1000


def measure(world, size):
    files = {f"pkg{number // 50}/mod{number}.py": f"value = {number}\n" * 40 for number in range(size)}
    guide = "Keep functions small, and test each one.\n" * 200
    project = world.repo({**PROJECT, **files, "AGENTS.md": guide}, name=f"files{size}").init({"coalesce_ms": 5000})
    session = project.session("Add five constants to the first module, and keep the tests passing.")
    eventually(lambda: world.processes("runtime.resident"))
    env, target = {**world.env, **session.env}, project.root / "pkg0" / "mod0.py"
    tools = {
        "edit": ("Edit", {"file_path": str(target), "old_string": "value = 0", "new_string": "value = 1"}),
        "shell": ("Bash", {"command": "git status && ls src"}),
    }
    before, after = session.line("PreToolUse"), session.line("PostToolUse")
    times = {"bare": [], "edit": [], "shell": []}
    # Interleaved, so that all three meet the same load: the worker is watching the tree throughout.
    for number in range(CALLS):
        times["bare"].append(timed(BARE, env))
        for kind, (name, given) in tools.items():
            call = {"tool_name": name, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
            spent = timed(before, env, session.payload("PreToolUse", **call))
            target.write_text(files["pkg0/mod0.py"] + "".join(f"constant_{n} = {number}\n" for n in range(5)))
            times[kind].append(spent + timed(after, env, session.payload("PostToolUse", **call, tool_response={})))
    assert session.stop().silent
    bare, edit, shell = (statistics.median(values) for values in times.values())
    prompt = len(world.reviewer.prompts[-1].encode())
    costs = " | ".join(f"{cost:.1f} ms, {cost / bare:.2f}x" for cost in (edit, shell))
    print(f"| {size:,} | {bare:.1f} ms | {costs} | {prompt:,} |")


def main():
    world = World(Path(tempfile.mkdtemp(prefix="secondsig-bench-")).resolve())
    print(
        "| Files | Bare Python | Hooks of one edit | Hooks of one shell call | Prompt, bytes |\n|---|---|---|---|---|"
    )
    try:
        for size in map(int, sys.argv[1:] or (200, 7000, 50_000)):
            measure(world, size)
    finally:
        world.close()


if __name__ == "__main__":
    main()
