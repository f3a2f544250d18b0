"""Every setting, with its default. docs/settings.md says what each one does."""

from typing import Annotated, Literal

import msgspec

from secondsig.core.finding import Severity

Count = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Seconds = Annotated[float, msgspec.Meta(gt=0)]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
ReviewerName = Literal["codex", "claude", "gemini", "copilot", "openai", "anthropic", "command"]
AgentName = Literal["claude", "codex", "copilot", "gemini"]
Tier = Literal["fast", "standard", "deep"]
Command = Annotated[str, msgspec.Meta(min_length=1)] | Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
"""A shell line, or a program and its arguments."""

LONGEST_WAIT_S = 3000
RUN = "run-"
"""How the session of a `run` begins."""


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Commands(Section, frozen=True):
    test: Command | None = None
    lint: Command | None = None
    build: Command | None = None
    eval: Command | None = None
    setup: Command | None = None
    teardown: Command | None = None


class ModuleSettings(Commands, frozen=True):
    report: str | None = None
    tags: tuple[str, ...] = ()
    race: bool = False
    lock: str | None = None
    pass_env: tuple[str, ...] = ()


class TestSettings(Section, frozen=True):
    report: str | None = None
    tags: tuple[str, ...] = ()
    race: bool = False
    lock: str | None = None
    timeout_s: Seconds = 600.0
    sandbox: bool = True
    in_place: bool = False
    pass_env: tuple[str, ...] = ()
    pass_files: tuple[str, ...] = ()
    mutants: Annotated[int, msgspec.Meta(ge=0)] = 6
    mutant_budget_s: Amount = 20.0


class ModelSettings(Section, frozen=True):
    model: str | None = None
    fast_model: str | None = None
    deep_model: str | None = None
    web_search: bool = False
    args: tuple[str, ...] = ()

    def model_for(self, tier: Tier) -> str | None:
        return {"fast": self.fast_model, "deep": self.deep_model}.get(tier) or self.model


class EndpointSettings(ModelSettings, frozen=True):
    base_url: str | None = None
    key_env: str | None = None


class ReviewSettings(Section, frozen=True):
    reviewers: tuple[ReviewerName, ...] | None = None
    command: tuple[str, ...] = ()
    when: Literal["edit", "stop", "commit"] = "edit"
    coalesce_ms: Amount = 5000.0
    max_rounds: Count = 5
    block_severity: Severity = "major"
    block_confidence: Annotated[int, msgspec.Meta(ge=1, le=5)] = 4
    min_surface: Severity = "minor"
    effort: Effort = "xhigh"
    mid_task_effort: Effort = "medium"
    mid_task_gap_s: Amount = 300.0
    calls_per_hour: Count = 30
    timeout_s: Seconds = 900.0
    wait_s: Annotated[float, msgspec.Meta(ge=0, le=LONGEST_WAIT_S)] = 600.0
    codex: ModelSettings = ModelSettings()
    claude: ModelSettings = ModelSettings()
    gemini: ModelSettings = ModelSettings()
    copilot: ModelSettings = ModelSettings()
    openai: EndpointSettings = EndpointSettings()
    anthropic: EndpointSettings = EndpointSettings()
    lenses: tuple[str, ...] = ()
    budget: Literal["low", "medium", "high"] = "medium"
    risky: tuple[str, ...] = ()
    large_lines: Count = 400
    one_process: bool = False
    access: Literal["read", "full"] = "read"


class GuardSettings(Section, frozen=True):
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    triage: Literal["off", "observe", "ask", "governed"] = "off"
    prewrite: bool = False
    deadline_s: Annotated[float, msgspec.Meta(gt=0, le=LONGEST_WAIT_S)] = 60.0


class ScanSettings(Section, frozen=True):
    visibility: Literal["public", "private"] | None = None
    offensive_model: bool = False


class WorktreeSettings(Section, frozen=True):
    base: str | None = None
    copy: tuple[str, ...] = ()
    enforce: bool | None = None


class GateSettings(Section, frozen=True):
    at: Literal["commit", "push"] = "commit"
    people: bool = False


class SyncSettings(Section, frozen=True):
    remote: str | None = None
    auto: bool = False


class Features(Section, frozen=True):
    self_review: bool = True
    learning: bool = True
    tools: bool = True
    map: bool = True


class RoleSettings(Section, frozen=True):
    agent: AgentName | None = None
    model: str | None = None
    shell: bool = False
    args: tuple[str, ...] = ()


class RunSettings(Section, frozen=True):
    agent: AgentName | None = None
    minutes: Seconds = 120.0
    calls: Count = 40
    tokens: Count = 30_000_000
    usd: Seconds = 25.0
    ci_poll_s: Seconds = 15.0
    scaffolder: RoleSettings = RoleSettings()
    planner: RoleSettings = RoleSettings()
    tester: RoleSettings = RoleSettings()
    coder: RoleSettings = RoleSettings()
    documenter: RoleSettings = RoleSettings()


class LearnSettings(Section, frozen=True):
    folder: str = "docs/agent-progress"
    max_lessons: Count = 20


REUSE = {
    "prefer": "Reuse the project's code and its existing dependencies before writing or adding anything.",
    "libraries": "Prefer a well-kept library to code of our own.",
    "no-new-dependencies": "Add no dependency.",
}


class Settings(Section, frozen=True):
    workflow: Annotated[str, msgspec.Meta(pattern=r"^[\w-]+$")] = "quiet"
    skills: dict[str, str] = {}
    language: str | None = None
    reuse: Literal["prefer", "libraries", "no-new-dependencies"] | None = None
    exclude: tuple[str, ...] = ()
    max_file_mb: Seconds = 5.0
    commands: Commands = Commands()
    tests: TestSettings = TestSettings()
    modules: dict[str, ModuleSettings] = {}
    review: ReviewSettings = ReviewSettings()
    guard: GuardSettings = GuardSettings()
    scan: ScanSettings = ScanSettings()
    gate: GateSettings = GateSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    sync: SyncSettings = SyncSettings()
    features: Features = Features()
    run: RunSettings = RunSettings()
    learn: LearnSettings = LearnSettings()

    @property
    def house_rules(self) -> list[str]:
        """Said to the agent and to its reviewer alike."""
        language = [f"Write docs and replies in {self.language}."] if self.language else []
        return [*language, *([REUSE[self.reuse]] if self.reuse else [])]

    @property
    def module_tables(self) -> dict[str, ModuleSettings]:
        """By folder as git spells it, however it was typed."""
        folders = (name.replace("\\", "/").split("/") for name in self.modules)
        names = ("/".join(part for part in parts if part not in ("", ".")) for parts in folders)
        return dict(zip(names, self.modules.values(), strict=True))
