"""Finds the agent runs in a set of spans, whichever export and convention they came in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from harness_lab.chat.conversations import key_of
from harness_lab.chat.logs import conventions
from harness_lab.chat.logs.calls import Convention, RecordedCall
from harness_lab.chat.logs.genai import AgentRun, agent_run, has_failed, note_agent_failure
from harness_lab.chat.logs.log_format import LogEntry, LogFormat
from harness_lab.chat.logs.span_conversations import conversations_in
from harness_lab.chat.logs.spans import Span, refusing_damage
from harness_lab.chat.messages import calls_in
from harness_lab.core.values.discovery import declared_in

_CONVENTIONS: list[Convention] = sorted(
    declared_in(conventions, "CONVENTION"), key=lambda convention: convention.rank
)
# Attributes that hold what was said, and not whose run it is.
_CONTENT_ENDS = (".messages", ".system_instructions", ".tool.definitions", "put.value")
_CONTENT_STARTS = (
    *("llm.input_messages", "llm.output_messages", "llm.tools", "llm.request.functions"),
    *("gen_ai.prompt.", "gen_ai.completion", "gcp.vertex.agent.llm_"),
)


def span_format(
    name: str,
    recognizes: Callable[[Any], bool],
    spans_in: Callable[[Any], Iterable[Span]],
    content_hint: str | None = None,
) -> LogFormat:
    """The format whose entries hold spans. With a `content_hint`, it is its own instrumentation."""

    def read(entries: Sequence[LogEntry]) -> Iterator[AgentRun]:
        spans: list[Span] = []
        for value, place in entries:
            with refusing_damage(place, name):
                spans += spans_in(value)
        # Spans of other kinds make one empty run.
        for run in agent_runs(spans) or ([AgentRun()] if spans else []):
            if content_hint:
                lacks_content = run.content_hint or not run.messages
                run.read_as, run.content_hint = name, content_hint if lacks_content else None
            else:
                run.read_as = f"{run.read_as} spans in {name}" if run.read_as else name
            yield run

    return LogFormat(name=name, recognizes=recognizes, read=read)


def agent_runs(spans: Iterable[Span]) -> list[AgentRun]:
    """One run for each conversation, in the order in which they started."""
    # An exporter that retries may deliver a span twice.
    by_id = {(span.trace_id, span.span_id or str(at)): span for at, span in enumerate(spans)}
    tree = _Tree(by_id)
    found: list[tuple[int, AgentRun]] = []
    runs_under: dict[RecordedCall, list[AgentRun]] = {}
    for group in _by_owner(_once_each(tree), tree):
        for calls, side_calls in conversations_in(group):
            run = agent_run(calls, side_calls)
            first = calls[0].span
            run.metadata |= {"trace_id": first.trace_id, "attributes": tree.labels_of(first)}
            found.append((first.start, run))
            for outer in dict.fromkeys(o for call in calls for o in tree.around(call)):
                runs_under.setdefault(outer, []).append(run)
    traces_with_calls = {c.span.trace_id for c in tree.calls if c.kind in ("model", "tool")}
    # Innermost first, since an exception fails every span that it passes through.
    for agent in sorted(filter(tree.is_agent, tree.calls), key=lambda c: -len(tree.around(c))):
        # A caller's span for an agent in another service holds none of its calls.
        is_alone = agent.kind == "agent" and agent.span.trace_id not in traces_with_calls
        if agent not in runs_under and (is_alone or has_failed(agent)):
            run = AgentRun(metadata={"trace_id": agent.span.trace_id}, read_as=agent.convention)
            run.content_hint = agent.content_hint
            found.append((agent.span.start, run))
            for outer in (agent, *tree.around(agent)):
                runs_under.setdefault(outer, []).append(run)
        if has_failed(agent):
            note_agent_failure(runs_under[agent], agent)
    return [run for _, run in sorted(found, key=lambda pair: pair[0])]


class _Tree:
    """The spans by their ids, and the calls among them by time."""

    def __init__(self, by_id: dict[tuple[str, str], Span]) -> None:
        self._by_id = by_id
        self._calls = {id(span): call for span in by_id.values() if (call := _call_of(span))}
        # Clocks may count whole milliseconds, and then what ended first came first.
        self.calls = sorted(self._calls.values(), key=lambda c: (c.span.start, c.span.end))

    def around(self, call: RecordedCall) -> list[RecordedCall]:
        """The calls that it was made in, innermost first."""
        outer = (self._calls.get(id(span)) for span in self._ancestors(call.span))
        return [each for each in outer if each]

    def is_agent(self, call: RecordedCall) -> bool:
        """A graph or a chain that nothing encloses is the agent too."""
        return call.kind == "agent" or (call.kind == "workflow" and not self.around(call))

    def labels_of(self, span: Span) -> dict[str, Any]:
        """The attributes that say whose run it is: its own, and those of the spans around it."""
        return {
            name: value
            for each in reversed([span, *self._ancestors(span)])
            for name, value in each.attributes.items()
            if not name.endswith(_CONTENT_ENDS) and not name.startswith(_CONTENT_STARTS)
        }

    def _ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span.span_id}
        while span.parent_id not in seen and (span.trace_id, span.parent_id) in self._by_id:
            span = self._by_id[span.trace_id, span.parent_id]
            seen.add(span.span_id)
            yield span


def _call_of(span: Span) -> RecordedCall | None:
    """A span may be in two conventions, with its content in one."""
    calls = []
    for convention in _CONVENTIONS:
        if call := convention.read(span):
            call.convention, call.error = convention.name, span.error
            calls.append(call)
    calls.sort(key=lambda call: call.kind == "workflow")
    with_content = (call for call in calls if call.request or call.reply or call.result)
    return next(with_content, calls[0] if calls else None)


def _once_each(tree: _Tree) -> list[RecordedCall]:
    """The model and tool calls. Of two records of one call, the one nearer the wire stays."""
    calls = [call for call in tree.calls if call.kind in ("model", "tool")]
    inside: dict[RecordedCall, list[RecordedCall]] = {}
    repeats = set()
    for call in calls:
        around = (outer for outer in tree.around(call) if outer.kind != "workflow")
        if (outer := next(around, None)) and outer.step == call.step:
            if call.kind == "model":
                inside.setdefault(outer, []).append(call)
            elif _may_be_one_tool_call(outer, call):
                repeats.add(call)
    # ADK runs tools inside the model's span, and their exceptions pass through it.
    passed_through = {o for c in calls if c.span.error for o in tree.around(c)}
    for outer in sorted(inside, key=lambda call: len(tree.around(call))):
        _complete(inside[outer][-1], outer, is_only=len(inside[outer]) == 1)
        inside[outer][-1].error = inside[outer][-1].error or (
            None if outer in passed_through else outer.error
        )
    kept: list[RecordedCall] = []
    still_open: list[RecordedCall] = []
    for call in calls:
        if call in inside or call in repeats:
            continue
        if call.kind == "model" and call in passed_through:
            call.error = None
        still_open = [other for other in still_open if other.span.end > call.span.start]
        if twin := next((other for other in still_open if _are_twins(other, call)), None):
            _complete(twin, call, is_only=True)
            still_open.remove(twin)
        else:
            kept.append(call)
            still_open += [call] if call.kind == "model" else []
    return kept


def _may_be_one_tool_call(outer: RecordedCall, inner: RecordedCall) -> bool:
    return None in (outer.call_id, inner.call_id) or outer.call_id == inner.call_id


def _are_twins(one: RecordedCall, other: RecordedCall) -> bool:
    """Whether two instrumentations that do not know of each other recorded one model call."""
    same_source = (one.span.scope, one.convention) == (other.span.scope, other.convention)
    if other.kind != "model" or same_source:
        return False
    if one.request and other.request and one.reply and other.reply:
        return all(
            _gist(a) == _gist(b)
            for a, b in ((one.request[-1], other.request[-1]), (one.reply, other.reply))
        )
    if one.response_id and other.response_id:
        return bool(one.response_id == other.response_id)
    return one.span.trace_id == other.span.trace_id and other.span.end <= one.span.end


def _gist(message: dict[str, Any]) -> Any:
    return [(call.name, call.parsed()) for call in calls_in(message)] or key_of(message)


def _complete(call: RecordedCall, other: RecordedCall, is_only: bool) -> None:
    """Takes from another record of the call what this one lacks."""
    call.keys = {**other.keys, **call.keys}
    if is_only and (call.request is None or call.reply is None):
        call.unknown += other.unknown
        call.request = call.request or other.request
        call.reply = call.reply or other.reply
    if call.is_continuation is None:
        call.is_continuation = other.is_continuation


def _by_owner(calls: list[RecordedCall], tree: _Tree) -> Iterable[list[RecordedCall]]:
    """The calls of each agent span, or else of each trace.

    An owner whose first request answers another's call goes on with it: after a handoff, or where
    each call is a trace of its own.
    """
    groups: dict[tuple[str, str], list[RecordedCall]] = {}
    asked: dict[tuple[str, str], list[RecordedCall]] = {}
    for call in calls:
        span = call.span
        owner = span.trace_id, _owner_of(call, tree)
        within = span.trace_id if span.parent_id else ""
        if owner not in groups:
            answered = call.request[-1].get("tool_call_id") if call.request else None
            groups[owner] = asked.pop((within, str(answered)), []) if answered else []
        groups[owner].append(call)
        asked |= {(within, str(each.id)): groups[owner] for each in calls_in(call.reply)}
    return {id(group): group for group in groups.values()}.values()


def _owner_of(call: RecordedCall, tree: _Tree) -> str:
    """A model call inside a tool is a conversation of its own, as a nested agent's is."""
    around = tree.around(call)
    for at, outer in enumerate(around):
        if outer.kind == "tool" and (call.kind != "tool" or at):
            return outer.span.span_id
        # OpenInference calls a graph's node an agent if it is named so, and it holds one turn.
        if outer.kind == "agent" and "langgraph_node" not in str(outer.span.first("metadata")):
            return outer.span.span_id
    return ""
