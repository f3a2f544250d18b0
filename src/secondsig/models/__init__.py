"""One module per way to call a model."""

from secondsig.core.settings import ReviewerName
from secondsig.models import claude, codex, command
from secondsig.models.protocol import Model

MODELS: dict[ReviewerName, Model] = {"codex": codex, "claude": claude, "command": command}
VENDOR_OF_HOST = {"claude": "Anthropic", "codex": "OpenAI", "gemini": "Google", "copilot": "GitHub", "vscode": "GitHub"}
