"""The first check to object sees one call. The rest of a log may show that another layer did it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from harness_lab.chat.messages import INSTRUCTION_ROLES, Message, calls_in, message_text
from harness_lab.diagnose.evidence import call_blamed
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.trace import Call
from harness_lab.rules.call_view import CallView
from harness_lab.rules.text import texts_in

Rerun = Callable[[list[Message]], Run]

_MOST_EXCHANGES = 3
# The telling part of an id: a long number, the digits after a name, or a code.
_ID = re.compile(r"\d{5,}|(?<=_)\d{3,}|\b(?=[a-z]*\d)(?![a-z]*\d{5})[a-z\d]{6,}\b")
OF_ARGUMENTS = ("[echo rule]", "[computes rule]")


class Answer(NamedTuple):
    """A tool's result, where it stands among the messages, and the texts that its call gave."""

    place: int
    content: Any
    arguments: set[str]

    def fit(self, other: "Answer") -> int:
        """How many of this call's arguments the other's result names."""
        return sum(text in str(other.content) for text in self.arguments)


def reconsidered(lead: Diagnosis, run: Run, messages: list[Message], rerun: Rerun) -> Diagnosis:
    call = call_blamed(lead, run.trace)
    if call is None or lead.channel not in ("contract", "relation"):
        return lead
    if lead.layer == "prompt" and _lost_its_head(messages):
        return _in_history(lead, "the system message is gone, and the talk starts midway")
    if lead.layer == "model" and _holds_a_copied_call(call, messages):
        return _in_history(lead, "a call that was answered once is stored twice")
    if lead.layer != "tool":
        return lead
    if other := _exchanged_with(call, run, messages, rerun):
        why = f"the result of {call.step} has changed places with message {other.place}"
        return _in_history(lead, why)
    if lead.message.endswith(OF_ARGUMENTS) and _only_arguments_repeat(call, run):
        maker = [c for c in run.trace.of_layer("model") if c.started < call.started][-1]
        message = f"the arguments repeat an earlier call's, and the result is new; {lead.message}"
        return replace(lead, layer="model", step=maker.step, call=maker.index, message=message)
    return lead


def _in_history(lead: Diagnosis, why: str) -> Diagnosis:
    message = f"{why}; {lead.message}"
    return replace(
        lead, layer="context", step=None, call=None, surfaced_in=lead.layer, message=message
    )


def _lost_its_head(messages: list[Message]) -> bool:
    """Midway: somebody other than the user opens, or the first call has an id that nobody gave."""
    if any(message["role"] in INSTRUCTION_ROLES for message in messages):
        return False
    if messages[0]["role"] != "user":
        return True
    first = next(_answers_in(messages), None)
    if first is None:
        return False
    said = " ".join(message_text(message) for message in messages[: first.place]).casefold()
    return any(found not in said for found in _ID.findall(" ".join(first.arguments).casefold()))


def _holds_a_copied_call(reply: Call, messages: list[Message]) -> bool:
    """Had the model asked twice, the harness would have answered twice."""
    turns = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    start, end = [*turns, len(messages)][reply.index : reply.index + 2]
    calls = messages[start].get("tool_calls") or []
    distinct = [call for at, call in enumerate(calls) if call not in calls[:at]]
    answers = sum(message["role"] == "tool" for message in messages[start:end])
    return answers == len(distinct) < len(calls)


def _exchanged_with(call: Call, run: Run, messages: list[Message], rerun: Rerun) -> Answer | None:
    """The result which, changing places with this call's, mends the whole run."""
    answers, number = list(_answers_in(messages)), run.trace.of_layer("tool").index(call)
    if number >= len(answers) or answers[number].content != call.output:
        return None
    own = answers[number]

    def gain(other: Answer) -> int:
        return own.fit(other) + other.fit(own) - own.fit(own) - other.fit(other)

    others = [other for other in answers if other.content != own.content]
    for other in sorted(others, key=gain, reverse=True)[:_MOST_EXCHANGES]:
        half_mended = _with_result(messages, own.place, other.content)
        if rerun(_with_result(half_mended, other.place, own.content)).diagnosis.detected:
            continue
        # A tool with few rules takes anything, so the other place must show a need for it too.
        if other.fit(own) > other.fit(other) or rerun(half_mended).diagnosis.detected:
            return other
    return None


def _with_result(messages: list[Message], place: int, content: Any) -> list[Message]:
    return [*messages[:place], {**messages[place], "content": content}, *messages[place + 1 :]]


def _answers_in(messages: list[Message]) -> Iterator[Answer]:
    asked: dict[Any, Any] = {}
    for place, message in enumerate(messages):
        asked |= {call.id: call.arguments for call in calls_in(message)}
        if message["role"] == "tool":
            arguments = set(texts_in(asked.get(message.get("tool_call_id"))))
            yield Answer(place, message.get("content"), arguments)


def _only_arguments_repeat(call: Call, run: Run) -> bool:
    scene = CallView(call, run.trace)
    earlier = [other for other in scene.earlier("tool") if other.call.step == call.step]
    is_new = all(other.output != scene.output for other in earlier)
    return is_new and any(other.question == scene.question for other in earlier)
