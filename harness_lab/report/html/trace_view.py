"""A run as the page's script draws it: call by call, with bounded values."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from harness_lab.chat.messages import (
    calls_in,
    message_text,
    messages_in,
    reply_in,
    results_in,
    role_of,
    text_of,
)
from harness_lab.files.writing import json_scrubber
from harness_lab.records.run import Run
from harness_lab.records.trace import Call, turns_in
from harness_lab.report.html.page import Pool
from harness_lab.values.describe import brief
from harness_lab.values.differences import differences, first_changes
from harness_lab.values.plain import to_plain
from harness_lab.values.secrets import without_secrets

MOST_CALLS = 300
LONGEST_VALUE = 2000
_MOST_MESSAGES = 200

Marks = Mapping[tuple[str | None, int | None], list[str]]


class TraceViews:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._scrub = json_scrubber()

    def add(self, run: Run, marks: Marks, clean: Run | None = None) -> int | None:
        """`marks` labels calls, by step and index. None if the page has no room for the trace."""
        trace, turns = run.trace, turns_in(run.trace)
        twins = {(call.step, call.index): call for call in clean.trace} if clean else {}
        marked = (at for at, call in enumerate(trace) if (call.step, call.index) in marks)
        start = max(0, min(next(marked, 0) - MOST_CALLS // 2, len(trace) - MOST_CALLS))
        calls = [
            self._call(call, turns[at], marks, twins if clean else None)
            for at, call in enumerate(trace[start : start + MOST_CALLS], start)
        ]
        view = {"calls": calls, "skipped": start, "total": len(trace)}
        not_made = twins.keys() - {(call.step, call.index) for call in trace}
        number = self._pool.add({**view, "notMade": len(not_made)})
        return number if self._pool.keep_if_it_fits() else None

    def _call(
        self, call: Call, turn: int, marks: Marks, twins: Mapping[tuple[str, int], Call] | None
    ) -> int:
        args, kwargs = to_plain(call.inputs.restore())
        output = to_plain(call.output)
        returned = call.raised is None and call.finished is not None
        texts = {
            "layer": call.layer,
            "step": call.step,
            "marks": marks.get((call.step, call.index), []) + ["said no"] * bool(call.rejected),
            "problem": _problem(call),
            "names": [""] * len(args) + list(kwargs),
        }
        if twins is not None:
            twin = twins.get((call.step, call.index))
            if twin is None:
                texts["comparison"] = "not in the clean run"
            elif returned:
                texts["diff"] = first_changes(differences(to_plain(twin.output), output))
        view = {key: self._scrub(value) for key, value in texts.items()}
        view |= {"index": call.index, "turn": turn, "depth": _depth(call)}
        view["inputs"] = [self._value(value) for value in [*args, *kwargs.values()]]
        if returned:
            view["output"] = self._value(output)
            if call.layer == "context":
                view["removed"] = self._removed([*args, *kwargs.values()], output)
        return self._pool.add(view)

    def _value(self, value: Any) -> int:
        messages = value if isinstance(value, list) else [reply_in(value)]
        if isinstance(value, dict) and "messages" in value and len(value) == 1:
            messages = list(messages_in(value) or ())
        if not messages or not all(map(role_of, messages)):
            return self._text(value)
        shown = list(map(self._item, messages[-_MOST_MESSAGES:]))
        return self._pool.add({"messages": shown, "count": len(messages)})

    def _text(self, value: Any) -> int:
        return self._pool.add({"text": _cut(_written(self._scrub(value)))})

    def _item(self, item: Any) -> int:
        if role_of(item) is None:
            return self._text(item)
        item = self._scrub(item)
        results = results_in(item)
        lines = [] if role_of(item) == "tool" else [_said(item.get("content"), results, item)]
        lines += [f"call {c.name}({_written(c.arguments, None)})" for c in calls_in(item)]
        lines += [text_of(r.content) or _written(r.content) for r in results]
        text = _cut("\n".join(filter(None, lines)))
        return self._pool.add({"role": str(role_of(item)), "text": text})

    def _removed(self, inputs: list[Any], output: Any) -> list[int]:
        """The messages that went into a trimmer and did not come out."""
        given, kept = messages_in(tuple(inputs)), messages_in(output)
        if not given or kept is None:
            return []
        gone = Counter(map(self._item, given)) - Counter(map(self._item, kept))
        return list(gone.elements())[:_MOST_MESSAGES]


def _said(content: Any, results: list[Any], message: Any) -> str:
    """Content of an odd shape is shown as it is, since that may be the fault."""
    is_read = content is None or results or calls_in(message)
    return message_text(message) or ("" if is_read else _written(content))


def _written(value: Any, indent: int | None = 2) -> str:
    if isinstance(value, str) and value:
        return value
    one_line = json.dumps(value, ensure_ascii=False)
    fits = len(one_line) <= 100 or len(one_line) > 10 * LONGEST_VALUE
    return one_line if fits else json.dumps(value, ensure_ascii=False, indent=indent)


def _cut(text: str) -> str:
    """Redacts once more, since a pattern may match a number, or a key with its value."""
    text = without_secrets(text[: 2 * LONGEST_VALUE]) + text[2 * LONGEST_VALUE :]
    more = len(text) - LONGEST_VALUE
    return text if more <= 0 else f"{text[:LONGEST_VALUE]}\n... and {more:,} more characters"


def _problem(call: Call) -> str:
    if call.failure is not None:
        return call.failure.message
    if call.raised is not None:
        return f"raised {brief(call.raised)}"
    return "did not finish" if call.finished is None else ""


def _depth(call: Call) -> int:
    depth, outer = 0, call.parent
    while outer is not None:
        depth, outer = depth + 1, outer.parent
    return depth
