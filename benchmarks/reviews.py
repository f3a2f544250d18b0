"""Time four lenses against the slowest, and count the prompt bytes of a small change and of a ten-edit session.

.venv/bin/python benchmarks/reviews.py
"""

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.models import answer
from support.world import PROJECT, World, eventually

ROUNDS, EDITS, LINES_IN_AN_EDIT = 3, 10, 10
SECONDS = {"Diff": 12, "Holistic": 20, "Security": 16, "Tests": 8}
"""How long the scripted model takes. A real one takes longer, which would flatter the ratio."""
GUIDE = "Keep functions small, and test each one.\n" * 200
REQUEST = "Add the price rules, and keep the tests passing."


def start(world, name, **review):
    """The real Codex CLI reviews, since it can go on with a thread."""
    project = world.repo({**PROJECT, "AGENTS.md": GUIDE}, name=name)
    return project.init({"reviewers": ["codex"], "command": None, "calls_per_hour": 1000, **review})


def rules(count):
    rule = "def price_{0}(amount):\n    rate = {0} / 100\n    return round(amount * (1 + rate), 2)\n\n\n"
    return "".join(map(rule.format, range(count)))


def sent(world, act):
    """The bytes of each prompt."""
    before = len(world.reviewer.prompts)
    act()
    return [len(prompt.encode()) for prompt in world.reviewer.prompts[before:]]


def lenses(world):
    def slowly(prompt):
        time.sleep(SECONDS[re.search(rf"^({'|'.join(SECONDS)}):", prompt, re.M)[1]])
        return answer()

    project, times = start(world, "lenses"), {"--parallel": [], "--lens=holistic": []}
    world.reviewer.default = slowly
    for number in range(ROUNDS):
        project.write({"prices.py": rules(number + 4)})
        project.cli("check", ok=True)
        for option, calls in (("--parallel", len(SECONDS)), ("--lens=holistic", 1)):
            started = time.perf_counter()
            assert len(sent(world, lambda option=option: project.cli("review", option, ok=True))) == calls
            times[option].append(time.perf_counter() - started)
    world.reviewer.default = answer()
    four, one = map(statistics.median, times.values())
    print(f"| Four lenses | {four:.1f} s | The slowest alone: {one:.1f} s | {four / one:.2f} | 1.2 |")


def small_change(world):
    session = start(world, "small").session(REQUEST)
    session.edit("prices.py", rules(1))
    (size,) = sent(world, session.stop)
    print(f"| First prompt for five lines | {size:,} bytes | | | 5,000 bytes |")


def ten_edits(world):
    versions = [rules(number * LINES_IN_AN_EDIT // 5) for number in range(1, EDITS + 1)]

    def whole_each_time():
        for number, text in enumerate(versions):
            # A repository of its own has no earlier round to go on from.
            session = start(world, f"whole{number}").session(REQUEST)
            session.edit("prices.py", text)
            assert session.stop().silent

    def one_session(label, reviewed_edits, **review):
        session, before = (
            start(world, f"session{reviewed_edits}", **review).session(REQUEST),
            len(world.reviewer.prompts),
        )
        for number, text in enumerate(versions, 1):
            session.edit("prices.py", text)
            eventually(lambda number=number: reviews(session.project) >= min(number, reviewed_edits))
        assert session.stop().silent
        own = [len(prompt.encode()) for prompt in world.reviewer.prompts[before:]]
        beside = f"The whole diff each time: {whole:,} bytes | {sum(own) / whole:.2f}"
        print(f"| Ten edits, {label} | {sum(own):,} bytes in {len(own)} calls | {beside} | 0.5 |")

    def reviews(project):
        return sum(each["purpose"] == "mid-task review" for each in project.json("log")["calls"])

    whole = sum(sent(world, whole_each_time))
    one_session("within five minutes", 1, coalesce_ms=5000)
    one_session("each reviewed", EDITS, coalesce_ms=0, mid_task_gap_s=0)


def main():
    world = World(Path(tempfile.mkdtemp(prefix="secondsig-bench-", dir="/var/tmp")).resolve())
    world.with_codex()
    print("| What | Measured | Beside | Ratio | Target |\n|---|---|---|---|---|")
    try:
        for measure in (small_change, ten_edits, lenses):
            measure(world)
    finally:
        world.close()


if __name__ == "__main__":
    main()
