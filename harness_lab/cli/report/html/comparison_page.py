"""The page for `harness-lab compare`: each incident, with its two runs side by side."""

import json
from difflib import SequenceMatcher
from itertools import takewhile, zip_longest
from typing import Any, NamedTuple

from harness_lab.analysis.compare.alignment import aligned
from harness_lab.analysis.compare.changes import step_shown
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.analysis.compare.incident import Incident
from harness_lab.cli.report.culprit_text import culprits_of
from harness_lab.cli.report.html.page import Pool, write_page
from harness_lab.cli.report.html.value_view import pieces
from harness_lab.cli.report.incident_text import details, headline, notes_of, verdict_of
from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.plain import to_plain

_MOST_INCIDENTS = 12
_CALLS_AROUND = 20
_MOST_LINES = 600
_MOST_SHOWN = 120
_LINES_AROUND = 4
_LONGEST_PIECE = 300


class _Line(NamedTuple):
    """Each side is three pieces, and the middle one is the part that differs."""

    good: tuple[str, str, str]
    new: tuple[str, str, str]
    differs: bool


class _Row(NamedTuple):
    """A call and its twin. `parts` has the lines of their input and of their output."""

    good: Call | None
    new: Call | None
    parts: list[tuple[str, list[_Line]]]
    differs: bool
    blamed: bool


def write_comparison_page(path: FilePath, result: Comparison, good: str, new: str) -> None:
    """It needs no script to be read."""
    mask = Mask.for_comparison(result)
    shown = [
        (incident, headline(incident), list(details(incident)), _rows(incident, result, mask))
        for incident in result.incidents[:_MOST_INCIDENTS]
    ]
    values = {"result": result, "verdict": verdict_of(result), "good": good, "new": new}
    values |= {"culprits_of": culprits_of, "notes": notes_of(result)}
    write_page(path, "comparison.html.j2", [], Pool(), mask, incidents=shown, **values)


def _rows(incident: Incident, result: Comparison, mask: Mask) -> list[_Row]:
    if not incident.examples:
        return []
    example = incident.examples[0]
    if example.run < 0:
        return []
    new = result.new[example.run]
    good = None if example.good_run is None else result.good[example.good_run]
    events = aligned(good.trace if good else [], new.trace)
    pairs = [(event.good, event.new) for event in events if event.side != "output"]

    def is_blamed(old: Call | None, call: Call | None) -> bool:
        own, index = (call, example.call) if example.call is not None else (old, example.good_call)
        return own is not None and (step_shown(old or own), own.index) == (incident.step, index)

    at = next((at for at, pair in enumerate(pairs) if is_blamed(*pair)), len(pairs))
    rows = []
    for old, call in pairs[max(0, at - _CALLS_AROUND) : at + _CALLS_AROUND]:
        sides: list[Any] = [("Output", _output(old), _output(call))]
        if any(has_input(each) for each in (old, call) if each):
            sides.insert(0, ("Input", *(input_of(c) if c else _NONE for c in (old, call))))
        rows.append(_row(old, call, sides, is_blamed(old, call), mask))
    ending = [("Answer", _ending(good), _ending(new))]
    return [*rows, _row(None, None, ending, at == len(pairs), mask)]


_NONE = object()


def _output(call: Call | None) -> Any:
    if call is None:
        return _NONE
    return call.output if call.raised is None else f"raised {call.raised}"


def _ending(run: Run | None) -> Any:
    if run is None:
        return _NONE
    return str(run.error) if run.error else getattr(run, "answer", run.output)


def _row(old: Call | None, call: Call | None, sides: list[Any], blamed: bool, mask: Mask) -> _Row:
    parts = [(name, _side_by_side(before, now, mask)) for name, before, now in sides]
    differs = any(line.differs for _, lines in parts for line in lines)
    if blamed and differs:
        # An equal input would push the difference out of sight.
        parts = [(name, lines) for name, lines in parts if any(line.differs for line in lines)]
    return _Row(old, call, parts, differs, blamed)


def _side_by_side(before: Any, now: Any, mask: Mask) -> list[_Line]:
    old, new = _lines(before, mask), _lines(now, mask)
    # Matching is slow, so it gets only so many lines, from shortly before the first difference.
    alike = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
    start = alike - _LINES_AROUND if max(len(old), len(new)) > _MOST_LINES else 0
    start = max(0, start)
    lines = [_remark(f"... {start} equal lines")] * bool(start)
    ends, is_cut = (old[-1:], new[-1:]), max(len(old), len(new)) > start + _MOST_LINES
    old, new = (side[start : start + _MOST_LINES] for side in (old, new))
    for kind, a, b, c, d in SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes():
        pairs: list[tuple[str, str] | int] = list(zip_longest(old[a:b], new[c:d], fillvalue=""))
        if kind == "equal" and len(pairs) > 3 * _LINES_AROUND:
            pairs[_LINES_AROUND:-_LINES_AROUND] = [len(pairs) - 2 * _LINES_AROUND]
        lines += [
            _remark(f"... {pair} equal lines") if isinstance(pair, int) else _line(*pair)
            for pair in pairs
        ]
    if is_cut or len(lines) > _MOST_SHOWN:
        last = _line(*("".join(end) for end in ends))
        return [*lines[:_MOST_SHOWN], _remark("... cut here; the last line follows"), last]
    return lines


def _line(old: str, new: str) -> _Line:
    return _Line(pieces(old, new, _LONGEST_PIECE), pieces(new, old, _LONGEST_PIECE), old != new)


def _remark(text: str) -> _Line:
    return _line(text, text)


def _lines(value: Any, mask: Mask) -> list[str]:
    """A list has an item to a line, so that a conversation reads as one."""
    if value is _NONE:
        return []
    value = mask.data(to_plain(value))
    if isinstance(value, str):
        lines = value.splitlines() or ['""']
    elif isinstance(value, list) and value:
        lines = [json.dumps(item, ensure_ascii=False) for item in value]
    else:
        lines = json.dumps(value, indent=1, ensure_ascii=False).splitlines()
    # Once more, since a user's pattern may match a number, or a key with its value.
    return list(map(mask.text, lines))
