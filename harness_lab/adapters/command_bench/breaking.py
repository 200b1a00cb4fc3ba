"""Puts one fault where the program meets it: into a function's result, or into a served reply."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness_lab.adapters.command_bench.cases import Case, Script
from harness_lab.adapters.command_bench.director import Asked, Fault
from harness_lab.adapters.command_bench.leavings import words_in
from harness_lab.adapters.command_bench.sites import Site, without_types
from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.sweep.faults.injection import Injection

_LOSSLESS = "surrogateescape"
_NEVER_ENDING = ("hang", "stall")


class InCase(Fault):
    """A run for one case, which ends with the case's test."""

    def __init__(self, case: Case, script: Script) -> None:
        self.label, self._case, self._script = case.label, case, script

    def is_over_after(self, test: str, failed: bool) -> bool:
        return test == self._script.tests.get(self._case)


class _AtSite(InCase):
    def __init__(self, case: Case, script: Script, site: Site, injection: Injection) -> None:
        super().__init__(case, script)
        self._site, self._injection, self._operator = site, injection, injection.point.operator
        self.words: set[str] = set()
        self._calls = 0

    def _next_index(self) -> int:
        self._calls += 1
        return self._calls - 1

    def _is_aimed_at(self, index: int) -> bool:
        return self._injection.point.call in (None, index)

    def _through_fault(self, index: int, output: Any, given: dict[str, Any] | None = None) -> Any:
        """The same hook as in a bench, around a body that has already run."""
        step = replace(self._site.step, body=lambda *_, **__: output, is_async=False)
        args = [part for name, part in (given or {}).items() if name.isdecimal()]
        kwargs = {name: part for name, part in (given or {}).items() if not name.isdecimal()}
        try:
            damaged = self._injection(step, index)(*args, **kwargs)
        finally:
            self.has_fired = bool(self._injection.hits)
        if damaged is not output:
            self.words |= _words_of(damaged) - _words_of(output)
        return damaged

    def _never_ends(self, index: int) -> bool:
        if self._operator.name not in _NEVER_ENDING or not self._is_aimed_at(index):
            return False
        self._injection.reached = self.has_fired = True
        self._injection.hits.append((index, ()))
        return True


def _words_of(value: Any) -> set[str]:
    return words_in(json.dumps(value, default=str, ensure_ascii=False, skipkeys=True))


def _raising(error: Exception) -> dict[str, str]:
    return {"raises": type(error).__name__, "text": str(error)}


class InFunction(_AtSite):
    """`claimed` has the index and the arguments of each call that was taken to be the case's."""

    def __init__(self, case: Case, script: Script, site: Site, injection: Injection) -> None:
        super().__init__(case, script, site, injection)
        self.claimed: dict[str, tuple[int, dict[str, Any]]] = {}

    @property
    def orders(self) -> dict[str, Any]:
        return {"function": self._site.function}

    def answer(self, question: dict[str, Any], asked: list[Asked]) -> Any:
        if question["about"] == "call":
            return self._begin(question) if self._is_of_the_case(question, asked) else None
        index, given = self.claimed[question["id"]]
        if question["about"] == "not_damaged":
            self._injection.hits[:] = [hit for hit in self._injection.hits if hit[0] != index]
            return None
        before = without_types(question["value"])
        after = self._through_fault(index, before, given)
        return None if after is before else [before, after]

    def _begin(self, call: dict[str, Any]) -> dict[str, Any]:
        index, given = self.claimed[call["id"]] = self._next_index(), call["args"]
        if self._never_ends(index):
            return {"hangs": True}
        if not (self._operator.skips_body and self._is_aimed_at(index)):
            return {"runs": 2 if self._operator.repeats_body and self._is_aimed_at(index) else 1}
        try:
            return {"runs": 0, "value": self._through_fault(index, None, given)}
        except Exception as error:
            return _raising(error)

    def _is_of_the_case(self, call: dict[str, Any], asked: list[Asked]) -> bool:
        """By its test, its arguments, or its place among the clean calls, which a fault shifts."""
        if self._case.is_test:
            return bool(call["test"] == self._case.asked)
        clean = self._script.calls[str(self._site.function)]
        owners = {each.label for each in clean if each.args == call["args"]}
        if call["args"] and len(owners) == 1:
            return self.label in owners
        if call["number"] < len(clean) and clean[call["number"]].label == self.label:
            return True
        served = [each.match.recorded for each in asked if each.is_model and each.match.recorded]
        if not (self.claimed and served and served[-1].run == self.label):
            return False
        reply = served[-1].model_reply
        return self._site.step.layer == "tool" or bool(reply and reply.calls)


class InReply(_AtSite):
    """`crashed` has the requests that were never sent, since their making failed."""

    def __init__(self, case: Case, script: Script, site: Site, injection: Injection) -> None:
        super().__init__(case, script, site, injection)
        self.crashed: list[Asked] = []
        self._can_tell_the_client = not script.is_proxied

    def reply_for(self, asked: Asked, recorded: Callable[[], bytes]) -> bytes | None:
        twin = asked.match.recorded
        if twin is None or twin.id not in self._site.exchanges:
            return recorded()
        if self._never_ends(index := self._next_index()):
            is_a_stall = self._site.kind == "reply" and self._can_tell_the_client
            return b'{"stalls": true}\n' if is_a_stall else None
        line, _, body = (served := recorded()).partition(b"\n")
        head = json.loads(line)
        if "status" not in head:
            return served
        kind = head["headers"].get("content-type", "")
        reply = ModelReply(head["status"], kind, body.decode(errors=_LOSSLESS))
        try:
            damaged = self._damaged(index, reply)
        except Exception as error:
            if self._site.kind != "request":
                return b'{"error": "Disconnected"}\n'
            self.crashed.append(asked)
            return json.dumps(_raising(error)).encode() + b"\n"
        if damaged is reply:
            return served
        body = damaged.body.encode(errors=_LOSSLESS)
        own = {**dict(damaged.retry_headers), "content-type": damaged.content_type}
        head |= {"status": damaged.status, "headers": head["headers"] | own, "size": len(body)}
        return json.dumps(head).encode() + b"\n" + body

    def _damaged(self, index: int, reply: ModelReply) -> ModelReply:
        if self._site.kind == "reply":
            damaged: ModelReply = self._through_fault(index, reply)
            return damaged
        before = reply.text if self._site.kind == "verdict" else json_or_text(reply.body)
        if (after := self._through_fault(index, before)) is before:
            return reply
        if self._site.kind != "verdict":
            is_text = isinstance(before, str) and isinstance(after, str)
            return replace(reply, body=after if is_text else _as_json(after))
        text = after if isinstance(after, str) else "" if after is None else _as_json(after)
        answer = reply.api.with_answer(reply.completion, text, reply.calls, reply.finish_reason)
        return reply.with_completion(answer)


def _as_json(value: Any) -> str:
    return json.dumps(value, default=str)
