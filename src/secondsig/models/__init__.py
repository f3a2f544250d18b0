"""One module per way to call a model."""

from collections.abc import Callable

from secondsig.core.settings import ReviewerName
from secondsig.models import api, claude, codex, command, copilot, gemini
from secondsig.models.protocol import Model, Said
from secondsig.system.process import Finished

MODELS: dict[ReviewerName, Model] = {
    "codex": codex,
    "claude": claude,
    "gemini": gemini,
    "copilot": copilot,
    "openai": api.OPENAI,
    "anthropic": api.ANTHROPIC,
    "command": command,
}
CLIS: tuple[ReviewerName, ...] = ("codex", "claude", "gemini", "copilot")
VENDOR_OF_HOST = {**{str(name): MODELS[name].VENDOR for name in CLIS}, "vscode": copilot.VENDOR}
READERS: dict[str, Callable[[Finished], Said]] = {
    "codex": codex.read,
    "claude": claude.read,
    "gemini": gemini.read,
    "copilot": copilot.read,
}
"""Each reads what its CLI prints, whether it reviewed or worked."""
