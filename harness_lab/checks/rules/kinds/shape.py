"""The `shape` rule: a JSON Schema for one part of a call, JSON inside strings included."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.schema import Schema, inner_schemas, widened
from harness_lab.checks.rules.selectors import EACH, opened, select
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import Path

_NESTED = ("items", "additionalProperties", "contentSchema")
_CLAIMS = {"pattern": "format", "enum": "choices", "minItems": "filled", "minProperties": "filled"}
_SUMMARIES = {
    "type": "has these types",
    "null": "has these types, and no null",
    "keys": "has these keys",
    "blank": "has no empty text in these fields",
}
_STRUCTURE = ("type", "required", "contentMediaType")


class Shape(Rule):
    """Unlike a plain validator, it holds a string to its `contentSchema`."""

    kind = "shape"
    order = 10
    fewest_tasks = 2
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    at: Selector = "output"
    json_schema: dict[str, Any] = Field(alias="schema")

    @cached_property
    def compiled(self) -> "_Compiled":
        return _Compiled(self.json_schema)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        _ = self.compiled
        return self

    @property
    def claim(self) -> str:
        return self._claim[0]

    @property
    def demands(self) -> int:
        return self._claim[1]

    @cached_property
    def _claim(self) -> tuple[str, int]:
        """Its riskiest sort of demand, and how many of those it makes."""
        inner = list(inner_schemas(self.json_schema))
        every = [self.json_schema, *inner]
        every += [s["contentSchema"] for s in every if isinstance(s.get("contentSchema"), dict)]
        typed = [schema["type"] for schema in inner if "type" in schema]
        counts = {
            "keys": sum(len(schema.get("required", ())) for schema in every),
            "blank": sum("minLength" in schema for schema in every),
            "null": sum("null" not in types for types in typed),
            "type": len(typed) + ("type" in self.json_schema),
        }
        counts |= {claim: 1 for word, claim in _CLAIMS.items() if any(word in s for s in every)}
        return next(((claim, count) for claim, count in counts.items() if count), ("range", 1))

    def loosened(self, view: CallView) -> Rule:
        schema = self.json_schema
        for _, value in view.find(self.at):
            schema = widened(schema, value["messages"] if isinstance(value, Chat) else value)
        return Shape.model_validate({**self.model_dump(), "json_schema": schema})

    def judge(self, view: CallView) -> Verdict:
        found = view.find(self.at)
        for path, value in found:
            plain = value["messages"] if isinstance(value, Chat) else value
            if reason := self.compiled.objection(plain, path):
                return reason
        return True if found else None

    def summary(self) -> str:
        if set(self.json_schema) == {"type"}:
            return f"{self.at} has the type {self.json_schema['type']}"
        return f"{self.at} {_SUMMARIES.get(self.claim, 'fits this schema')}"

    def parts(self) -> Iterator[Rule]:
        schema = _structure_of(self.json_schema)
        if self.claim in ("type", "null") and schema != self.json_schema:
            yield Shape(schema=schema, at=self.at, tool=self.tool, blames=self.blames)


class _Compiled:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = Schema(schema)
        self._contents = [
            (pattern, "contentMediaType" in node, _Compiled(node["contentSchema"]))
            for pattern, node in _strings_with_content(schema, ())
        ]

    def objection(self, value: Any, path: Path) -> Objection | None:
        if reason := self._schema.objection(value, at=path):
            return reason
        for pattern, always_json, compiled in self._contents:
            for inner, text in select(value, pattern):
                if not isinstance(text, str):
                    continue
                if (content := opened(text)) is not text:
                    reason = compiled.objection(content, path + inner)
                elif always_json or text.startswith(("{", "[")):
                    reason = Objection.at(
                        path + inner, f"not a JSON object or array: {brief(text)}"
                    )
                if reason:
                    return reason
        return None


def _strings_with_content(schema: Any, pattern: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    if not isinstance(schema, dict):
        return
    if isinstance(schema.get("contentSchema"), dict):
        yield pattern, schema
    named = [*schema.get("properties", {}).items(), *enumerate(schema.get("prefixItems", ()))]
    others = [] if named else [(EACH, schema.get(key)) for key in ("items", "additionalProperties")]
    for key, inner in named + others:
        yield from _strings_with_content(inner, (*pattern, key))


def _structure_of(schema: dict[str, Any]) -> dict[str, Any]:
    structure = {key: schema[key] for key in _STRUCTURE if key in schema}
    structure |= {key: _structure_of(schema[key]) for key in _NESTED if key in schema}
    if "properties" in schema:
        structure["properties"] = {key: _structure_of(s) for key, s in schema["properties"].items()}
    return structure


RULE = Shape
