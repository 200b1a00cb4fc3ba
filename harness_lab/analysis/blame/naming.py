"""Turns guilty edits into culprits: their files, lines, functions and diffs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from harness_lab.analysis.blame.culprit import Culprit, Role
from harness_lab.analysis.blame.edits import Edit, Manner
from harness_lab.analysis.blame.grouping import by_unit
from harness_lab.analysis.blame.likelihood import RAN, WhatRan
from harness_lab.analysis.blame.lines import Language, Line, bytes_of
from harness_lab.analysis.blame.mixing import Mixer
from harness_lab.analysis.blame.new_code import (
    NewCode,
    across_new_parameters,
    with_earlier_statements,
)
from harness_lab.analysis.blame.outline import Block, Kind, function_at, outline_of
from harness_lab.analysis.blame.search import Finding
from harness_lab.analysis.blame.sources import ChangedFile
from harness_lab.recorder.secrets.redacting import without_secrets

# Nobody edits a package, so a few places say enough, and further helpers are only named.
_MOST_PLACES_IN_PACKAGES = 4
_LONGEST_DIFF = 40
_MANY_CAUSES = 3


class _Spot(NamedTuple):
    """`at` is where it stands, if it has no new line."""

    at: int
    old: Sequence[Line]
    new: Sequence[Line]

    @property
    def last(self) -> int:
        return self.new[-1].number if self.new else self.at


class Naming:
    def __init__(self, mixer: Mixer, ran: WhatRan) -> None:
        self._mixer, self._ran = mixer, ran
        self._outline = cache(self._outline_of)

    @cached_property
    def _new_code(self) -> NewCode:
        return NewCode(self._mixer, self._ran)

    def _outline_of(self, file: ChangedFile) -> list[Block]:
        return outline_of(self._mixer.lines(file), Language.of(file.name)) or []

    def confirmed(self, found: Finding[Edit]) -> list[Culprit]:
        """Where many places each cause it and all use the same new code, one stands for them."""
        culprits = self._confirmed(found.guilty, found.partners)
        if len(found.causes) < _MANY_CAUSES or found.partners:
            return culprits
        first, *others = (self._confirmed(cause, ()) for cause in found.causes)
        shared = set.intersection(*({(c.path, c.lines) for c in own} for own in (first, *others)))
        helpers = [c for c in culprits if c.role == "helper" and (c.path, c.lines) in shared]
        return [c for c in first if c.role == "edit"] + helpers if helpers else culprits

    def _confirmed(self, guilty: Collection[Edit], partners: Collection[Edit]) -> list[Culprit]:
        edits = with_earlier_statements(guilty, self._mixer)
        # To load a module is no part of what it does wrong.
        others = [edit for edit in self._mixer.edits if edit in partners and edit not in edits]
        others = [edit for edit in others if not _is_an_import(edit)]
        linked = across_new_parameters([*edits, *others], self._mixer)
        linked = [edit for edit in linked if self._ran.weight(edit) >= RAN]
        helpers = list(self._of_edits(linked, "helper", False))
        helpers += self._helpers_of([*edits, *others, *linked])
        named = [edit for edit in edits if not (helpers and _is_an_import(edit))]
        found = [*self._of_edits(named, "edit", True), *self._of_edits(others, "partner", True)]
        in_packages = [each for each in (*found, *helpers) if each.package]
        if found and len(in_packages) > _MOST_PLACES_IN_PACKAGES:
            uses = dict.fromkeys(h.function or h.file for h in helpers if h.package)
            found[0] = replace(found[0], uses=tuple(uses))
            helpers = [helper for helper in helpers if not helper.package]
        return found + helpers

    def suspects(self, edits: Sequence[Edit]) -> list[Culprit]:
        return list(self._of_edits(edits, "edit", False))

    def _helpers_of(self, edits: list[Edit]) -> Iterator[Culprit]:
        """One that other code still ran when the incident was gone is not confirmed."""
        innocent = [e for e in self._mixer.edits if e.manner is Manner.LINES and e not in edits]
        behind = list(self._new_code.lines_behind(edits))
        shared = self._new_code.used_by(innocent)[0] if behind else []
        # The fields of a class come with it.
        places: dict[tuple[ChangedFile, object, bool], list[_Spot]] = defaultdict(list)
        for helper, lines in behind:
            holder = function_at(self._outline(helper.file), lines[0].number) or helper
            spots = (_Spot(line.number, (), [line]) for line in lines)
            places[helper.file, holder, helper not in shared] += spots
        for (file, _, confirmed), own in places.items():
            yield from self._culprits(file, sorted(own, key=lambda s: s.at), "helper", confirmed)

    def _of_edits(self, edits: Sequence[Edit], role: Role, confirmed: bool) -> Iterator[Culprit]:
        for own in by_unit(edits):
            # Lines that only moved in or out count where nothing else changed.
            own = [edit for edit in own if _stripped(edit.old) != _stripped(edit.new)] or own
            spots = [self._spot_of(edit) for edit in own]
            for culprit in self._culprits(own[0].file, spots, role, confirmed):
                gone = own[0].unit.old if own[0].manner is Manner.REMOVED else None
                is_a_function = gone is not None and gone.kind in (Kind.FUNCTION, Kind.CLASS)
                yield (
                    replace(culprit, function=gone.qualified) if gone and is_a_function else culprit
                )

    def _spot_of(self, edit: Edit) -> _Spot:
        if edit.manner is not Manner.WHOLE_FILE:
            return _Spot(edit.at, edit.old, edit.new)
        return _Spot(1, self._mixer.lines(edit.file, is_new=False), self._mixer.lines(edit.file))

    def _culprits(
        self, file: ChangedFile, spots: list[_Spot], role: Role, confirmed: bool
    ) -> Iterator[Culprit]:
        """One for each stretch of the user's lines, and one for a whole function of a package."""
        stretches = [spots[:1]]
        for spot in spots[1:]:
            if file.package or spot.at <= stretches[-1][-1].last + 1:
                stretches[-1].append(spot)
            else:
                stretches.append([spot])
        end = max(1, len(self._mixer.lines(file)))
        for own in stretches:
            lines = min(own[0].at, end), min(max(spot.last for spot in own), end)
            # A removal at a function's end stands on the line after it.
            inside = lines[0] if own[0].new else own[0].at - 1
            function = function_at(self._outline(file), inside)
            diff = self._diff(file, own)
            yield Culprit(
                file.name, lines, function, file.package, confirmed, role, diff, file.path
            )

    def _diff(self, file: ChangedFile, spots: list[_Spot]) -> tuple[str, ...]:
        """From the files themselves, since an edit may have other names or a single import."""
        old = self._mixer.lines(self._mixer.moves.get(file, file), is_new=False)
        new, rows = self._mixer.lines(file), list[str]()
        went, came, reached = list[str](), list[str](), 0
        for spot in spots:
            if spot.at > reached + 1:
                rows, went, came = rows + went + came, [], []
            went += _marked("-", old, spot.old)
            came += _marked("+", new, spot.new)
            reached = spot.last
        rows += went + came
        if len(rows) > _LONGEST_DIFF:
            rows[_LONGEST_DIFF:] = [f" and {len(rows) - _LONGEST_DIFF} more lines"]
        return tuple(without_secrets("\n".join(rows)).split("\n")) if rows else ()


def _marked(mark: str, file: list[Line], lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        yield mark + bytes_of(file[line.number - 1].text).decode(errors="replace").rstrip("\r\n")


def _stripped(lines: Iterable[Line]) -> list[str]:
    return [line.meaning.strip() for line in lines]


def _is_an_import(edit: Edit) -> bool:
    return edit.unit.block is not None and edit.unit.block.kind is Kind.IMPORT
