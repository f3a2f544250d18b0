"""Time `check`, an agent's commit, `next` and `status`, each beside what it is compared with.

.venv/bin/python benchmarks/gates.py [FILES]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.world import PROJECT, TEST_ADD, World, eventually, variant

ROUNDS = 7
SLOW_TEST = "\n\ndef test_slowly():\n    import time\n    time.sleep(0.5)\n    assert add(1, 1) == 2\n"


def timed(act):
    started = time.perf_counter()
    act()
    return (time.perf_counter() - started) * 1000


def row(name, values, beside, what):
    spent, other = statistics.median(values), statistics.median(beside)
    print(f"| {name} | {spent:,.0f} ms | {what}: {other:,.0f} ms | {spent / other:.1f}x |")


def proof(world, project):
    plain, first, again = [], [], []
    project.check()
    for number in range(ROUNDS):
        code = f"{variant(number)}\n\ndef half(n):\n    return n // 2\n"
        test = f"\n\ndef test_half():\n    import calc\n    assert calc.half(9) + {number} == {4 + number}\n"
        project.write({"calc.py": code, "test_calc.py": TEST_ADD + SLOW_TEST + test})
        plain.append(timed(lambda: world.run(sys.executable, "-m", "pytest", "test_calc.py", cwd=project.root)))
        first.append(timed(lambda: project.cli("check", ok=True)))
        again.append(timed(lambda: project.cli("check", ok=True)))
    row("`check`, new code with a new test", first, plain, "the affected tests")
    row("`check`, repeated", again, plain, "the affected tests")
    project.git("checkout", ".")


def gate(world, project):
    session = project.init().session()
    eventually(lambda: world.processes("runtime.resident"))
    times = {name: [] for name in ("gated", "plain", "status", "next", "git status")}
    for number in range(ROUNDS):
        session.edit("calc.py", variant(number))
        assert session.stop().silent
        times["git status"].append(timed(lambda: project.git("status")))
        for verb in ("status", "next"):
            times[verb].append(timed(lambda verb=verb: project.cli(verb, ok=True)))
        times["gated"].append(timed(lambda: session.shell("git commit -am work")))
        assert session.output.returncode == 0
        eventually(lambda: not project.git("status", "--porcelain"))
        project.write({"calc.py": variant("plain")})
        times["plain"].append(timed(lambda: project.git("commit", "--no-verify", "-am", "plain")))
    row("An agent's commit with fresh evidence, all hooks", times["gated"], times["plain"], "the commit alone")
    for verb in ("status", "next"):
        row(f"`{verb}`", times[verb], times["git status"], "`git status`")


def main(size="7000"):
    world = World(Path(tempfile.mkdtemp(prefix="secondsig-bench-")).resolve())
    files = {f"pkg{number // 50}/mod{number}.py": f"value = {number}\n" * 40 for number in range(int(size))}
    print("| What | Time | Beside | Ratio |\n|---|---|---|---|")
    try:
        project = world.repo({**PROJECT, **files, "test_calc.py": TEST_ADD + SLOW_TEST})
        proof(world, project)
        gate(world, project)
    finally:
        world.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
