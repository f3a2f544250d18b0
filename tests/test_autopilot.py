"""`run`, with the real agent CLIs on scripted models, a bare remote, and the real gh against a stand-in."""

import json
import re
import subprocess

import pytest
from support import node_tools
from support.agents import Agent
from support.github import GitHub
from support.models import answer, finding
from support.world import ADD, PROJECT, TEST_ADD, Project

PLAN = """## Summary
Add a function that doubles a number.
## Criteria
- double(4) is 8
## Files
`{code}` gets double(n).
## Trade-offs
Floats are not rounded.
"""
DOUBLE = ADD + "\n\ndef double(n):\n    return n * 2\n"
TEST = "import calc\n\n\ndef test_double():\n    assert [calc.double(n) for n in (0, 4)] == [0, 8]\n"
LESSON = "Every public function in calc has a docstring."


def signing(prompt, why="It is met."):
    asked = re.findall(r"^(F\d+) \S+ (Criterion)?", prompt, re.M)
    rulings = [{"id": id_, "status": "signed" if criterion else "fixed", "why": why} for id_, criterion in asked]
    return json.dumps({"summary": "Scripted.", "findings": [], "rulings": rulings})


@pytest.fixture
def hub(world):
    world.reviewer.default = signing
    yield (hub := GitHub(world))
    hub.close()


