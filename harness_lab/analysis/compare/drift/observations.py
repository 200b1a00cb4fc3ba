"""Describes one run: every step's values, and how they follow from one another."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from harness_lab.analysis.compare.drift import chats, relations
from harness_lab.analysis.compare.drift.shapes import Describer
from harness_lab.analysis.compare.drift.texts import instruction_traits, words_in
from harness_lab.analysis.compare.drift.vocabulary import (
    ARGUMENTS,
    Observation,
    Part,
    RunPart,
    Trait,
)
from harness_lab.chat.history import History
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    RawMessage,
    ToolCall,
    calls_in,
    ending_of,
    message_text,
    messages_in,
    read_call,
    reply_in,
)
from harness_lab.chat.normal import as_chat
from harness_lab.chat.records import tool_calls_in
from harness_lab.chat.tasks import LoggedCase, opening_of
from harness_lab.checks.rules.relations import lost_facts
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, by_finish
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.plain import to_plain

# The loop that re-enacts a log has checkers of its own, which are not the user's.
_LOOP_STEPS = ("guardrail", "verify")
# What says the same in any tool's result, and so can be counted over all tools together.
_POOLED_AT_TOP = frozenset({"type", "notation", "empty", "begins", "ends", "exact length", "key"})
_POOLED = frozenset({"mark", "error", "broken", "wrapped", "twice", "key style"})


def observations_in(run: Run, ignored: frozenset[str]) -> Iterator[Observation]:
    """In the order in which the calls ended."""
    logged = isinstance(run.case, LoggedCase)
    opening = to_plain(opening_of(run))
    if logged:
        # A turn that the harness sent twice does not make it another user's.
        opening = [words for words, _ in groupby(opening)]
    words = frozenset(("word", word) for word in words_in(str(opening)))
    yield Observation(RunPart("", None, "case"), words, None, size=("length", len(str(opening))))
    reader = _RunReader(ignored)
    for call in by_finish(run.trace):
        if not (logged and call.step in _LOOP_STEPS):
            yield from reader.read(call)
    yield from reader.last_requests()
    yield from reader.repeats()
    events: set[Trait] = {("runs", step) for step in reader.unasked_steps}
    events |= {
        ("finding", "\n".join((fault.layer, fault.step or "", fault.rule or "")))
        for fault in run.faults
        if fault.layer and fault.channel not in ("verdict", "traceback")
    }
    yield Observation(RunPart("", None, "run"), frozenset(events), None)


class _RunReader:
    """Remembers what a call is judged against: the conversation and the calls so far."""

    def __init__(self, ignored: frozenset[str]) -> None:
        self.ignored = ignored
        # Each as its layer and name. Which tools run is the model's choice, where it asks for any.
        self.unasked_steps: set[str] = set()
        self._latest_step: dict[str, str] = {}
        self._asked: list[ToolCall] = []
        self._asking_step: str | None = None
        self._inputs: Counter[tuple[str, str]] = Counter()
        self._results: dict[tuple[str, str], str] = {}
        self._conversation: list[Message] = []
        self._answered: set[tuple[Message, ...]] = set()
        self._requests: dict[RunPart, tuple[list[RawMessage], list[Message], int]] = {}

    def read(self, call: Call) -> Iterator[Observation]:
        args, kwargs = call.inputs.restore()
        arguments = {**{f"arg{at}": value for at, value in enumerate(args)}, **kwargs}
        chat = next(filter(None, map(_chat_in, arguments.values())), None)
        # Which steps are derived depends on what recorded the run, so their absence says nothing.
        is_programs = call.origin == "program"
        is_a_side_call = call.layer == "model" and call.name.is_side_call
        if is_a_side_call or (is_programs and (call.layer != "tool" or not self._asked)):
            self.unasked_steps.add(f"{call.layer}\n{call.step}")
        if call.layer == "model" and chat and (call.parent is None or call.parent.layer == "model"):
            yield from self._request(call, chat)
        if is_programs:
            self._latest_step[call.layer] = call.step
        raised = [("raises", call.raised)] if call.raised else []
        yield _observation(call, "output", "call", raised, call.failure and call.failure.message)
        if call.raised:
            return
        output = call.output
        if call.rejected is not None:
            yield from self._verdict(call, arguments, output)
        if call.layer == "model" and (reply := _reply_in(output)) is not None:
            yield from self._reply(call, reply, ending_of(output), chat)
        elif call.layer == "tool" and (arguments or is_programs) and not _chat_in(output):
            yield from self._result(call, _tool_arguments(arguments), to_plain(output))
        elif sent := (chat if output == chat else _chat_in(output)):
            yield from self._rewrite(call, chat, sent)
        else:
            yield from self._step(call, None if chat else to_plain(arguments), to_plain(output))
        if call.parent is not None:
            self._results[call.parent.step, "inner"] = str(output)

    def _shapes(self, call: Call, part: Part, value: Any, field: str = "$") -> list[Observation]:
        describer = Describer(self.ignored, exact=call.layer == "prompt" and part == "output")
        return [
            Observation(RunPart(call.layer, call.step, part, at), traits, seen, call.index, size)
            for at, traits, seen, size in describer.shapes(value, field)
        ]

    def _step(self, call: Call, given: dict[str, Any] | None, output: Any) -> Iterator[Observation]:
        yield from self._shapes(call, "output", output)
        if not given:
            return
        only = next(iter(given.values())) if len(given) == 1 else given
        yield from self._shapes(call, "input", only)
        same = [("unchanged", "")] if output in given.values() else []
        found = [*relations.survivals(list(given.values()), output), ("same", same)]
        yield from _related(call, [*found, *relations.picks(given, output)], output)
        key = call.step, repr(given)
        self._inputs[key] += 1
        yield _observation(
            call, "output", "again", [("again", "")] * (self._inputs[key] > 1), given
        )

    def _result(self, call: Call, arguments: dict[str, Any], output: Any) -> Iterator[Observation]:
        shapes = self._shapes(call, "output", output)
        yield from shapes
        if call.index == 0:
            yield from self._shapes(call, "question", arguments)
        found = [*relations.echoes(arguments, output), *relations.picks(arguments, output)]
        question = repr(arguments)
        self._inputs[call.step, question] += 1
        times = self._inputs[call.step, question]
        # A call that the model asked for again is the model's doing.
        is_extra = times > 1 and times > sum(c.parsed() == arguments for c in self._asked)
        events = [("again", "")] if is_extra else []
        if self._results.setdefault((call.step, repr(output)), question) != question:
            events.append(("stale", ""))
        yield from _related(call, [*found, ("again", events)], output)
        pooled = {trait for shape in shapes for trait in shape.traits if trait[0] in _POOLED}
        pooled |= {trait for trait in shapes[0].traits if trait[0] in _POOLED_AT_TOP}
        everywhere = RunPart("tool", None, "output", "$")
        yield Observation(everywhere, frozenset(pooled | set(events)), output, call.index)
        for _, echoed in found:
            if ("error", "") not in pooled:
                traits = frozenset({("echo", "an argument")} if echoed else ())
                yield Observation(everywhere._replace(topic="echo"), traits, output, call.index)

    def _verdict(self, call: Call, arguments: dict[str, Any], output: Any) -> Iterator[Observation]:
        """Users may ask for more that is forbidden, so verdicts are also counted word by word."""
        yield _observation(
            call, "output", "verdict", [("rejects", "")] * bool(call.rejected), output
        )
        judged = " ".join(str(to_plain(value))[-200:] for value in arguments.values())
        for text in (judged, self._results.pop((call.step, "inner"), "")):
            for word in sorted(words_in(text)):
                traits = [("rejects word", f"text with {word!r}")] * bool(call.rejected)
                yield _observation(call, "output", f"verdict {word}", traits, (text, output))

    def _rewrite(
        self, call: Call, given: list[RawMessage] | None, sent: list[RawMessage]
    ) -> Iterator[Observation]:
        if given is None:
            return
        if given is sent or given == sent:
            for name in ("turns", "an id in", "a number in"):
                yield _observation(call, "output", name, (), "the messages unchanged")
            return
        before, after = History.of(given).messages, History.of(sent).messages
        yield from _evidence(_place(call, "output", "turns"), chats.departures(before, after), call)
        gone = [turn.text for turn in before if turn not in after]
        facts, kept = facts_in(gone), facts_in([turn.text for turn in after])
        for name, had, has in zip(("an id", "a number"), facts, kept, strict=True):
            lost = sorted(map(str, lost_facts(had, has)))
            shown = f"lost: {', '.join(lost)}" if lost else "none is lost"
            yield _observation(call, "output", f"{name} in", [("loses", name)] * bool(lost), shown)

    def _request(self, call: Call, chat: list[RawMessage]) -> Iterator[Observation]:
        """A request is judged by its parts, whichever code put them there."""
        history = RunPart("context", self._latest_step.get("context", call.step), "request")
        turns = History.of(chat).messages
        starts_over = tuple(turns) in self._answered
        again = [("chat", "a request that was answered is sent again")] * starts_over
        yield _observation(call, "request", "again", again, turns[-2:])
        if self._conversation and not starts_over:
            departures = chats.departures(self._conversation, turns)
            yield from _evidence(history._replace(topic="kept"), departures, call)
        self._conversation = turns
        self._requests[history] = chat, turns, call.index
        text = "\n".join(turn.text for turn in turns if turn.role in INSTRUCTION_ROLES)
        step = self._latest_step.get("prompt", call.step)
        if self._results.get((step, "instructions")) != text:
            self._results[step, "instructions"] = text
            place = RunPart("prompt", step, "request", "instructions")
            yield Observation(place, instruction_traits(text), text, call.index)

    def last_requests(self) -> Iterator[Observation]:
        """The last request holds the arrangement of all before it."""
        for place, (chat, turns, index) in self._requests.items():
            found = chats.arrangement(chat, turns)
            yield Observation(place, frozenset(found), _Shown(found, turns[1:]), index)

    def repeats(self) -> Iterator[Observation]:
        """Many healthy runs repeat a call now and then, so it is the share that tells."""
        asked = Counter(f"{call.name}({call.arguments})" for call in self._asked)
        repeated = [call for call, times in asked.items() if times > 1]
        if len(asked) > 1:
            is_most = 2 * len(repeated) > len(asked)
            traits = frozenset([("chat", "most calls are made more than once")] if is_most else [])
            place = RunPart("model", self._asking_step, "output", None, "repeats")
            yield Observation(place, traits, list(asked.elements()))

    def _reply(
        self, call: Call, reply: RawMessage, ending: Any, chat: list[RawMessage] | None
    ) -> Iterator[Observation]:
        text, calls = message_text(reply), calls_in(reply)
        traits = list(chats.reply_traits(text, calls, self._asked))
        if ending == "length":
            traits.append(("chat", "the reply is cut off"))
        is_opening = not self._asked
        self._asked += calls
        self._asking_step = call.step if calls else self._asking_step
        if chat and self._conversation and (call.parent is None or call.parent.layer == "model"):
            self._answered.add(tuple(self._conversation))
            self._conversation = [*self._conversation, Message.of(reply)]
        shown = [f"{each.name}({each.arguments})" for each in calls] or text
        own = [_observation(call, "output", "reply", traits, shown)]
        own += self._shapes(call, "output", text, "$.content") if text else []
        known = [turn.text for turn in self._conversation[:-1]] if chat else []
        for each in calls:
            arguments = each.parsed() or {}
            shapes = self._shapes(call, "output", arguments, f"{each.name}()")
            own += (_unmeasured_if_copied(seen, known) for seen in shapes)
            own += _grounding(call, ARGUMENTS, list(arguments.values()), known)
        own += _grounding(call, "$.content", text, known)
        yield from own
        if is_opening and chat:
            yield from (seen._replace(place=seen.place._replace(part="opening")) for seen in own)


class _Shown(dict[Trait | None, Any]):
    """For each trait the part of a value that shows it, and under None what to show otherwise."""

    def __init__(self, found: chats.Evidence, otherwise: Any) -> None:
        super().__init__({None: otherwise})
        self.update(found.items())


def shown_for(trait: Trait | None, value: Any) -> Any:
    """The part of a sighting's value to quote for this trait."""
    return value.get(trait, value[None]) if isinstance(value, _Shown) else value


