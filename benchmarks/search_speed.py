"""Time whole `secondsig search` commands on a copy of a folder, or on a made-up project of so many files.

.venv/bin/python benchmarks/search_speed.py FOLDER
.venv/bin/python benchmarks/search_speed.py 50000
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDSIG = str(Path(sys.executable).with_name("secondsig"))


def made_up(root, count):
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("aeioubcdfglmnprst", k=6)) for _ in range(5000)]
    for number in range(count):
        file = root / f"package{number // 100}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        function = 'def {}_{}({}):\n    """{} {} {} {}."""\n    return {}.{}({})\n\n\n'
        file.write_text("".join(function.format(*chance.choices(vocabulary, k=10)) for _ in range(8)))


def timed(root, env, *arguments):
    started = time.perf_counter()
    child = subprocess.Popen([SECONDSIG, *arguments], cwd=root, env=env, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def report(label, runs):
    wall, cpu, memory = (statistics.median(column) for column in zip(*runs, strict=True))
    print(f"{label}: {wall:.3f} s (best {min(runs)[0]:.3f}), {cpu:.3f} s of CPU, {memory:.0f} MB", flush=True)


def main(source, scratch):
    root, env = scratch / "project", {"HOME": str(scratch), "PATH": os.environ["PATH"]}
    if source.isdigit():
        made_up(root, int(source))
    else:
        shutil.copytree(source, root, ignore=shutil.ignore_patterns(".git"))
    for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm all"):
        subprocess.run(["git", *command.split()], cwd=root, env=env, check=True)
    edited = sorted(root.rglob("*.py"), key=lambda file: file.stat().st_size)
    edited, index = edited[len(edited) * 3 // 4], root / ".git" / "secondsig" / "index.db"
    timed(root, env, "scan", str(edited))  # Compiles the secret rules, which happens once on a machine.
    firsts, edits = [], []
    for _ in range(1 if source.isdigit() else 3):
        index.unlink(missing_ok=True)
        firsts.append(timed(root, env, "search", "hash a password"))
    for number in range(15):
        edited.write_text(f"{edited.read_text()}\n\ndef fresh_function_{number}():\n    pass\n")
        edits.append(timed(root, env, "search", f"fresh_function_{number}"))
    report(f"First index ({index.stat().st_size / 2**20:.0f} MB on disk)", firsts)
    report("Search after an edit", edits)
    report("--version", [timed(root, env, "--version") for _ in range(5)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder).resolve())
