"""Time `report` on a large change and scroll it, `log --stats` on a large ledger, the status line, and an idle `watch`.

.venv/bin/python benchmarks/report.py
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.models import answer, finding
from support.screens import Terminal, browser
from support.world import PROJECT, World

from secondsig.core.evidence import Evidence, Outcome
from secondsig.core.finding import Finding, Weight
from secondsig.ledger.records import Call, Remark, Review, Waited
from secondsig.workspace import trusted

FILES, LINES, FINDINGS, ROWS, ROUNDS = 20, 250, 200, 100_000, 7
SCROLL = """async () => {
  const gaps = [], frame = () => new Promise(requestAnimationFrame);
  let last = await frame();
  while (scrollY + innerHeight < document.body.scrollHeight - 1) {
    scrollBy(0, 200);
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


def timed(name, act):
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        act()
        times.append(time.perf_counter() - started)
    print(f"| {name} | {statistics.median(times) * 1000:,.0f} ms |")


def large_change(world, project):
    session = project.session()
    for file in range(FILES):
        lines = (f"value_{file}_{line} = max({line}, len('some words to fill the line'))\n" for line in range(LINES))
        session.edit(f"part{file}.py", "".join(lines))
    body = "A paragraph that says what goes wrong, and when. " * 6
    raised = [finding(f"fault {n}", f"part{n % FILES}.py", n + 1, body=body) for n in range(FINDINGS)]

    def of_this_part(prompt):
        return answer(*(each for each in raised if f"+++ b/{each['path']}" in prompt))

    world.reviewer.default = of_this_part
    session.stop()
    return session


def scroll(file):
    with browser() as chromium:
        page = chromium.new_page(viewport={"width": 1280, "height": 800})
        started = time.perf_counter()
        page.goto(file.as_uri())
        loaded = time.perf_counter() - started
        print(f"| Chromium loads it ({file.stat().st_size // 1024} kB) | {loaded * 1000:,.0f} ms |")
        assert (page.locator(".add").count(), page.locator(".file .card").count()) == (FILES * LINES, FINDINGS)
        gaps = sorted(page.evaluate(SCROLL))
    median, slow = statistics.median(gaps), gaps[len(gaps) * 99 // 100]
    print(f"| A frame while scrolling, of {len(gaps)} | {median:.1f} ms; 99th percentile {slow:.1f} ms |")


def fill(ledger):
    """Ten rows to a review."""
    with ledger.transaction():
        for number in range(ROWS // 10):
            session, reviewer, id_ = f"s{number // 10}", ("codex", "claude")[number % 2], f"F{number + 1000}"
            for lens in ("security", "tests", "design"):
                ledger.add(Call("tests", "pytest", 2, 0), session=session)
                ledger.add(Call("review", reviewer, 40, 0, "", 9000, 700, 9000, "a.md", lens), session=session)
            said = {"title": "fault", "body": "words " * 80, "reviewer": reviewer, "lens": "tests"}
            ledger.add(Finding(id=id_, rule="review", weight=Weight.BLOCKS, path="a.py", line=1, **said), id_)
            ledger.add(Remark("reviewer", "fixed", "words " * 20), id_)
            files = {f"{n}.py": ("100644 " + "a" * 40, "100644 " + "b" * 40) for n in range(5)}
            review = Review(Evidence("review", Outcome.FAILED, "", (id_,)), files, True, 0, "", reviewer)
            ledger.add(review, str(number), session=session)
            ledger.add(Waited(30), "stop", session=session)


def main():
    world = World(Path(tempfile.mkdtemp(dir="/var/tmp")).resolve())
    try:
        project = world.repo(PROJECT).init()
        session, file = large_change(world, project), world.folder / "report.html"
        size = f"{FILES * LINES:,} lines and {FINDINGS} findings"
        timed(f"`report`, {size}", lambda: project.cli("report", "-o", file, ok=True))
        scroll(file)
        payload = json.dumps({"session_id": session.id, "cwd": str(project.root)})
        timed("`statusline`, that change", lambda: project.cli("statusline", stdin=payload, ok=True))
        idle = json.dumps({"session_id": "idle", "cwd": str(project.root)})
        timed("`statusline`, no work waiting", lambda: project.cli("statusline", stdin=idle, ok=True))
        fill(trusted(project.root, world.env).ledger)
        timed(f"`log --stats`, {ROWS:,} rows", lambda: project.cli("log", "--stats", ok=True))
        timed("`report` again, on that ledger", lambda: project.cli("report", "-o", file, ok=True))
        Terminal(project, 120, 40).showing("blocked by")
        time.sleep(3)
        watch = world.processes("bin/secondsig watch")[0]
        before = sum(watch.cpu_times()[:4])
        time.sleep(40)
        print(f"| `watch`, idle | {(sum(watch.cpu_times()[:4]) - before) / 40:.1%} of a core |")
    finally:
        world.close()


if __name__ == "__main__":
    main()
