"""Pairs the calls of a new run with those of a good run of the same case."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, cast

from harness_lab.analysis.compare.changes import words_in
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.chat.messages import instructions_in
from harness_lab.core.records.step_name import INSTRUCTIONS
from harness_lab.core.records.trace import Call
from harness_lab.core.values.plain import text_key

# Among calls that vanish or appear together, the one that says most is named.
_TELLING = {"guardrail": 0, "verify": 0, "tool": 1, "model": 2}
_MOST_WEIGHED = 16


class Event(NamedTuple):
    """A moment of the comparison. A call that only one run has is one `unpaired` event."""

    moment: float
    side: Literal["input", "output", "unpaired"]
    good: Call | None
    new: Call | None

    @property
    def call(self) -> Call:
        """The new run's call, or else the good run's."""
        return cast(Call, self.new or self.good)


def aligned(good: Sequence[Call], new: Sequence[Call]) -> list[Event]:
    """In the order of the new run. A call that vanished stands where it was due."""
    twins = _twins(good, new)
    events = []
    for call in new:
        twin = twins.get(id(call))
        events.append(Event(call.started, "input" if twin else "unpaired", twin, call))
        if twin is not None and call.finished is not None and twin.finished is not None:
            events.append(Event(call.finished, "output", twin, call))
    paired = {id(twins[id(call)]): call for call in new if id(call) in twins}
    due = -1.0
    ticks = [(c.started, False, c) for c in good] + [(c.finished, True, c) for c in good]
    for _, ended, call in sorted((t for t in ticks if t[0] is not None), key=lambda t: t[0] or 0):
        if own := paired.get(id(call)):
            due = max(due, (own.finished if ended else None) or own.started)
        elif not ended:
            events.append(Event(due + 0.5, "unpaired", call, None))
    return _most_telling_first(sorted(events, key=lambda event: event.moment))


def _twins(good: Sequence[Call], new: Sequence[Call]) -> dict[int, Call]:
    """Threads and models call tools in any order, so equal inputs go together first."""
    by_step: dict[str, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
    # Each part of a request is known by the instructions, which are the first of them.
    instructed: dict[int, Any] = {}
    for side, calls in enumerate((good, new)):
        latest = None
        for call in calls:
            by_step[call.step][side].append(call)
            if call.stand_in and call.layer == "prompt":
                latest = call if call.name.is_like(INSTRUCTIONS) else latest
                instructed[id(call)] = latest and latest.output
    twins: dict[int, Call] = {}
    for olds, news in by_step.values():
        if len(olds) + len(news) > 2 and not any(map(_is_in_turn, olds[:1] + news[:1])):
            _pair_by(input_key, olds, news, twins)
        elif olds and news and len(olds) != len(news):
            # With a turn more or less, a judge's request would be held against the agent's.
            _pair_by(partial(_purpose_of, instructed), olds, news, twins)
        else:
            twins.update(zip(map(id, news), olds, strict=False))
    return twins


def _is_in_turn(call: Call) -> bool:
    given = input_of(call)
    is_chat = (
        isinstance(given, list) and given and isinstance(given[0], dict) and "role" in given[0]
    )
    return bool(is_chat) or given == {} or (isinstance(given, dict) and "messages" in given)


def _purpose_of(instructed: dict[int, Any], call: Call) -> str:
    """The instructions of the request that the call is for. Empty where it shows none."""
    if id(call) in instructed:
        return str(instructed[id(call)])
    sent = input_of(call) if has_input(call) else call.output
    return "\n".join(instructions_in(sent)) if isinstance(sent, list | dict) else ""


def _pair_by(
    key: Callable[[Call], str], olds: list[Call], news: list[Call], twins: dict[int, Call]
) -> None:
    waiting: dict[str, deque[Call]] = defaultdict(deque)
    for call in olds:
        waiting[key(call)].append(call)
    for call in news:
        if alike := waiting[key(call)]:
            twins[id(call)] = alike.popleft()
    left = sorted((call for calls in waiting.values() for call in calls), key=lambda c: c.started)
    for call in news:
        if left and id(call) not in twins:
            words, near = words_in(input_of(call)), left[:_MOST_WEIGHED]
            if call.layer == "tool":
                near.sort(key=lambda old: len(words ^ words_in(input_of(old))))
            twins[id(call)] = near[0]
            left.remove(near[0])


def input_key(call: Call) -> str:
    """Equal for equal inputs. The id of a tool call is no part of one."""
    given = input_of(call)
    if isinstance(given, dict) and "id" in given and given.keys() & {"function", "name"}:
        is_call = given.keys() & {"function", "args", "arguments", "input"}
        given = {**given, "id": None} if is_call else given
    return text_key(given)


def _most_telling_first(events: list[Event]) -> list[Event]:
    ordered: list[Event] = []
    block: list[Event] = []

    def telling(event: Event) -> int:
        return _TELLING.get(event.call.layer, 3) if _opens_a_turn(block) else 0

    for event in events:
        if event.side == "unpaired":
            block.append(event)
        else:
            ordered += [*sorted(block, key=telling), event]
            block = []
    return ordered + sorted(block, key=telling)


def _opens_a_turn(block: list[Event]) -> bool:
    """Steps that only prepare a request come and go with the model call that they are for."""
    calls = [event.call for event in block]
    return calls[0].layer in ("prompt", "context") and any(c.layer == "model" for c in calls)
