"""Sorts the events of a recording into runs: a user's conversation, or a test."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.chat.messages import message_text
from harness_lab.chat.recording.events import Event, Function, Http, Raising, Recording, TestOutcome
from harness_lab.chat.recording.threads import Placed, Threads
from harness_lab.core.values.plain import text_key
from harness_lab.core.values.words import words_in

# These steps run before the request that they serve.
_BEFORE_A_REQUEST = ("prompt", "context", "model")
_MOST_WEIGHED = 256
_MOST_AT_ONCE = 64
_SECONDS_APART = 60

# What the events of one run share.
Key = tuple[str, Any]


@dataclass(eq=False)
class GroupedRun:
    """Its events in the order they began. `placed` has those that ask a model, by their ids."""

    label: str | None = None
    events: list[Event] = field(default_factory=list)
    placed: dict[str, Placed] = field(default_factory=dict)


class Grouping(NamedTuple):
    """`loose` are the events of no run, and `retried` the ids of attempts that were made again."""

    runs: list[GroupedRun]
    loose: list[Event]
    retried: set[str]


def grouped(recording: Recording) -> Grouping:
    if recording.grouping is None:
        recording.grouping = _grouped(recording.events)
    found: Grouping = recording.grouping
    return found


def _grouped(events: list[Event]) -> Grouping:
    threads = Threads()
    placed = _strung(events, threads)
    outermost = _outermost_of(events)
    keys = _keys_of_calls(placed, outermost)
    # A step belongs where the calls inside it do.
    owners: dict[str, Key | None] = {outermost[id].id: key for id, key in reversed(keys.items())}
    for event in events:
        if (key := _settled_key(event)) is not None:
            owners.setdefault(outermost[event.id].id, key)
    neighbours = _Neighbours(list(placed.values()))
    runs: dict[Key, GroupedRun] = {}
    loose: list[Event] = []
    for event in events:
        top = outermost[event.id]
        if top.id not in owners:
            near = neighbours.nearest_to(top)
            owners[top.id] = keys[near.event.id] if near else _own_key(top)
        key = keys.get(event.id) or owners[top.id]
        if key is None:
            loose.append(event)
            continue
        run = runs.setdefault(key, GroupedRun(key[1] if key[0] == "label" else None))
        run.events.append(event)
        if event.id in placed:
            run.placed[event.id] = placed[event.id]
    for key, run in list(runs.items()):
        if all(isinstance(event, TestOutcome) for event in run.events):
            loose += runs.pop(key).events
    return Grouping(list(runs.values()), loose, threads.retried)


def _strung(events: list[Event], threads: Threads) -> dict[str, Placed]:
    asking = {e.id: (e, asked) for e in events if isinstance(e, Http) and (asked := e.asked)}
    moments = [(event.began, False, at, id) for at, (id, (event, _)) in enumerate(asking.items())]
    moments += [(max(asking[id][0].ended, began), True, at, id) for began, _, at, id in moments]
    placed: dict[str, Placed] = {}
    for _, has_ended, _, id in sorted(moments):
        if has_ended:
            threads.end(placed[id])
        else:
            placed[id] = threads.begin(*asking[id])
    return placed


def _outermost_of(events: list[Event]) -> dict[str, Event]:
    """A step begins before what happens in it. One that a kill cut short is not there."""
    outermost: dict[str, Event] = {}
    for event in events:
        outermost[event.id] = outermost.get(event.parent or "", event)
    return outermost


def _settled_key(event: Event) -> Key | None:
    if event.test:
        return "test", event.test
    return None if event.run is None else ("label", event.run)


def _keys_of_calls(placed: dict[str, Placed], outermost: dict[str, Event]) -> dict[str, Key]:
    """Calls inside one step are one run, also where their words do not show that."""
    joined: dict[Key, Key] = {}

    def root(key: Key) -> Key:
        while key in joined:
            key = joined[key]
        return key

    first_in: dict[str, Key] = {}
    for id, each in placed.items():
        own = root(("group", each.thread.group))
        if (other := root(first_in.setdefault(outermost[id].id, own))) != own:
            joined[own] = other
    keys: dict[str, Key] = {}
    settled: dict[Key, Key] = {}
    for each in reversed(placed.values()):
        if (key := _settled_key(each.event)) is not None:
            settled[root(("group", each.thread.group))] = key
    for id, each in placed.items():
        group = root(("group", each.thread.group))
        keys[id] = settled[group] = _settled_key(each.event) or settled.get(group, group)
    return keys


def _own_key(event: Event) -> Key | None:
    """Where a model is a function of the user's, each outermost call of it is a run.

    So is a question that a guardrail kept from the model.
    """
    if isinstance(event, Function) and (event.layer == "model" or _screens_a_question(event)):
        return "step", event.id
    return None


def _screens_a_question(event: Function) -> bool:
    return event.layer == "guardrail" and bool(event.about and event.result.get("value"))


class _Neighbours:
    """Finds the call of a model that another event is about."""

    def __init__(self, placed: list[Placed]) -> None:
        self._by_id = {each.event.id: each for each in placed}
        self._by_place: dict[tuple[str, ...], list[Placed]] = defaultdict(list)
        self._asking_for: dict[str, list[tuple[Placed, Any]]] = defaultdict(list)
        for each in placed:
            for place in _places_of(each.event):
                self._by_place[place].append(each)
            for call in each.reply.calls:
                self._asking_for[str(call.name)].append((each, call.parsed()))

    def nearest_to(self, event: Event) -> Placed | None:
        if isinstance(event, Function) and (asker := self._asker_of(event)):
            return asker
        if isinstance(event, Function) and event.about:
            spoken = self._about(event)
            if spoken or _screens_a_question(event):
                return spoken
        if isinstance(event, Http) and event.own:
            return None
        sides = (self._around(event, place) for place in _places_of(event))
        before, after = next((pair for pair in sides if any(pair)), ([], []))
        if isinstance(event, Raising) and not isinstance(event, Function):
            return None if event.in_thread else next(iter(before), None)
        if event.after in self._by_id:
            before = [self._by_id[str(event.after)]]
        return _chosen(event, before, after)

    def _about(self, event: Function) -> Placed | None:
        """The nearest call whose latest turn, or whose reply, is what the function was given."""
        before, after = self._around(event, (event.process,))

        def distance(each: Placed) -> float:
            return max(each.event.began - event.ended, event.began - each.event.ended, 0)

        def is_about(each: Placed) -> bool:
            latest = map(message_text, each.exchange.turns.said[-1:])
            return any(event.about.strip() in text for text in (*latest, each.reply.text))

        near = sorted([*after[:_MOST_AT_ONCE], *before[:_MOST_AT_ONCE]], key=distance)
        found = next(filter(is_about, near), None)
        # Another user may have said the same, long ago.
        return found if found and distance(found) < _SECONDS_APART else None

    def _around(self, event: Event, place: tuple[str, ...]) -> tuple[list[Placed], list[Placed]]:
        """Nearest first."""
        calls = self._by_place.get(place, [])
        at = bisect(calls, event.began, key=lambda each: each.event.began)
        return calls[max(0, at - _MOST_WEIGHED) : at][::-1], calls[at : at + _MOST_WEIGHED]

    def _asker_of(self, event: Function) -> Placed | None:
        """The latest reply that asked for this tool, best of all with these arguments."""
        asking = self._asking_for.get(event.name.rpartition(".")[2], [])
        at = bisect(asking, event.began, key=lambda pair: pair[0].event.began)
        earlier = asking[max(0, at - _MOST_WEIGHED) : at] if event.layer == "tool" else []
        given = {text_key(value) for value in event.args.values()}

        def fit(pair: tuple[Placed, Any]) -> tuple[Any, ...]:
            each, arguments = pair
            is_alike = {text_key(value) for value in (arguments or {}).values()} <= given
            is_due = each.event.ended <= event.began
            return is_due, each.event.id == event.after, is_alike, each.event.ended

        return max(earlier, key=fit)[0] if earlier else None


def _places_of(event: Event) -> Iterator[tuple[str, ...]]:
    """Its task, then its process, then the whole program."""
    yield event.process, event.task
    yield (event.process,)
    yield ()


def _chosen(event: Event, before: list[Placed], after: list[Placed]) -> Placed | None:
    if not (before and after):
        return next(iter(before or after), None)
    layer = getattr(event, "layer", "tool")
    is_beside_the_next = layer == "guardrail" and after[0].event.began < event.ended
    if layer in _BEFORE_A_REQUEST or (is_beside_the_next and event.after is None):
        return _sent_with(event, after)
    reply = before[0].reply
    is_open = before[0].event.ended > event.began or bool(reply.calls)
    if layer == "verify" or is_open:
        return before[0]
    said = words_in(reply.text)
    given = words_in(event.args if isinstance(event, Function) else getattr(event, "sent", None))
    is_same_talk = before[0].thread.group is after[0].thread.group
    return before[0] if is_same_talk or (said and said <= given) else _sent_with(event, after)


def _sent_with(event: Event, after: list[Placed]) -> Placed:
    """The next call, or of several that began at once, the one that holds what the event made."""
    rivals = [each for each in after if each.event.began <= after[0].event.ended]
    if len(rivals) < 2 or not isinstance(event, Function):
        return after[0]
    made = words_in(event.result)
    return max(rivals, key=lambda each: len(made & words_in(each.exchange.turns.messages[-2:])))
