"""The screen of `watch`. All text is handed over as `Text`, so that none of it is read as markup."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Protocol

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Input, OptionList, Static
from textual.widgets.option_list import Option

from secondsig.core.errors import SetupError
from secondsig.core.finding import Finding, Weight
from secondsig.core.gate import State
from secondsig.core.wording import printable, some
from secondsig.system.files import ASSETS
from secondsig.views import board
from secondsig.views.board import Board, Seat
from secondsig.views.report_data import FATES, Case, spoken

TICK_S = 0.5
COLOURS = {"good": "#62d382", "bad": "#ff8f8f", "yours": "#ecc058", "unknown": "#b7aeff"}
SOFT = "#9aa4b0"
WEIGHTS = {Weight.BLOCKS: COLOURS["bad"], Weight.NEEDS_SIGNATURE: COLOURS["yours"], Weight.ADVICE: SOFT}
OUTCOMES = {"passed": COLOURS["good"], "failed": COLOURS["bad"], "could-not-run": COLOURS["unknown"]}
OVERVIEW = "overview"


class Desk(Protocol):
    """What the screen reads and does. A refusal is a `SetupError`."""

    def pulse(self) -> object: ...
    def look(self) -> Board: ...
    def would_approve(self, seat: Seat) -> Sequence[str]: ...
    def settle(self, seat: Seat, choice: str) -> str: ...
    def waive(self, seat: Seat, finding: str, why: str) -> str: ...
    def approve(self, seat: Seat) -> str: ...


def _text(*parts: str | tuple[str, str]) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    safe = ((printable(words), style) for words, style in styled)
    return Text.assemble(*safe)


def _meter(used: int, cap: int, width: int) -> Text:
    filled = min(width, -(-used * width // cap))
    colour = COLOURS["bad" if used >= cap else "yours" if used >= 0.8 * cap else "good"]
    return _text(("■" * filled, colour), ("·" * (width - filled), SOFT), f" {used}/{cap}")


def _row(seat: Seat, max_rounds: int) -> list[Text]:
    standing, (words, tone) = seat.standing, board.state(seat.standing, seat.pause)
    return [
        _text(seat.host, (f" {standing.session[:6]}", SOFT)),
        _text(seat.branch if len(seat.branch) <= 20 else f"{seat.branch[:19]}…"),
        _text((words, f"bold {COLOURS[tone]}")),
        _text(board.job(standing)),
        _meter(seat.rounds, max_rounds, min(max_rounds, 5)) if standing.session else Text(),
        Text(str(len(standing.change.files) or ""), justify="right"),
    ]


def _overview(seat: Seat) -> Text:
    standing, verdict = seat.standing, seat.standing.verdict
    if not (standing.change.files or standing.question):
        return _text(("No work of this session is waiting.", SOFT))
    parts: list[str | tuple[str, str]] = []
    if standing.question:
        parts += [("Yours to decide: ", f"bold {COLOURS['yours']}"), standing.question.reason, "\n\n"]
    for item in verdict.evidence:
        outcome = "n/a" if item.outcome == "not-applicable" else item.outcome.replace("-", " ")
        parts += [
            (f"{item.kind:<10} ", "bold"),
            (f"{outcome:<7} ", OUTCOMES.get(item.outcome, SOFT)),
            f"{item.detail}\n",
        ]
    for kind in verdict.missing:
        parts += [(f"{kind:<10} ", "bold"), ("running\n" if kind == board.job(standing) else "to come\n", SOFT)]
    return _text(*parts, ("\n" + some(list(standing.change.files), 30), SOFT))


def _reading(finding: Finding, shown: Board) -> Text:
    case = Case(finding, FATES[finding.weight])
    parts: list[str | tuple[str, str]] = [(f"{finding.id} {finding.title}\n", "bold")]
    parts += [(" · ".join(filter(None, (case.place, case.source))) + "\n", SOFT)]
    parts += [(f"\n{finding.line} │ ", SOFT), f"{finding.cited}\n"] * bool(finding.rule == "review" and finding.cited)
    parts += [f"\n{finding.body.strip()}\n"] * bool(finding.body)
    for remark in shown.remarks.get(finding.id, ()):
        parts += [(f"\n{spoken(remark.by, remark.status)}: ", "bold"), f"{remark.text}\n"]
    return _text(*parts)


class Asking(ModalScreen[str]):
    """One of `choices` by its key, or with none, a line of text. Escape answers nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, heading: str, about: str, choices: Mapping[str, str]) -> None:
        super().__init__()
        self.heading, self.about, self.choices = heading, about, choices

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = _text(self.heading), "Esc goes back"
            yield Static(_text(self.about))
            for key, words in self.choices.items():
                yield Static(_text((f"{key}  ", f"bold {COLOURS['yours']}"), words), classes="choice")
            if not self.choices:
                yield Input(placeholder="Why? Enter waives it")

    def on_key(self, event: Key) -> None:
        if event.key.lower() in self.choices:
            event.stop()
            self.dismiss(event.key.lower())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Watch(App[None]):
    CSS_PATH = ASSETS / "report" / "watch.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (100, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,enter", "next_pane", "Next pane", priority=True),
        Binding("s", "settle", "Settle"),
        Binding("w", "waive", "Waive"),
        Binding("a", "approve", "Approve"),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk, self.shown, self.animation_level = desk, desk.look(), "none"
        self._pulses: list[object] = [None, None]
        self._looking = False
        self.sessions = DataTable[Text](cursor_type="row", cursor_foreground_priority="renderable")
        self.findings, self.reading = OptionList(), Static()
        self.project, self.budget, self.notes = Static(id="project"), Static(id="budget"), Static(id="notes")

    def compose(self) -> ComposeResult:
        yield Horizontal(self.project, self.budget, id="top")
        yield self.notes
        yield self.sessions
        yield Horizontal(self.findings, VerticalScroll(self.reading), id="panes")
        yield Footer()

    def on_mount(self) -> None:
        self.sessions.border_title, self.findings.border_title = "Sessions", "Findings"
        self._show(self.shown)
        self.set_interval(TICK_S, self._tick)

    def _tick(self) -> None:
        """Twice after each change: a write may be seen a moment before it is committed."""
        pulse = self.desk.pulse()
        if not self._looking and self._pulses != [pulse, pulse]:
            self._pulses, self._looking = [self._pulses[1], pulse], True
            self._look()

    @work(thread=True)
    def _look(self) -> None:
        try:
            if (now := self.desk.look()) != self.shown:
                self.call_from_thread(self._show, now)
        except (SetupError, OSError) as error:
            # A worktree may be removed while it is read.
            self.call_from_thread(self._show, self.shown._replace(notes=[f"Out of date: {error}"]))
        finally:
            self._looking = False

    @property
    def seat(self) -> Seat | None:
        return self.shown.seats[self.sessions.cursor_row] if self.shown.seats else None

    @property
    def finding(self) -> Finding | None:
        chosen, seat = self.findings.highlighted_option, self.seat
        return next((each for each in seat.findings if each.id == chosen.id), None) if chosen and seat else None

    def _show(self, now: Board) -> None:
        keys, selected = [seat.key for seat in now.seats], self.seat
        self.shown = now
        self.project.update(_text(("secondsig", "bold"), f"  {now.project}"))
        self.budget.update(_text(("Model calls this hour ", SOFT)) + _meter(*now.calls, 10))
        self.notes.update(_text("\n".join(now.notes)))
        self.notes.display = bool(now.notes)
        self.sessions.clear(columns=True).add_columns("Session", "Branch", "State", "Running", "Rounds", "Files")
        self.sessions.add_rows(_row(seat, now.max_rounds) for seat in now.seats)
        self.sessions.move_cursor(row=keys.index(selected.key) if selected and selected.key in keys else 0)
        self._list_findings()

    def _list_findings(self) -> None:
        chosen, findings = self.findings.highlighted_option, self.seat.findings if self.seat else []
        options = [Option(_text(("Evidence and files", SOFT)), OVERVIEW)] * bool(self.seat)
        for each in findings:
            weight = (f"{FATES[each.weight]:<8}", WEIGHTS[each.weight])
            options.append(Option(_text(weight, (f"{each.id} ", "bold"), " ".join(each.title.split())), each.id))
        ids = [option.id for option in options]
        self.findings.set_options(options)
        self.findings.highlighted = ids.index(chosen.id) if chosen and chosen.id in ids else 0
        self._read()

    def _read(self) -> None:
        seat, finding = self.seat, self.finding
        nobody = _text(("No agent is at work here. Sessions appear as they start.", SOFT))
        self.reading.update(_reading(finding, self.shown) if finding else _overview(seat) if seat else nobody)
        self.refresh_bindings()

    def on_data_table_row_highlighted(self) -> None:
        self._list_findings()

    def on_option_list_option_highlighted(self) -> None:
        self._read()

    def action_next_pane(self) -> None:
        self.screen.focus_next()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """None shows a key greyed out."""
        standing = self.seat.standing if self.seat and self.seat.standing.session else None
        possible = {
            "settle": standing and (standing.question or standing.verdict.state is not State.OPEN),
            "approve": standing and standing.change.files,
            "waive": self.finding,
            "next_pane": not isinstance(self.screen, Asking),
        }
        return True if possible.get(action, True) else None

    def action_settle(self) -> None:
        if seat := self.seat:
            standing = seat.standing
            about = [f"Why you are asked: {standing.question.reason}.\n"] if standing.question else []
            about += [f"{each.id} {each.title}" for each in standing.verdict.blocking[:8]]
            about += [f"and {len(standing.verdict.blocking) - 8} more"] * (len(standing.verdict.blocking) > 8)
            about += [f"Not checked: {', '.join(standing.verdict.missing)}"] * bool(standing.verdict.missing)
            choices = {"a": "Ship the agent's version", "b": "Make the agent apply the reviewer's"}
            self._ask(
                Asking(f"Settle for {seat.host} {standing.session[:6]}", "\n".join(about), choices),
                lambda choice: self.desk.settle(seat, choice),
            )

    def action_waive(self) -> None:
        if (seat := self.seat) and (found := self.finding):
            self._ask(Asking(f"Waive {found.id}", found.title, {}), lambda why: self.desk.waive(seat, found.id, why))

    def action_approve(self) -> None:
        if seat := self.seat:
            choices = {"y": "Approve these as they are. That is your verification and your signature"}
            files = some(self.desk.would_approve(seat), 12)
            self._ask(Asking("Approve", files, choices), lambda _: self.desk.approve(seat))

    def _ask(self, question: Asking, act: Callable[[str], str]) -> None:
        def answered(answer: str | None) -> None:
            if answer is not None:
                self._do(act, answer)

        self.push_screen(question, answered)

    @work(thread=True)
    def _do(self, act: Callable[[str], str], answer: str) -> None:
        try:
            self.notify(_text(act(answer)).plain, markup=False)
        except SetupError as error:
            self.notify(_text(str(error)).plain, title="Not done", severity="error", timeout=10, markup=False)
