"""What a reviewer answers, and how much each of its findings weighs."""

import re
from typing import Annotated, Any, Literal

import msgspec

from secondsig.core.finding import Category, Finding, Severity, at_least
from secondsig.core.settings import ReviewSettings
from secondsig.core.wording import overlap


class Repro(msgspec.Struct):
    path: str
    content: str


class Reproduced(msgspec.Struct):
    """What happened when a `Repro` was run."""

    failed: bool
    output: str


class Reported(msgspec.Struct):
    severity: Severity
    confidence: Annotated[int, msgspec.Meta(ge=1, le=5)]
    category: Category
    path: str
    line: int
    title: str
    body: str
    repro: Repro | None = None


class Ruling(msgspec.Struct):
    id: str
    status: Literal["open", "fixed", "withdrawn", "signed"]
    why: str


class Answer(msgspec.Struct):
    summary: str
    findings: list[Reported]
    rulings: list[Ruling] = []


def answer_schema() -> dict[str, Any]:
    """The shape of `Answer` under OpenAI's strict rules, with no references and no declared draft."""
    (root,), definitions = msgspec.json.schema_components([Answer], ref_template="{name}")

    def strict(node: dict[str, Any]) -> dict[str, Any]:
        node = definitions[node["$ref"]] if "$ref" in node else node
        if "properties" in node:
            fields = {name: strict(field) for name, field in node["properties"].items()}
            return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        if "items" in node:
            return {"type": "array", "items": strict(node["items"])}
        if "anyOf" in node:
            return {"anyOf": [strict(option) for option in node["anyOf"]]}
        return {"type": "string", **node}

    return strict(root)


def parse_answer(text: str) -> Answer:
    """Raises msgspec.DecodeError. One code fence around the whole answer is forgiven; prose around it is not."""
    fenced = re.fullmatch(r"```(?:json)?\s(.*)```", text.strip(), re.DOTALL)
    return msgspec.json.decode(fenced[1] if fenced else text, type=Answer)


def serious(finding: Finding, settings: ReviewSettings) -> bool:
    return at_least(finding.severity, settings.block_severity) and finding.confidence >= settings.block_confidence


def same_problem(one: Finding, other: Finding) -> bool:
    """Models reword a finding each time they report it, so compare its place and most of its words."""
    if one.path != other.path:
        return False
    shared = overlap(one.title, other.title)
    return shared >= 0.5 if one.cited == other.cited else shared >= 0.8 and abs(one.line - other.line) <= 2
