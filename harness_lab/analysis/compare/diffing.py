"""The second pass: every difference between two aligned runs, in order. It judges none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.analysis.compare.alignment import Event, input_key
from harness_lab.analysis.compare.changes import Delta, Kind, Turn, manner_of, shape_of
from harness_lab.analysis.compare.held import answer_of, has_input, input_of
from harness_lab.analysis.compare.history import Oddity, marks_in
from harness_lab.analysis.compare.pairing import is_in_order, left_over, pair_by, pair_nearest
from harness_lab.analysis.compare.parts import changed_parts
from harness_lab.chat.history import History
from harness_lab.chat.message import Message
from harness_lab.chat.messages import instructions_in
from harness_lab.chat.request import history_of, tools_in, unread_keys
from harness_lab.chat.tasks import LoggedCase
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.records.run import AnsweredRun, Run
from harness_lab.core.records.step_name import CUT_OFF, StepKind
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import ABSENT, Difference
from harness_lab.core.values.plain import is_unread_stream, text_key

CHECKERS = ("guardrail", "verify")
_INSTRUCTIONS = ("system", "instructions", "system_instructions")
_CRASHES = ("traceback", "timeout")


def deltas_between(good: Run, new: Run, events: Sequence[Event]) -> list[Delta]:
    """A message that differs is listed once, where it is first seen."""
    reading = _Reading(good, new, events)
    found: list[Delta] = []
    for event in events:
        found += reading.deltas_at(event)
    return [*found, *_ending(good, new)]


def _deltas(kind: Kind, before: Any, now: Any, **where: Any) -> Iterator[Delta]:
    for part in changed_parts(before, now):
        yield Delta(kind, manner_of(part), part, shape_of(part.path), **where)


class _Reading:
    """Remembers only what has been listed already."""

    def __init__(self, good: Run, new: Run, events: Sequence[Event]) -> None:
        self._good, self._new = good, new
        self._turns_differ = any(e.side == "unpaired" and e.call.layer == "model" for e in events)
        self._listed: set[Any] = set()
        self._chats: dict[tuple[str, str], tuple[History, History]] = {}
        self._made: set[tuple[str, str]] = set()
        self._last_step: str | None = None
        self._last_good_start = -1
        self._replies_differ = False

    def deltas_at(self, event: Event) -> Iterator[Delta]:
        _, side, old, new = event
        if old is None or new is None:
            yield from self._unpaired(event)
        elif side == "input":
            yield from self._order(old, new)
            yield from self._input(old, new)
        else:
            yield from self._output(old, new)
            self._last_step = new.step
        if new is not None and new.layer == "tool" and side != "input" and new.raised is None:
            self._made.add((new.step, input_key(new)))

    def _unpaired(self, event: Event) -> Iterator[Delta]:
        call = event.call
        is_a_part = call.stand_in and call.layer != "tool"
        if is_a_part and (self._turns_differ or call.name.is_like(CUT_OFF)):
            return  # It comes and goes with its call of the model.
        manner = "appeared" if event.new else "vanished"
        if event.new and call.layer == "tool" and (call.step, input_key(call)) in self._made:
            manner = "twice"
        sides = (_shown(each) if each else ABSENT for each in (event.good, event.new))
        yield Delta("calls", manner, Difference((), *sides), (), event.good, event.new)

    def _order(self, old: Call, new: Call) -> Iterator[Delta]:
        """A checker that used to finish before another step began, and now comes after it."""
        is_late = old.finished is not None and old.finished < self._last_good_start
        if is_late and new.layer in CHECKERS and new.parent is None and self._last_step != new.step:
            sides = (f"{word} {self._last_step}" for word in ("before", "after"))
            yield Delta("calls", "late", Difference((), *sides), (), old, new)
        is_beside = new.recorded is not None and (new.recorded.role or new.stand_in)
        if new.layer in ("tool", "model") and new.parent is None and not is_beside:
            self._last_good_start = max(self._last_good_start, old.started)

    def _input(self, old: Call, new: Call) -> Iterator[Delta]:
        before, now = input_of(old), input_of(new)
        if (chats := _chats_in(before, now)) is not None:
            yield from self._request("input", old, new, before, now, chats)
        elif new.layer != "tool" or input_key(old) != input_key(new):
            yield from _deltas("input", before, now, old=old, new=new, after_step=self._last_step)
        if old.recorded and new.recorded and old.recorded.request and new.recorded.request:
            yield from self._as_sent(old, new, old.recorded.request, new.recorded.request)

    def _output(self, old: Call, new: Call) -> Iterator[Delta]:
        given_up = [bool(call.recorded and call.recorded.is_abandoned) for call in (old, new)]
        crashed = [c.failure is not None and c.failure.channel in _CRASHES for c in (old, new)]
        endings = Difference((), _ending_of(old), _ending_of(new))
        if any(given_up) or (new.closed_early and is_unread_stream(old.output)):
            if given_up[0] != given_up[1]:
                yield Delta(
                    "calls", "abandoned" if given_up[1] else "awaited", endings, (), old, new
                )
        elif (old.raised is None) != (new.raised is None) and (any(crashed) or not new.failure):
            yield Delta("crash", "raises" if new.raised else "returns", endings, (), old, new)
        elif old.raised != new.raised and any(crashed):
            yield Delta("crash", "raises", endings, (), old, new)
        elif any(call.recorded and call.recorded.is_sent for call in (old, new)):
            # What the model was sent of it is a call of its own.
            yield from islice(_deltas("returned", old.output, new.output, old=old, new=new), 1)
        elif new.layer != "model" and (chats := _chats_in(old.output, new.output)) is not None:
            yield from self._request("output", old, new, old.output, new.output, chats)
        else:
            for delta in _deltas("output", old.output, new.output, old=old, new=new):
                self._listed.add(_sides_of(delta))
                yield delta
        if old.recorded and new.recorded and new.layer == "model":
            is_same = old.recorded.reply == new.recorded.reply or new.recorded.served is not None
            self._replies_differ |= not is_same
            if not (is_same or any(given_up)):
                yield from _around_replies(old, new, old.recorded.reply, new.recorded.reply)

    def _request(
        self,
        kind: Kind,
        old: Call,
        new: Call,
        before: Any,
        now: Any,
        chats: tuple[History, History],
    ) -> Iterator[Delta]:
        earlier, self._chats[new.step, kind] = self._chats.get((new.step, kind)), chats
        grew = earlier is not None and all(map(History.continues, chats, earlier))
        starts = [len(each) for each in earlier] if earlier and grew else [0, 0]
        found: list[Delta] = []
        if before is not now:
            found += self._beside_turns(kind, old, new, before, now, chats)
        if chats[0].raw[starts[0] :] != chats[1].raw[starts[1] :]:
            found += self._turns(kind, old, new, chats, starts)
        if found:
            yield from self._oddities(kind, old, new)
        yield from found

    def _beside_turns(
        self,
        kind: Kind,
        old: Call,
        new: Call,
        before: Any,
        now: Any,
        chats: tuple[History, History],
    ) -> Iterator[Delta]:
        sides = []
        for value, chat in zip((before, now), chats, strict=True):
            fields = value.items() if isinstance(value, dict) else ()
            rest = {key: v for key, v in fields if v is not chat.raw and key not in _INSTRUCTIONS}
            holder = value if isinstance(value, dict) else _leading(chat)
            sides.append({"instructions": "\n".join(instructions_in(holder)), **rest})
        yield from filter(self._is_news, _deltas(kind, *sides, old=old, new=new))

    def _turns(
        self, kind: Kind, old: Call, new: Call, chats: tuple[History, History], starts: list[int]
    ) -> Iterator[Delta]:
        starts = [
            max(start, len(_leading(chat))) for start, chat in zip(starts, chats, strict=True)
        ]
        before, now = (chat.messages_from(start) for chat, start in zip(chats, starts, strict=True))
        twins = _paired_messages(before, now)
        lost, gained = left_over(len(before), len(now), twins)
        last_reply = max((at for at, m in enumerate(now) if m.role == "assistant"), default=0)
        pairs = [(twins[at], at) for at in sorted(twins)]
        lone: list[tuple[int | None, int | None]] = [(each, None) for each in lost]
        lone += [(None, each) for each in gained]
        for good_at, at in [*lone, *pairs]:
            sides = [
                ABSENT if good_at is None else before[good_at].raw,
                ABSENT if at is None else now[at].raw,
            ]
            if sides[0] == sides[1] or not self._is_first(text_key(sides)):
                continue
            message = now[at] if good_at is None else before[good_at]  # type: ignore[index]
            place = starts[1] + at if at is not None else starts[0] + (good_at or 0)
            previous = chats[1].raw[place - 1] if at is not None and place else None
            turn = Turn(message.role, message.text, at is not None and at >= last_reply, previous)
            for part in changed_parts(sides[0], sides[1]):
                delta = Delta(kind, manner_of(part), part._replace(path=(place, *part.path)))
                self._listed.add(_sides_of(delta))
                yield replace(
                    delta, shape=(turn.role, *shape_of(part.path)), old=old, new=new, turn=turn
                )
        if not (lost or gained or is_in_order(twins)) and self._is_first((new.step, "order")):
            shown = ([message.shown for message in side] for side in (before, now))
            yield Delta(kind, "reordered", Difference((), *shown), (), old, new)

    def _oddities(self, kind: Kind, old: Call, new: Call) -> Iterator[Delta]:
        """The ways in which the new request does not follow from its own run, and the old did."""
        own = {mark[:2] for mark in self._marks[0].get((id(old), kind), ())}
        for mark in self._marks[1].get((id(new), kind), ()):
            if mark[:2] not in own and self._is_first(mark[:2]):
                turn = Turn(mark.role, "", is_new=False)
                delta = Delta("history", mark.manner, mark.difference, (mark.role,), old, new, turn)
                yield replace(delta, after_step=kind, size=mark.size)

    @cached_property
    def _marks(self) -> list[dict[tuple[int, str], list[Oddity]]]:
        return [marks_in(run.trace) for run in (self._good, self._new)]

    def _as_sent(self, old: Call, new: Call, before: Any, now: Any) -> Iterator[Delta]:
        """What the normal form leaves out, such as the model's name or a mark for the cache."""
        if before == now:
            return
        sides = [unread_keys(before), unread_keys(now)]
        offered = before.get("tools"), now.get("tools")
        if offered[0] != offered[1] and tools_in(offered[0]) == tools_in(offered[1]):
            sides[0]["tools"], sides[1]["tools"] = offered
        if not self._replies_differ:
            histories = _unshared(history_of(before), history_of(now))
            sides = [side | history for side, history in zip(sides, histories, strict=True)]
        yield from filter(self._is_news, _deltas("sent", *sides, old=old, new=new))

    def _is_news(self, delta: Delta) -> bool:
        return self._is_first(_sides_of(delta))

    def _is_first(self, key: Any) -> bool:
        is_first = key not in self._listed
        self._listed.add(key)
        return is_first


