"""`worktree start`, `list` and `end`, on real repositories."""

from pathlib import Path

import pytest
from support import github
from support.world import PROJECT, Project, variant

AGENT = {"CLAUDECODE": "1"}


@pytest.fixture
def project(world):
    made = world.repo({**PROJECT, ".gitignore": "__pycache__/\n.venv/\n.env\ndata/\n"})
    made.write({".env": "MODE=dev\n", "data/big.csv": "1\n"})
    return made.configure(worktree={"copy": [".env"]}, tests={"sandbox": False})


def start(project, task="fix", files=None):
    linked = Project(project.world, Path(project.cli("worktree", "start", task, ok=True).stdout.strip()))
    if files:
        linked.commit(files)
    return linked


def end(project, *args, **options):
    return project.cli("worktree", "end", "fix", *args, **options)


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.root / ".git/hooks" / name).chmod(0o755)


def state(project):
    return [project.git(*words.split()) for words in ("status -b --porcelain", "diff", "show-ref", "worktree list")]


def test_a_task_goes_from_start_to_merge(world, project):
    hook(project, "post-checkout", "touch ../checked-out")
    hook(project, "post-merge", "touch ../merged")
    linked = start(project, files={"calc.py": variant("task")})
    assert linked.root == world.folder / "worktrees/fix/project" == start(project).root
    assert (linked.root / ".env").read_text() == "MODE=dev\n" and not (linked.root / "data").exists()
    assert linked.git("show", "--format=", "--name-only") == "calc.py"
    (linked.root.parent / "checked-out").unlink()
    assert project.json("worktree", "list")["worktrees"] == [
        {"task": "fix", "target": "main", "path": str(linked.root)}
    ]

    project.commit({"other.txt": "meanwhile"})
    linked.write({"__pycache__/calc.pyc": "", ".venv/pyvenv.cfg": "", ".venv/lib/x.py": ""})
    end(linked, "--cleanup", "branch", ok=True)
    assert (project.root / "calc.py").read_text() == variant("task") and (world.folder / "merged").exists()
    assert not linked.root.parent.exists() and project.git("branch") == "* main"
    assert project.json("worktree", "list")["worktrees"] == []


def test_a_name_is_no_path_option_or_default_branch(world, project):
    for name in ("../up", "a/b", "-f", "a..b", "x.lock", "HEAD", "main"):
        assert project.cli("worktree", "start", "--", name).returncode == 2
    project.configure(worktree={"base": "inside"})
    assert "git must ignore it" in project.cli("worktree", "start", "fix").stderr
    assert project.git("branch") == "* main" and not (world.folder / "worktrees").exists()


def test_work_is_lost_only_on_the_persons_word(project):
    linked = start(project, files={"done.txt": "committed"})
    linked.git("update-index", "--assume-unchanged", "calc.py")
    linked.write({"new.txt": "", ".env": "MODE=mine\n", "data/result.csv": "", "calc.py": variant("hidden")})
    before, drop = state(project), ("--how", "keep", "--cleanup", "branch")
    refused = end(project, *drop).stderr
    for loss in ("uncommitted: new.txt", "uncommitted: calc.py", "ignored: .env", "data/result.csv", "unmerged: "):
        assert loss in refused
    assert end(project).returncode == 2
    assert "people only" in end(project, *drop, "--discard", "--yes", env=AGENT).stderr
    assert end(project, *drop, "--discard", stdin="n\n").returncode == 2
    assert state(project) == before and (linked.root / "new.txt").exists()
    assert "ignored: .env" in end(project, *drop, "--discard", stdin="y\n", ok=True).stdout
    assert not linked.root.exists() and project.git("branch") == "* main"


def test_a_kept_branch_is_taken_up_again_as_a_new_worktree(project):
    earlier = start(project, files={"done.txt": "kept"}).git("rev-parse", "--git-dir")
    end(project, "--how", "keep", ok=True)
    again = start(project)
    assert (again.root / "done.txt").exists() and not (project.root / "done.txt").exists()
    assert again.git("rev-parse", "--git-dir") != earlier


@pytest.mark.parametrize("obstacle", ["conflicts in calc.py", "the hook says no", "overwrite ignored files"])
def test_a_merge_that_cannot_be_made_changes_nothing(project, obstacle):
    linked = start(project, files={"calc.py": variant("task")})
    project.commit({"calc.py": variant("main")} if "conflicts" in obstacle else {"other.txt": ""})
    project.write({"test_calc.py": "# the person is editing\n"})
    hook(project, "pre-merge-commit", "echo the hook says no; exit 1")
    if "ignored" in obstacle:
        linked.git("add", "-f", ".env")
        linked.commit({".env": "MODE=task\n"})
    before = state(project)
    assert obstacle in end(project, "--cleanup", "branch").stderr
    assert state(project) == before and (project.root / ".env").read_text() == "MODE=dev\n"


def test_a_branch_in_the_main_checkout_ends_too(project):
    project.git("switch", "-c", "fix")
    project.commit({"calc.py": variant("task")})
    project.git("switch", "main")
    project.commit({"calc.py": variant("main")})
    project.git("switch", "fix")
    before = state(project)
    assert "conflicts" in end(project).stderr and state(project) == before
    project.git("merge", "-X", "ours", "main")
    end(project, "--cleanup", "branch", ok=True)
    assert project.git("branch") == "* main" and (project.root / "calc.py").read_text() == variant("task")
    assert (project.root / "data/big.csv").exists()


def test_an_agent_cannot_merge_what_has_not_passed_the_gate(project):
    linked = start(project.init(tests={"sandbox": False}))
    session = project.session(cwd=linked.root)
    session.edit("calc.py", variant("unreviewed"))
    linked.commit()
    for args in (("--cleanup", "neither"), ("--how", "keep")):
        assert "has not passed the gate" in end(project, *args, env=session.env).stderr
    linked.cli("settle", "A", ok=True)
    hook(project, "post-merge", 'echo "$CLAUDECODE" > ../marker')
    end(project, env=session.env, ok=True)
    assert (project.root / "calc.py").read_text() == variant("unreviewed")
    assert (project.root.parent / "marker").read_text() == "1\n"


def test_a_pull_request_is_opened_once(world, project, request):
    hub = github.GitHub(world)
    request.addfinalizer(hub.close)
    pulls, remote = hub.pulls, str(hub.host(project))
    linked = start(project, files={"calc.py": variant("task")})
    hook(project, "pre-push", "exit 1")
    assert end(project, "--how", "pr").returncode == 2 and not pulls and linked.root.exists()
    hook(project, "pre-push", "exit 0")
    for cleanup in ("neither", "branch"):
        assert "/pull/1" in end(project, "--how", "pr", "--cleanup", cleanup, ok=True).stdout
    assert [(each["head"], each["base"], each["title"]) for each in pulls] == [("fix", "main", "work")]
    assert project.git("-C", remote, "show", "fix:calc.py") == variant("task").strip()
    assert project.git("branch") == "* main"
