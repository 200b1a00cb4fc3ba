"""The first pass: pairs the calls of a new run with those of a good run of the same case."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Literal, NamedTuple, cast

from harness_lab.analysis.compare.edits import without_drawn
from harness_lab.analysis.compare.held import input_of
from harness_lab.analysis.compare.pairing import Key, pair_by, pair_nearest
from harness_lab.chat.history import History
from harness_lab.core.records.step_name import INSTRUCTIONS, REPLY, StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.plain import text_key

# Among calls that vanish or appear together, the one that says most is named.
_TELLING = {"guardrail": 0, "verify": 0, "tool": 1, "model": 2}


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


class _Request(NamedTuple):
    """A call of a model, with the parts of its request that are steps.

    `place` is the user's latest words, and the number of replies since.
    """

    reply: Call
    parts: list[Call]
    agent: str
    place: tuple[str, int]


def _twins(good: Sequence[Call], new: Sequence[Call]) -> dict[int, Call]:
    twins: dict[int, Call] = {}
    olds, news = _requests_in(good), _requests_in(new)
    for at, twin in pair_by(olds, news, _REQUEST_KEYS).items():
        before = {call.name.name: call for call in olds[twin].parts}
        twins[id(news[at].reply)] = olds[twin].reply
        twins |= {id(c): before[c.name.name] for c in news[at].parts if c.name.name in before}
    placed = {id(call) for each in (*olds, *news) for call in (each.reply, *each.parts)}
    by_step: dict[Hashable, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
    for side, calls in enumerate((good, new)):
        for call in calls:
            if id(call) not in placed:
                by_step[_kin_of(call)][side].append(call)
    for before_calls, calls in by_step.values():
        found = _pair_calls(before_calls, calls)
        twins |= {id(calls[at]): before_calls[twin] for at, twin in found.items()}
    return twins


# Agents that work at once begin in any order, so who asks counts before where a call stands.
_REQUEST_KEYS: list[Key[_Request]] = [
    lambda each: each.reply.recorded and each.reply.recorded.served,
    lambda each: (each.agent, each.place),
    lambda each: (each.agent, each.place[0]),
    lambda each: (each.reply.name.agent and each.agent) or None,
    lambda each: (each.reply.step, each.place),
    lambda each: (each.reply.step, each.place[0]),
    lambda each: each.agent,
    lambda each: each.reply.step,
]


def _requests_in(calls: Sequence[Call]) -> list[_Request]:
    """A reply may come long after its request, and other requests between the two."""
    waiting: dict[Hashable, list[Call]] = defaultdict(list)
    requests = []
    for call in calls:
        name = call.name
        began = name.agent, call.recorded and call.recorded.began
        if name.kind is StepKind.REQUEST and call.stand_in:
            waiting[began].append(call)
        elif name.is_like(REPLY):
            requests.append(_request_of(call, waiting.pop(began, [])))
    requests.sort(key=lambda each: (each.parts or [each.reply])[0].started)
    return requests


def _request_of(reply: Call, parts: list[Call]) -> _Request:
    instructions = next((str(c.output) for c in parts if c.name.is_like(INSTRUCTIONS)), "")
    history = History.found_in(input_of(reply))
    replies, words = 0, ""
    for message in reversed(history.messages_from(max(0, len(history) - 64)) if history else []):
        replies += message.role == "assistant"
        if message.is_user_turn:
            words = message.text
            break
    return _Request(reply, parts, _agent_in(instructions), (words, replies))


@lru_cache(maxsize=256)
def _agent_in(instructions: str) -> str:
    return without_drawn(instructions[:400])


def _kin_of(call: Call) -> Hashable:
    """The calls that may be one another's twins. A function that we found may be renamed."""
    if call.recorded and call.recorded.is_found and call.layer != "tool":
        return call.layer, "found"
    return call.name._replace(agent="") if call.layer == "tool" else call.step


def _pair_calls(old: list[Call], new: list[Call]) -> dict[int, int]:
    """Threads and models call tools in any order, so equal inputs go together first."""
    if len(old) + len(new) <= 2 or not (old and new):
        return {0: 0} if old and new else {}
    if any(_is_in_turn(side[0]) for side in (old, new)):
        return pair_by(old, new, [lambda call: call.step, lambda _: True])
    keys: list[Key[Call]] = [lambda call: call.recorded and call.recorded.served]
    if max(Counter(map(input_key, old)).values()) > 1 and len(old) != len(new):
        # A tool with a state answers one input in several ways, and a call more shifts them all.
        keys.append(lambda call: (input_key(call), without_drawn(text_key(call.output))))
    keys += [input_key, lambda call: without_drawn(input_key(call))]
    return pair_nearest(old, new, pair_by(old, new, keys), input_of)


def _is_in_turn(call: Call) -> bool:
    given = input_of(call)
    is_chat = (
        isinstance(given, list) and given and isinstance(given[0], dict) and "role" in given[0]
    )
    return bool(is_chat) or given == {} or (isinstance(given, dict) and "messages" in given)


def input_key(call: Call) -> str:
    """Equal for equal inputs. The id of a tool call is no part of one."""
    given = input_of(call)
    if isinstance(given, dict) and "id" in given and given.keys() & {"function", "name"}:
        is_call = given.keys() & {"function", "args", "arguments", "input"}
        given = {**given, "id": None} if is_call else given
    return text_key(given)


def _most_telling_first(events: list[Event]) -> list[Event]:
    ordered: list[Event] = []
    for is_unpaired, group in groupby(events, key=lambda event: event.side == "unpaired"):
        block = list(group)
        if is_unpaired and _opens_a_turn(block):
            block.sort(key=lambda event: _TELLING.get(event.call.layer, 3))
        ordered += block
    return ordered


def _opens_a_turn(block: list[Event]) -> bool:
    """Steps that only prepare a request come and go with the model call that they are for."""
    calls = (event.call for event in block)
    return block[0].call.layer in ("prompt", "context") and any(c.layer == "model" for c in calls)
