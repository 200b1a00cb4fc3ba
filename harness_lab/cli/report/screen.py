"""Fits a command's answer on one screen, and says what it left out."""

import re
import textwrap
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from harness_lab.cli.report.terminal import table
from harness_lab.core.values.describe import counted, shorten

MOST_LINES = 40
WIDTH = 100
# The rest is kept for warnings on standard error.
_ROOM = MOST_LINES - 4
_MOST_ROWS_OF_A_LINE = 4
_MOST_NOTES = 8
_FEW = 4
_WIDEST_COLUMN = 40
# Wrapped text hangs under what follows a label and its padding.
_LABEL = re.compile(r" *\S.{0,12}?  +")


class Whole(str):
    """A line that is never wrapped or cut, such as a command to paste."""


class Row(str):
    """A line that is cut at the edge of the screen, not wrapped."""


class Names(str):
    """A line that lists names. A screen has its `brief` form."""

    brief: str


class Listing(NamedTuple):
    """Items of a line or more, the most important first. A screen shows up to `most` of them.

    Where room is short, the listings that are not `vital` give way first.
    """

    noun: str
    items: Sequence[Sequence[str]]
    most: int
    heading: Sequence[str] = ()
    vital: bool = False

    def lines(self, shown: int) -> Iterator[str]:
        yield from self.heading if shown else ()
        for item in self.items[:shown]:
            yield from item
        if shown and (left := len(self.items) - shown):
            yield f"  and {counted(left, f'more {self.noun}')}, which --verbose shows"


Part = str | Listing


def notes(sentences: Iterable[str]) -> Listing:
    """What a reader must know, the most important first."""
    return Listing("note", [[f"Note: {each}"] for each in sentences], _MOST_NOTES, vital=True)


def table_listing(
    noun: str, header: Sequence[Any], rows: Iterable[Sequence[Any]], most: int
) -> Listing:
    """One long cell does not push the other rows off the screen."""
    titles, rule, *body = map(Row, table(header, rows, widest=_WIDEST_COLUMN))
    return Listing(noun, [[row] for row in body], most, [titles, rule])


def names_line(label: str, names: Sequence[str], rows: int = 2) -> str:
    """As many as fit in `rows`, and how many more there are. With no names, no line."""
    line = Names(f"{label}: {', '.join(names)}" if names else "")
    room = rows * (WIDTH - _WIDEST_COLUMN // 2) - len(label)
    ends = accumulate(min(len(name), _WIDEST_COLUMN) + 2 for name in names)
    shown = [shorten(name, _WIDEST_COLUMN) for name in names[: bisect(list(ends), room)]]
    more = f" and {len(names) - len(shown):,} more, which --verbose shows"
    line.brief = line and f"{label}: {', '.join(shown)}{more * (len(shown) < len(names))}"
    return line


def next_step(advice: str, command: str | None = None) -> list[str]:
    """The last lines of a screen."""
    if command is None:
        return ["", f"Next: {advice}."]
    return ["", f"Next: {advice}:", Whole(f"  {command}")]


def screen(parts: Iterable[Part], *, verbose: bool = False) -> list[str]:
    """At most `MOST_LINES` lines of about `WIDTH` columns. With `verbose`, everything uncut."""
    parts = list(parts)
    listings = {at: part for at, part in enumerate(parts) if isinstance(part, Listing)}
    shown = {at: len(each.items) for at, each in listings.items()}

    def lines_at(at: int) -> Iterable[str]:
        return part.lines(shown[at]) if isinstance(part := parts[at], Listing) else [part]

    if verbose:
        return _tidy(line for at in range(len(parts)) for line in lines_at(at))

    def wrapped(at: int) -> list[str]:
        return [row for line in lines_at(at) for row in _wrapped(line)]

    def dispensable(at: int) -> tuple[bool, bool, bool, int]:
        plain, many = not listings[at].vital, shown[at] > _FEW
        # The tallest is shortened first, but the last is the first to go altogether.
        order = _height(blocks[at]) if shown[at] > 1 else at - len(parts)
        return plain and shown[at] > 1, many, plain, order

    def whole() -> list[str]:
        """Listings with no room at all share one line, where the last of them would be."""
        gone = [at for at, each in listings.items() if each.items and not shown[at]]
        placed = [*blocks]
        if gone:
            placed[gone[-1]] = _wrapped(_left_out(listings[at] for at in gone))
        return _tidy(line for block in placed for line in block)

    shown = {at: min(count, listings[at].most) for at, count in shown.items()}
    blocks = list(map(wrapped, range(len(parts))))
    while _height(lines := whole()) > _ROOM:
        if not any(count > 1 and not listings[at].vital for at, count in shown.items()):
            lines = list(filter(None, lines))
        if _height(lines) <= _ROOM or not any(shown.values()):
            break
        at = max((at for at in shown if shown[at]), key=dispensable)
        shown[at] -= 1
        blocks[at] = wrapped(at)
    return lines


def _left_out(listings: Iterable[Listing]) -> str:
    counts: Counter[str] = Counter()
    for listing in listings:
        counts[listing.noun] += len(listing.items)
    kinds = ", ".join(counted(count, noun) for noun, count in counts.items())
    return f"No room for {kinds}, which --verbose shows."


def _wrapped(line: str) -> list[str]:
    if isinstance(line, Whole) or not line:
        return [line]
    if isinstance(line, Row):
        return [shorten(line.rstrip(), WIDTH)]
    # Redacted before it is broken: half a key no longer looks like one.
    text = shorten(line.brief if isinstance(line, Names) else line, 10 * WIDTH)
    if len(text) <= WIDTH:
        return [text]
    label = _LABEL.match(text)
    indent = " " * min(label.end() if label else len(text) - len(text.lstrip()) + 2, WIDTH // 4)
    return textwrap.wrap(
        text,
        WIDTH,
        subsequent_indent=indent,
        break_on_hyphens=False,
        max_lines=None if isinstance(line, Names) else _MOST_ROWS_OF_A_LINE,
        placeholder=" ...",
    )


def _height(lines: Iterable[str]) -> int:
    """The terminal wraps a long command, which then takes several rows."""
    return sum(min(max(len(line) - 1, 0) // WIDTH + 1, _MOST_ROWS_OF_A_LINE) for line in lines)


def _tidy(lines: Iterable[str]) -> list[str]:
    """With no blank line at either end or after another, as empty parts would leave."""
    kept: list[str] = []
    for line in lines:
        if line or (kept and kept[-1] and not isinstance(line, Names)):
            kept.append(line)
    return kept if not kept or kept[-1] else kept[:-1]