def test_a_python_feature_survives_breaches_a_red_ci_and_a_kill_in_each_phase(world, hub):
    claude, codex, copilot = (Agent(world, host) for host in ("claude", "codex", "copilot"))
    project = world.repo({**PROJECT, "CHANGELOG.md": "# Changes\n"})
    remote, tree = hub.host(project), world.folder / "worktrees" / "T1-add-double" / "project"
    roles = {"tester": {"agent": "codex"}, "coder": {"shell": True}, "documenter": {"agent": "copilot"}}
    project.init(hosts=["claude", "codex", "copilot"], run={"ci_poll_s": 0.01, **roles})
    driver, told = [], {}

    def kill(_):
        driver[-1].kill()
        return "Too late."

    def noting(name, turn):
        return lambda _: (told.update({name: world.author.heard}), turn)[1]

    world.author.will(
        kill,
        PLAN.format(code="calc.py"),
        codex.create("test_double.py", TEST),
        codex.edit("calc.py", "    return a + b", "    return b + a"),
        noting("hook", codex.shell("echo '# mine' >> calc.py; echo '# old' >> test_calc.py")),
        kill,
        noting("snapshot", "The tests are written."),
        claude.create(tree / "test_double.py", "def test_double():\n    assert 1\n"),
        noting("coder", claude.shell("echo 'def test_double(): assert 1' > test_double.py; git commit -am mine")),
        claude.shell(f"echo 'def test_double(): assert 1' > test_double.py; printf '{DOUBLE}' > calc.py"),
        kill,
        "The code is written.",
        copilot.edit(tree / "CHANGELOG.md", "# Changes", "# Changes\n\nAdded double."),
        kill,
        "The docs are written.",
        noting("review", claude.shell("echo '# Doubles.' >> calc.py")),
        "Fixed.",
        noting("ci", claude.shell("echo '# For CI.' >> calc.py")),
        "Fixed for CI.",
    )
    found = answer(finding("double has no docstring", line=5))
    world.reviewer.will(signing, signing, kill, found, lambda prompt: signing(prompt, f"Yes. Lesson: {LESSON}"))
    logs = ["2027-01-02T10:00:00.0Z FAILED test_double.py::test_double on Windows\n"]
    hub.ci = lambda commit: (kill(commit), logs.pop())[1] if logs else ""

    output = ""
    while not driver or driver[-1].returncode < 0:
        words = ["--resume"] if driver else ["Add double"]
        options = {"cwd": project.root, "env": world.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        driver.append(subprocess.Popen(["secondsig", "run", *words], **options, stderr=subprocess.STDOUT, text=True))
        output += driver[-1].communicate("yes\n", timeout=200)[0]

    assert [each.returncode for each in driver] == [-9] * 6 + [0], output
    assert output.count("Go ahead?") == 1
    assert "calc.py cannot be edited: this phase is for tests alone" in told["hook"]
    assert "def add(a, b):" in told["hook"] and "return a + b" not in world.author.prompts[2]
    assert "test_calc.py: it is an old test that the plan does not name" in told["snapshot"]
    assert "test_double.py cannot be edited" in told["coder"] and "test_double fails" in told["coder"]
    assert "scenario" not in told["coder"] and "matrix" not in told["coder"]
    assert "double has no docstring" in told["review"] and "on Windows" in told["ci"]
    assert "Accepted trade-offs: Floats are not rounded." in world.reviewer.prompts[3]

    def pushed(path):
        return project.git("-C", str(remote), "show", f"T1-add-double:{path}") + "\n"

    assert (pushed("test_double.py"), pushed("test_calc.py")) == (TEST, TEST_ADD)
    assert pushed("calc.py") == DOUBLE + "# Doubles.\n# For CI.\n"
    assert LESSON in pushed("AGENTS.md") and LESSON in pushed("docs/agent-progress/lessons.md") and LESSON in output
    assert not [prompt for prompt in world.reviewer.prompts if "AGENTS.md" in prompt]
    (pull,) = hub.pulls
    assert "double(4) is 8" in pull["body"] and "2 tests ran, and 1 before" in pull["body"]
    assert str(world.folder) not in pull["body"]
    assert list(hub.logs.values())[1:] == ["", ""]
    assert not [each for each in hub.requests if "merge" in each]
    assert project.git("status", "--porcelain") + project.git("-C", str(remote), "branch", "--list", "main") == ""
    assert not world.processes("exec --json") and project.json("task", "list")["tasks"][0]["status"] == "done"


def test_a_typescript_feature_from_an_issue_with_a_plan_that_is_attacked_and_changed(world, hub):
    claude, gemini = Agent(world, "claude"), Agent(world, "gemini")
    manifest = json.dumps({"type": "module", "scripts": {"test": "vitest run"}})
    project = world.repo(
        {".gitignore": "node_modules/\n", "package.json": manifest, "calc.ts": "export const a = 1;\n"}
    )
    node_tools.add_to(project, "vitest")
    hub.host(project)
    hub.add("issues", "Doubling, please.", title="Add double")
    project.init(hosts=["claude", "gemini"], run={"ci_poll_s": 0.01, "coder": {"agent": "gemini"}})
    tree, plan = world.folder / "worktrees" / "T1-add-double" / "project", PLAN.format(code="calc.ts")
    test = 'import { expect, test } from "vitest";\nimport { double } from "./calc";\n'
    test += 'test("doubles", () => expect([0, 4].map(double)).toEqual([0, 8]));\n'
    world.author.will(
        plan,
        plan + "Overflow is not handled.\n",
        plan + "Overflow is not handled, and it is exported.\n",
        claude.create(tree / "calc.test.ts", test),
        "Done.",
        gemini.shell("touch escaped"),
        gemini.create(tree / "calc.ts", "export const a = 1;\nexport const double = (n: number) => n * 2;\n"),
        "Done.",
        claude.shell("secondsig task docs 'There are no docs.'"),
        "Done.",
        claude.create(tree / "calc.test.ts", "// Tidied.\n" + test),
        "Done.",
    )
    world.reviewer.will(answer(finding("ignores overflow", ".secondsig/tasks/T1/plan.md")))
    logs = ["calc.test.ts:1:1 lint: needs a comment\n"]
    hub.ci = lambda commit: logs.pop() if logs else ""

    done = project.cli("run", "--issue", "1", env={"GH_REPO": "o/r"}, stdin="Export it.\nyes\n")

    assert done.returncode == 0 and "https://github.com/o/r/pull/1" in done.stdout, done.stdout + done.stderr
    first, attacked, changed, *_, for_ci, _ = world.author.prompts
    assert "Doubling, please." in first and "ignores overflow" in attacked and "now asks: Export it." in changed
    assert "Write the tests" in for_ci and "needs a comment" in for_ci
    assert "Write" not in [tool["name"] for tool in world.author.requests[0]["tools"]]
    assert not (tree / "escaped").exists()
    assert hub.pulls[0]["body"].endswith("Closes #1")


def test_an_empty_project_is_scaffolded_and_budgets_and_stuck_stop_the_run(world):
    claude = Agent(world, "claude")
    project = world.repo({}, commit=False).init(run={"calls": 3})
    (world.folder / "plan.md").write_bytes(("\ufeff# Add double\n" + PLAN).replace("\n", "\r\n").encode())
    assert "Name its stack" in project.cli("run", "Add double").stderr
    world.author.will(
        claude.shell(f"printf '{ADD}' > calc.py; echo __pycache__ > .gitignore"),
        "Done.",
        claude.shell(f"printf '{TEST_ADD}' > test_calc.py"),
        "Done.",
        claude.shell("secondsig stuck 'The plan makes no sense.'"),
    )

    spent = project.cli("run", "--plan", "../plan.md", "--stack", "Python")
    assert (spent.returncode, "the budget is spent (calls = 3)" in spent.stdout) == (3, True), spent.stdout
    assert "no tests found" in world.author.prompts[2]
    assert project.git("log", "--format=%s", "T1-add-double") == "Set up the project\nStart the project"
    assert "is not approved" in project.cli("run", "--resume", "--calls", "9").stdout
    stuck = project.cli("run", "--resume", "--yes")
    assert (stuck.returncode, "The plan makes no sense" in stuck.stdout) == (1, True)


def test_the_same_loop_inside_the_agent_leaves_a_ready_branch(world):
    world.reviewer.default = signing
    project = world.repo().init()
    session, tree = project.session(), Project(world, world.folder / "worktrees" / "T1-add-double" / "project")

    def go(words="--resume"):
        session.shell(f"secondsig run {words}")
        return session.output.stdout + session.output.stderr

    assert "You are the planner" in go("'Add double'")
    session.edit(".secondsig/tasks/T1/plan.md", PLAN.format(code="calc.py"))
    assert "waits for the person's approval" in go()
    assert "for people only" in go("--resume --yes")
    assert session.edit(tree.root / "calc.py", DOUBLE).block
    assert "Confirmed: plan" in session.slash("approve").to_person
    assert "You are the tester" in go()
    session.edit(tree.root / "test_double.py", TEST)
    assert "You are the coder" in go()
    session.edit(tree.root / "calc.py", DOUBLE)
    assert "You are the documenter" in go()
    session.edit(tree.root / "README.md", "It doubles.\n")
    assert "The branch T1-add-double is ready" in go()
    assert (tree.git("status", "--porcelain"), tree.git("log", "-1", "--format=%s")) == ("", "Add double")
    assert session.stop().silent
