"""A run as the page's script draws it: call by call, with bounded values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness_lab.adapters.watching.runs import agents_of
from harness_lab.cli.report.html.page import Pool
from harness_lab.cli.report.html.value_view import LONGEST_VALUE, ValueViews
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.step_titles import name_of, nth_call
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, turns_in
from harness_lab.core.values.describe import brief
from harness_lab.core.values.differences import differences, first_changes
from harness_lab.core.values.plain import to_plain

MOST_CALLS = 300

Marks = Mapping[tuple[str | None, int | None], list[str]]


class Sides(NamedTuple):
    """A call's values as plain data."""

    inputs: list[Any]
    output: Any


def sides_of(call: Call) -> Sides:
    args, kwargs = to_plain(call.inputs.restore())
    return Sides([*args, *kwargs.values()], to_plain(call.output))


class TraceViews:
    """`longest_marked` bounds the values of marked calls, in characters."""

    def __init__(self, pool: Pool, mask: Mask, longest_marked: int = LONGEST_VALUE) -> None:
        self._pool = pool
        self._mask = mask
        self._longest_marked = longest_marked
        self._forget_values()

    def _forget_values(self) -> None:
        self._values = ValueViews(self._pool, self._mask)
        self._marked_values = ValueViews(self._pool, self._mask, self._longest_marked)

    def add(
        self,
        run: Run,
        marks: Marks,
        clean: Run | None = None,
        sound: Mapping[Call, Sides] | None = None,
    ) -> int | None:
        """None if the page has no room for the trace.

        `marks` labels calls, by step and index. A call's values are marked where they differ from
        those in the `clean` run, or from its `sound` ones.
        """
        trace, turns = run.trace, turns_in(run.trace)
        twins = {(call.step, call.index): call for call in clean.trace} if clean else {}
        marked = (at for at, call in enumerate(trace) if (call.step, call.index) in marks)
        start = max(0, min(next(marked, 0) - MOST_CALLS // 2, len(trace) - MOST_CALLS))
        calls, agents = [], agents_of(run)
        for at, call in enumerate(trace[start : start + MOST_CALLS], start):
            own, twin = sides_of(call), twins.get((call.step, call.index))
            other = sides_of(twin) if twin else (sound or {}).get(call, own)
            view = self._call(call, own, other, marks) | {"turn": turns[at]}
            view["step"] = self._mask.text(name_of(call.step, agents.get(call.step)))
            if clean and twin is None:
                view["comparison"] = "not in the clean run"
            elif clean and "output" in view and repr(own.output) != repr(other.output):
                view["diff"] = self._mask.data(first_changes(differences(other.output, own.output)))
            calls.append(self._pool.add(view))
        view = {"calls": calls, "skipped": start, "total": len(trace)}
        not_made = twins.keys() - {(call.step, call.index) for call in trace}
        number = self._pool.add({**view, "notMade": len(not_made)})
        if self._pool.keep_if_it_fits():
            return number
        # The numbers that it remembers were taken back.
        self._forget_values()
        return None

    def _call(self, call: Call, own: Sides, other: Sides, marks: Marks) -> dict[str, Any]:
        names = list(map(str, call.inputs.read()[1]))
        texts = {
            "layer": call.layer,
            "marks": marks.get((call.step, call.index), []) + ["said no"] * bool(call.rejected),
            "problem": _problem(call),
            "names": [""] * (len(own.inputs) - len(names)) + names,
        }
        view = {key: self._mask.data(value) for key, value in texts.items()}
        view |= {"nth": nth_call(call.index), "depth": _depth(call)}
        values = self._marked_values if (call.step, call.index) in marks else self._values
        others = other.inputs if len(other.inputs) == len(own.inputs) else own.inputs
        view["inputs"] = list(map(values.add, own.inputs, others))
        if call.raised is None and call.finished is not None:
            view["output"] = values.add(own.output, other.output)
            if call.layer == "context":
                view["removed"] = self._values.removed(*own)
        return view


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