def _unmeasured_if_copied(seen: Observation, known: list[str]) -> Observation:
    """The length of an id that the model was given is not its choice."""
    is_copied = isinstance(seen.value, str) and any(seen.value in text for text in reversed(known))
    return seen._replace(size=None) if is_copied else seen


def _grounding(call: Call, field: str, said: Any, known: list[str]) -> Iterator[Observation]:
    if known and (ids := facts_in(said).ids):
        unknown = [each for each in ids if not any(each in text for text in reversed(known))]
        traits = frozenset([("invents", "an id")] if unknown else [])
        place = RunPart(call.layer, call.step, "output", field, "ids")
        yield Observation(place, traits, sorted(unknown or ids), call.index)


def _evidence(place: RunPart, found: chats.Evidence, call: Call) -> Iterator[Observation]:
    yield Observation(place, frozenset(found), _Shown(found, "every turn is kept"), call.index)


def _related(call: Call, found: Iterable[relations.Relation], output: Any) -> Iterator[Observation]:
    return (_observation(call, "output", name, traits, output) for name, traits in found)


def _place(call: Call, part: Part, name: str) -> RunPart:
    return RunPart(call.layer, call.step, part, None, name)


def _observation(
    call: Call, part: Part, name: str, traits: Iterable[Trait], value: Any
) -> Observation:
    return Observation(_place(call, part, name), frozenset(traits), value, call.index)


def _chat_in(value: Any) -> list[RawMessage] | None:
    messages = value if type(value) is list else messages_in(value)
    return as_chat(list(messages)) if messages else None


def _reply_in(output: Any) -> RawMessage | None:
    reply = reply_in(output)
    chat = _chat_in(output if reply is None else [reply])
    found = chat[-1] if chat else to_plain(reply)
    return found if isinstance(found, dict) and found.get("role") == "assistant" else None


def _tool_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """A tool step is given either its arguments, or the call that holds them."""
    plain: dict[str, Any] = to_plain(arguments)
    is_call = any(tool_calls_in(plain.get("arg0"), deep=False))
    return (read_call(plain["arg0"]).parsed() or {}) if is_call else plain
