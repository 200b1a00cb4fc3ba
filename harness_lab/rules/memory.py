"""Rules that compare a call with earlier calls of its run, or with the runs it was learned from."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView, Chat
from harness_lab.rules.echo import changed, equal
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import opened, parse_selector
from harness_lab.values.describe import brief

Record = dict[str, Any]
Source = Literal["earlier", "input"]

_LONG_NUMBER = re.compile(r"\d{5,}")
_WORD = re.compile(r"[^\W_]+")


def is_key(value: Any) -> bool:
    return type(value) in (str, int)


def namesakes(scene: CallView, key: str, identity: Any, source: Source) -> Iterator[Record]:
    """The records with this id in the call's input, or in earlier outputs, the latest first."""
    if source == "input":
        yield from _records_by(scene.input, key).get(identity, ())
        return
    for earlier in scene.earlier(scene.call.layer):
        output = earlier.output
        index = _records_in_text(output, key) if type(output) is str else _records_by(output, key)
        yield from index.get(identity, ())


def _records_by(value: Any, key: str) -> dict[Any, list[Record]]:
    index: dict[Any, list[Record]] = {}
    pending = [value]
    for part in pending:
        part = opened(part)
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict) and not isinstance(part, Chat):
            pending += part.values()
            if is_key(part.get(key)):
                index.setdefault(part[key], []).append(part)
    return index


_records_in_text = lru_cache(maxsize=512)(_records_by)


class Agrees(Rule):
    """A record keeps its `fields` wherever its `id` comes back; the lists in `grows` only grow."""

    kind = "agrees"

    at: Selector
    id: str
    fields: list[str] = Field(default=[])
    grows: list[str] = Field(default=[])
    source: Source = "earlier"

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for path, name, value, before in self.pairs(scene, self.fields + self.grows):
            verdict = True
            if not (extends(value, before) if name in self.grows else equal(value, before)):
                origin = "the input" if self.source == "input" else "an earlier call"
                reason = changed((*path, name), value, before, origin)
                return Objection.reworded(reason, f"{reason} for this {self.id}")
        return verdict

    def pairs(self, scene: CallView, names: list[str]) -> Iterator[tuple[Any, str, Any, Any]]:
        """The record's path, and each field with its value now and before."""
        for path, found in scene.find(self.at):
            record = opened(found)
            if not isinstance(record, dict) or not is_key(record.get(self.id)):
                continue
            others = list(namesakes(scene, self.id, record[self.id], self.source))
            for name in names:
                holders = [other for other in others if name in other]
                # An id that the input holds twice names no one record.
                if holders and (self.source == "earlier" or len(holders) == 1) and name in record:
                    yield path, name, record[name], holders[0][name]

    def summary(self) -> str:
        where = "in the input" if self.source == "input" else "earlier in the run"
        return f"{self.at} agrees with the record of the same {self.id} {where}"


def extends(value: Any, before: Any) -> bool:
    are_lists = isinstance(value, list) and isinstance(before, list)
    return are_lists and equal(value[: len(before)], before)


class Known(Rule):
    """Each value is the one that its id had while learning. With `digests`, only those are kept."""

    kind = "known"

    at: Selector
    id: Selector
    digests: bool = False
    values: dict[str, Any]

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for path, key, value in self.entries(scene):
            if key not in self.values:
                continue
            if equal(value, self.values[key]):
                verdict = True
            elif self.digests:
                return Objection.at(path, "healthy runs gave another answer to this input")
            elif not self.is_inherited(scene, key, value):
                return changed(path, value, self.values[key], f"in healthy runs {brief(key)}")
        return verdict

    def entries(self, scene: CallView) -> Iterator[tuple[Any, str, Any]]:
        ids, found = scene.values(self.id), scene.find(self.at)
        if len(ids) == len(found):
            for identity, (path, value) in zip(ids, found, strict=True):
                if self.digests:
                    yield path, digest(identity), digest(value)
                elif is_key(identity):
                    yield path, str(identity), value

    def is_inherited(self, scene: CallView, key: str, value: Any) -> bool:
        """A value that an earlier call of the run gave is not this call's doing."""
        id_name, name = parse_selector(self.id)[-1], parse_selector(self.at)[-1]
        if not (isinstance(id_name, str) and isinstance(name, str)):
            return False
        return any(
            name in record and equal(record[name], value)
            for record in namesakes(scene, id_name, key, "earlier")
        )

    def summary(self) -> str:
        return f"{self.at} is fixed by {self.id} ({len(self.values)} memorized)"


def digest(value: Any) -> str:
    value = opened(value)
    ordered = {str(key): part for key, part in value.items()} if isinstance(value, dict) else value
    text = json.dumps(ordered, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Fresh(Rule):
    """Another input gets another output, unless that is empty; `repeats` exceptions are allowed."""

    kind = "fresh"

    repeats: int = 0

    def judge(self, scene: CallView) -> Verdict:
        twins = twins_of(scene)
        if twins is None:
            return None
        if twins and len(twins) > self.repeats:
            return Objection.at((), f"what call {twins[-1]} returned for another input")
        return True

    def summary(self) -> str:
        return "another input gets another output"


def twins_of(scene: CallView) -> list[int] | None:
    """The step's earlier calls with this output and another input. None for its first call."""
    earlier = [s for s in scene.earlier(scene.call.layer) if s.call.step == scene.call.step]
    if not earlier or not opened(scene.output):
        return None
    alike = (other for other in earlier if other.output == scene.output)
    return [other.call.index for other in alike if other.question != scene.question]


class Grounded(Rule):
    """Each value stands somewhere in what the blamed layer was given: it was not made up."""

    kind = "grounded"

    at: Selector

    def judge(self, scene: CallView) -> Verdict:
        maker = next(scene.earlier(self.blames or "model"), None)
        verdict: Verdict = None
        for path, value in scene.find(self.at) if maker else ():
            if maker and is_key(value) and (core := _core_of(str(value))):
                verdict = True
                if core not in maker.input_text:
                    reason = f"{brief(value)} is nowhere in what {maker.call.step} was given"
                    # The result that gave the id may have lost it since.
                    return Objection.at(path[1:], reason, actual=brief(value), suspects=("tool",))
        return verdict

    def summary(self) -> str:
        return f"{self.at} is not made up"


def _core_of(text: str) -> str:
    """People write an id with or without its prefix, so only its telling part is looked for."""
    pieces = _LONG_NUMBER.findall(text) or _WORD.findall(text)
    longest: str = max(pieces, key=lambda p: (not p.isalpha(), len(p)), default="")
    return longest.casefold()
