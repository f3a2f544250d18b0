"""The tool loop that both APIs share. It runs as a child process: a `Job` on stdin, a `Said` on stdout."""

import json
import re
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from secondsig.core.review import parse_answer
from secondsig.models.api import Job, tools
from secondsig.models.api.dialects import ChatCompletions, Dialect, Message, Messages, Turn
from secondsig.models.protocol import Said, Trouble
from secondsig.system.files import read_text, write_text

MOST_TURNS = 40
KEPT_S = 14 * 24 * 3600
CONCLUDE = "Use no more tools. Give your answer now, as the JSON alone."
REFUSALS = {
    "caching": "cache_control",
    "long answers": "max_tokens",
    "top effort": "effort|reasoning",
    "effort": "effort|reasoning|thinking|output_config",
    "schema": "response_format|schema|output_config|tool.choice",
    "tools": r"\btools?\b|tool.choice|function.call",
}
"""How a server names a feature that it lacks."""
TOO_LONG = re.compile("context.(length|size|window)|prompt is too long", re.IGNORECASE)
NO_CREDIT = re.compile("credit balance|insufficient_quota|usage limit", re.IGNORECASE)


class Conversation:
    def __init__(self, job: Job, earlier: list[Message]) -> None:
        self.messages, self.tokens = [*earlier, {"role": "user", "content": job.prompt}], (0, 0)
        self._tools = tools.offered(Path(job.checkout), job.shell)
        self.dialect: Dialect = (ChatCompletions if job.dialect == "openai" else Messages)(job, self._tools)
        top = job.effort in ("xhigh", "max")
        self._features = [each for each in self.dialect.features if top or each != "top effort"]

    def answer(self) -> str:
        """The schema is sent only to mend an answer: under a schema, many servers let the model call no tool."""
        for _ in range(MOST_TURNS):
            turn = self._turn(with_schema=False)
            if not turn.uses:
                break
            outputs = [(use.id, tools.use(self._tools, use.tool, use.arguments)) for use in turn.uses]
            self.messages += self.dialect.results(outputs)
        with suppress(msgspec.DecodeError):
            if not turn.uses and parse_answer(turn.text):
                return turn.text
        self.messages.append({"role": "user", "content": CONCLUDE})
        return self._turn(with_schema=True).text

    def _turn(self, *, with_schema: bool) -> Turn:
        while True:
            features = [each for each in self._features if with_schema or each != "schema"]
            try:
                turn = self.dialect.send(self.messages, features)
            except self.dialect.error as error:
                if not (refused := _refused(error, features)):
                    raise
                self._features.remove(refused)
                continue
            self.messages.append(turn.message)
            self.tokens = self.tokens[0] + turn.tokens[0], self.tokens[1] + turn.tokens[1]
            return turn


def _refused(error: Exception, features: list[str]) -> str | None:
    """The feature to do without: the one that the error names, or after a bare "bad request", the least needed."""
    status, message = getattr(error, "status_code", 0), str(error)
    if status not in (400, 404, 422, 500, 501) or TOO_LONG.search(message) or NO_CREDIT.search(message):
        return None
    named = [each for each in features if re.search(REFUSALS[each], message, re.IGNORECASE)]
    return next(iter(named or (features if status in (400, 422) else ())), None)


def _trouble(error: Exception, *, resumed: bool) -> Trouble:
    status = getattr(error, "status_code", 0)
    if status in (402, 429) or NO_CREDIT.search(str(error)):
        return "limit"
    return "login" if status == 401 else "lost-thread" if resumed and status in (400, 413, 422) else "other"


def _keep(threads: Path, messages: list[Message]) -> str:
    """Under a new name each time, so that two calls may go on from one thread."""
    name = str(uuid.uuid4())
    write_text(threads / name, json.dumps(messages))
    for file in threads.iterdir():
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - KEPT_S:
                file.unlink()
    return name


def converse(job: Job) -> Said:
    earlier = read_text(Path(job.threads, Path(job.thread).name)) if job.thread else "[]"
    if not earlier:
        return Said(1, problem="its thread is gone", trouble="lost-thread")
    conversation = Conversation(job, json.loads(earlier))
    try:
        text = conversation.answer()
    except conversation.dialect.error as error:
        problem = f"{job.address}: {error} {error.__cause__ or ''}".strip()
        return Said(1, problem=problem, trouble=_trouble(error, resumed=bool(job.thread)), tokens=conversation.tokens)
    return Said(0, text, thread=_keep(Path(job.threads), conversation.messages), tokens=conversation.tokens)


if __name__ == "__main__":
    print(json.dumps(converse(msgspec.convert(json.load(sys.stdin.buffer), Job))))