def _around_replies(old: Call, new: Call, before: Any, now: Any) -> Iterator[Delta]:
    """Where two replies say the same, they may still end or be wrapped otherwise."""
    if not (isinstance(before, ModelReply) and isinstance(now, ModelReply)):
        return
    if old.output == new.output:
        endings = ({"status": each.status, "finish": each.finish_reason} for each in (before, now))
        yield from _deltas("output", *endings, old=old, new=new)
        whole = (each.completion or each.body for each in (before, now))
        yield from islice(_deltas("envelope", *whole, old=old, new=new), 1)


def _sides_of(delta: Delta) -> tuple[str, str]:
    return text_key(delta.difference.left), text_key(delta.difference.right)


def _unshared(before: dict[str, Any], now: dict[str, Any]) -> list[dict[str, Any]]:
    """Without the messages that both begin with, and all but the latest of a long history."""
    sides = [dict(before), dict(now)]
    for key, old in before.items():
        if isinstance(old, list) and isinstance(new := now.get(key), list):
            shared = next(
                (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
                min(len(old), len(new)),
            )
            start = max(shared, min(len(old), len(new)) - 32)
            sides[0][key], sides[1][key] = old[start:], new[start:]
    return sides


def _chats_in(before: Any, now: Any) -> tuple[History, History] | None:
    old = History.found_in(before)
    new = old and History.found_in(now)
    return (old, new) if old and new else None


def _leading(chat: History) -> list[Any]:
    count = 0
    while count < len(chat) and Message.of(chat.raw[count]).role == "system":
        count += 1
    return list(chat.raw[:count])


def _paired_messages(before: list[Message], now: list[Message]) -> dict[int, int]:
    """By place, unless some were dropped, added or moved."""
    twins = pair_by(before, now, [lambda m: m, lambda m: (m.role, m.ids) if m.ids else None])
    if [m.role for m in before] == [m.role for m in now]:
        in_place = sum(
            a == b or bool(a.ids and a.ids == b.ids) for a, b in zip(before, now, strict=True)
        )
        if len(twins) <= in_place:
            return {at: at for at in range(len(now))}
    return pair_nearest(before, now, twins, lambda m: m.shown, lambda m: (m.role, bool(m.calls)))


def _shown(call: Call) -> Any:
    is_only_a_value = not has_input(call) and call.name.kind in (StepKind.EFFECT, StepKind.PROGRAM)
    return _ending_of(call) if is_only_a_value else input_of(call)


def _ending_of(call: Call) -> Any:
    if call.recorded and call.recorded.is_abandoned:
        return "given up"
    if call.raised is None:
        return call.output
    return call.failure.message if call.failure else f"raised {call.raised}"


def _ending(good: Run, new: Run) -> Iterator[Delta]:
    if good.error is not None or new.error is not None:
        sides = [answer_of(run) if run.error is None else str(run.error) for run in (good, new)]
        kinds = [run.error and str(run.error).partition(":")[0] for run in (good, new)]
        if kinds[0] != kinds[1]:
            yield Delta("crash", "raises" if new.error else "returns", Difference((), *sides))
        return
    # In a log or a recording, the answer is the last reply. An older trace has none.
    is_logged = any(
        isinstance(run.case, LoggedCase) or hasattr(run, "recording") for run in (good, new)
    )
    if not is_logged and isinstance(good, AnsweredRun) == isinstance(new, AnsweredRun):
        yield from _deltas("answer", answer_of(good), answer_of(new))
