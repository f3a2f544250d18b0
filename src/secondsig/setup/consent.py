"""Work out what would run in a repository, and say it to the person who is to allow it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

import msgspec

from secondsig.core.change import Change
from secondsig.core.settings import ReviewerName, Settings
from secondsig.core.wording import some
from secondsig.models import MODELS, command
from secondsig.repo import snapshot
from secondsig.repo.git import Repo
from secondsig.system import sandbox
from secondsig.workspace import settings_file, workflow_files
from secondsig.workspace.trust import Trust

Confirm = Callable[[str, bool], bool]
"""A question and its default."""


def take_default(question: str, default: bool) -> bool:
    return default


def propose(repo: Repo, confirm: Confirm, earlier: Trust | None = None, authors: Sequence[str] = ()) -> Trust:
    """Runs nothing of the project's."""
    settings = settings_file.load(repo.root, repo.env)
    hosts = tuple(sorted({*authors, *(earlier.authors if earlier else ())})) or ("claude",)
    reviewers = _reviewers(repo, settings, confirm, earlier)
    return Trust(
        settings=settings,
        reviewers=reviewers,
        workflows=workflow_files.own(repo.root, settings.workflow),
        sandbox=sandbox.find_sandbox(repo.env) if settings.tests.sandbox else None,
        scripts=command.script_digests(settings.review, repo.root) if "command" in reviewers else {},
        authors=hosts,
    )


def _reviewers(repo: Repo, settings: Settings, confirm: Confirm, earlier: Trust | None) -> tuple[ReviewerName, ...]:
    if settings.review.reviewers is not None:
        return settings.review.reviewers
    if settings.review.command:
        return ("command",)
    if (
        earlier
        and earlier.settings.review.reviewers is None
        and "command" not in earlier.reviewers
        and confirm is take_default
    ):
        return earlier.reviewers
    has_codex, has_claude = (MODELS[name].program(settings.review, repo.root, repo.env) for name in ("codex", "claude"))
    occasion = "When Codex cannot answer" if has_codex else "Codex is not installed. Meanwhile"
    question = f"{occasion}, may a fresh Claude review? It is the author's vendor, and spends the same quota."
    return ("codex", "claude") if has_claude and confirm(question, not has_codex) else ("codex",)


def describe(repo: Repo, trust: Trust) -> list[str]:
    from secondsig.proof.plan import Plan
    from secondsig.toolchains.configured import spelled

    tests, review = trust.settings.tests, trust.settings.review
    now = snapshot.take(repo, trust.settings)
    plan = Plan(repo, trust.settings, Change(now.tree, {}))
    place = f"confined by {trust.sandbox}" if trust.sandbox else "NOT confined (no sandbox)"
    found = [f"`{suite.command}`" + f" in {suite.module}" * bool(suite.module) for suite in plan.all_suites]
    lines = [f"Tests:     {some(found, 8) or 'none yet; later, the test runner of its language'}"]
    lines += [f"Tools:     {', '.join(dict.fromkeys(tool.name for _, tool in plan.tools))}"] * bool(plan.tools)
    lines.append(f"           They run {'in the working tree' if tests.in_place else 'in a scratch copy'}, {place}")
    if passed := [*tests.pass_env, *tests.pass_files]:
        lines.append(f"           They are given: {', '.join(passed)}")
    for number, name in enumerate(trust.reviewers):
        model = MODELS[name]
        chosen = {"codex": review.codex, "claude": review.claude}.get(name)
        what = f"{name}, so {model.VENDOR} sees the code" if chosen else f"`{spelled(review.command)}`, not confined"
        extras = [
            *([f"with {spelled(chosen.args)}"] if chosen and chosen.args else []),
            *(["with web search"] if chosen and chosen.web_search else []),
            *([] if model.program(review, repo.root, repo.env) else ["not installed yet"]),
        ]
        lines.append(f"{'Fallback: ' if number else 'Reviewer: '} {'; '.join([what, *extras])}")
    for title, workflow in trust.workflows.items():
        lines.append(f"Workflow:  {title}: {', '.join(kind for step in workflow for kind in step.kinds)}")
    return lines + ([] if trust.reviewers else ["Reviewer:  none"]) + _departures(trust.settings)


def _departures(settings: Settings) -> list[str]:
    """A changed threshold or exclusion lowers the bar as surely as a changed command."""
    said = ("commands.test", "review.reviewers", "review.command", "tests.pass_env", "tests.pass_files")
    values = {name: attrgetter(name)(settings) for name in settings_file.known() if name not in said}
    changed = [
        f"{name} = {msgspec.json.encode(value).decode()}"
        for name, value in values.items()
        if value != attrgetter(name)(Settings())
    ]
    return [f"Settings:  {', '.join(changed)}"] if changed else []
