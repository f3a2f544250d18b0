"""Make the README's pictures from a real run: real hooks, tests and mutants, with a scripted agent and reviewer.

.venv/bin/python scripts/pictures.py [FOLDER]   Needs Chromium and tmux. With a FOLDER, more views are saved there.
"""

import io
import sys
import tempfile
import threading
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.models import Held, answer, finding
from support.screens import Terminal, browser
from support.world import World

BILL = '''def split_bill(cents, people):
    """Each person's share in cents. The shares add up to the bill."""
    share, extra = divmod(cents, people)
    return [share + (person < extra) for person in range(people)]
'''
TIPPED = '''def split_bill(cents, people, tip=0):
    """Each person's share in cents. The shares add up to the bill."""
    if tip < 0:
        raise ValueError("a tip cannot be negative")
    share, extra = divmod(cents + int(cents * tip), people)
    return [share + (person < extra) for person in range(people)]
'''
TESTS = "from bill import split_bill\n\n\ndef test_no_cent_is_lost():\n    assert sum(split_bill(1000, 3)) == 1000\n"
TIP_TEST = "\n\ndef test_tip_is_shared():\n    assert split_bill(1000, 2, tip=0.1) == [550, 550]\n"
CENT = finding(
    "The tip is a cent short for some rates",
    "bill.py",
    5,
    confidence=5,
    body="100 * 0.29 is 28.999999999999996, and int() cuts that to 28. Use round(), or take the tip in basis points.",
)
EVEN = finding(
    "Only a tip that divides evenly is tested",
    "test_bill.py",
    9,
    severity="minor",
    category="tests",
    body="Add a rate that leaves a fraction of a cent.",
)


def stage(world):
    files = {"bill.py": BILL, "test_bill.py": TESTS, "README.md": "# Bills\n", ".gitignore": "__pycache__/\n"}
    project = world.repo(files, "bills").init({"max_rounds": 2}, tests={"mutants": 4})
    project.git("switch", "-qc", "tips")
    session = project.session("Let people add a tip.")
    session.edit("bill.py", TIPPED)
    session.edit("test_bill.py", TESTS + TIP_TEST)
    world.reviewer.will(answer(CENT, EVEN).replace("Scripted.", "The tip is shared fairly, but rounded down."))
    id_ = session.stop().block.split("\n")[1].split()[0]
    insists = answer(**{id_: "open"}).replace("reviewer says open", "A 29% tip on $1.00 is 29 cents. This gives 28.")
    world.reviewer.will(insists.replace("Scripted.", "The rounding is still wrong."))
    session.stop("Rounding down never overcharges anyone.")
    return project, session


def shoot_report(pages, file, out, width, height, scheme, until="html"):
    page = pages.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    page.goto(file.as_uri())
    box = page.locator(until).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": width, "height": box["y"] + box["height"] + 10}
    page.screenshot(path=out, full_page=True, clip=clip)


def shoot_terminal(pages, terminal, out):
    """What tmux holds, cell by cell."""
    time.sleep(1)
    console = Console(record=True, width=terminal.size[0], file=io.StringIO(), color_system="truecolor")
    console.print(Text.from_ansi(terminal.tmux("capture-pane", "-peN")), no_wrap=True, end="")
    style = "margin:0;padding:8px;width:max-content;background:#0f1216;font:15px/17px 'DejaVu Sans Mono',monospace"
    page = pages.new_page()
    page.set_content(console.export_html(inline_styles=True, code_format=f'<pre style="{style}">{{code}}</pre>'))
    page.locator("pre").screenshot(path=out)


def main(more=None):
    images, world = (
        Path(__file__).parents[1] / "docs" / "images",
        World(Path(tempfile.mkdtemp(dir="/var/tmp")).resolve()),
    )
    try:
        with browser() as pages:
            project, session = stage(world)
            project.cli("report", "-o", file := world.folder / "report.html", ok=True)
            shoot_report(pages, file, images / "report.png", 1120, 900, "light", until=".file")
            other = project.session("Describe the project.")
            other.edit("README.md", "# Bills\n\nSplits a bill.\n")
            session.stop("It is a matter of one cent.")
            world.reviewer.will(held := Held(answer()))
            (stopping := threading.Thread(target=other.stop)).start()
            held.wait_until_asked()
            terminal = Terminal(project, 124, 24).showing("yours to decide")
            terminal.press("Enter", "Down").showing("29 cents")
            shoot_terminal(pages, terminal, images / "watch.png")
            if more:
                shoot_report(pages, file, f"{more}/dark.png", 1120, 900, "dark")
                shoot_report(pages, file, f"{more}/phone.png", 375, 800, "light", until=".file")
                shoot_terminal(pages, terminal.press("s").showing("Ship"), f"{more}/settle.png")
                shoot_terminal(pages, terminal.press("Escape").press("w").showing("Why"), f"{more}/waive.png")
                shoot_terminal(pages, Terminal(project, 80, 24).showing("yours"), f"{more}/narrow.png")
            held.release.set()
            stopping.join()
    finally:
        world.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
