"""What is known so far on the way through two runs of one case."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from harness_lab.analysis.compare.changes import (
    Certainty,
    Change,
    Kind,
    Signature,
    general,
    is_reply,
    manner_of,
    words_in,
    words_moved,
)
from harness_lab.analysis.compare.fresh import is_clock, is_known_id, looks_generated, makes_things
from harness_lab.analysis.compare.good_run_stats import GoodRunStats
from harness_lab.analysis.compare.held import has_input
from harness_lab.analysis.compare.history import marks_in
from harness_lab.analysis.compare.pair.side_by_side import TurnsSideBySide
from harness_lab.analysis.compare.parts import changed_parts
from harness_lab.chat.model import CALLS
from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import ABSENT, Difference

MOST_PER_CALL = 12
# A notation, a type or a sign can change with every word in place, and no rewording does that.
_NOT_OF_WORDING = ("unparsed", "parsed", "retyped", "lower", "higher")


class Pair:
    """The changes found, and what they could explain further on."""

    def __init__(self, good: Run, new: Run, stats: GoodRunStats, repeats: bool) -> None:
        self.good, self.new, self.stats, self.repeats = good, new, stats, repeats
        self.logged = isinstance(new.case, LoggedCase) or isinstance(good.case, LoggedCase)
        self.found: list[Change] = []
        # The layers in which a cause was found so far, and whether one is hidden from the model.
        self.causes: set[str | None] = set()
        self.request_changed = False
        # Something varied by itself; the model or the user then also chose something else.
        self.varied = self.diverged = False
        # The tools have been called otherwise, so one with a state may answer otherwise.
        self.other_effects = False
        self.harmless_words: set[str] = set()
        self.changed_words: set[str] = set()
        self.given_other: dict[int, list[Difference]] = {}
        self.marked: set[tuple[str, str]] = set()
        self.compared: set[tuple[int, int]] = set()
        self.unlike: set[tuple[int, int]] = set()
        self.asked_alike: set[str] = set()
        self.last_step: str | None = None
        self.last_good_end = -1
        self.replayed = False
        self.turns = TurnsSideBySide()

    @property
    def certainty(self) -> Certainty | None:
        """For a difference that anything earlier could explain. None where chance does."""
        if self.causes:
            return "follows"
        return None if self.diverged else "loose" if self.varied else "firm"

    def add(self, signature: Signature, certainty: Certainty | None, *where: Any) -> None:
        """Notes a change. `where` is its difference, its call and the good call."""
        if certainty is None:
            return
        between = self.last_step if signature.kind in ("input", "answer") else None
        difference, call, old = (*where, None, None, None)[:3]
        self.found.append(Change(signature, certainty, difference, call, old, between))
        if certainty != "firm":
            return
        if self.repeats:
            self.stats.note_varying(signature)
        if is_reply(signature) or self.stats.varies(signature):
            self.varied = True
        else:
            self.causes.add(signature.layer)

    def parts(self, old: Any, new: Any, step: str | None, kind: Kind) -> list[Difference]:
        """The differences, but for ids, times and orders that differ by themselves."""
        parts = []
        for part in changed_parts(old, new, self.stats.ignored):
            if self.harmless_words and frozenset() < words_moved(part) <= self.harmless_words:
                continue
            signature = Signature(None, step, kind, general(part.path), manner_of(part))
            varies = self.repeats or self.stats.varies(signature)
            if is_clock(part) or self._is_fresh(part, step, varies):
                self.harmless_words |= words_moved(part)
            elif not (varies and signature.manner == "reordered" and CALLS not in part.path):
                parts.append(part)
                continue
            if self.repeats:
                self.stats.note_varying(signature)
        return parts

    def report(
        self,
        parts: Sequence[Difference],
        place: tuple[str | None, str | None, Kind],
        certainty: Certainty | None,
        *calls: Call,
    ) -> None:
        """Notes each part as a change. One made of what differed earlier follows from that."""
        carried = self.certainty if self.causes else None
        footings = [carried if self._is_carried(part) else certainty for part in parts]
        for part, own in list(zip(parts, footings, strict=True))[:MOST_PER_CALL]:
            self.add(Signature(*place, general(part.path), manner_of(part)), own, part, *calls)
        for part in parts:
            self.changed_words |= words_in([part.left, part.right, *part.path[-1:]])

    def inside_differs(self, call: Call) -> None:
        """The steps around this call may now return something else."""
        outer = call.parent
        while outer is not None:
            self.given_other.setdefault(id(outer), [])
            outer = outer.parent

    def _is_fresh(self, part: Difference, step: str | None, varies: bool) -> bool:
        if varies:
            return looks_generated(part, self.given_words, short_ids=True)
        if self.stats.repeated:
            return False
        # With no repeats to tell, only a step that makes things may hand out a short id.
        is_new = looks_generated(part, self.given_words, short_ids=makes_things(step))
        return is_new and not is_known_id(part, lambda: self.stats.ids)

    @cached_property
    def given_words(self) -> frozenset[str]:
        """The words of the case, or of the user in a log."""
        case = self.good.case
        said = (
            [m for m in case if m.get("role") == "user"] if isinstance(case, LoggedCase) else case
        )
        return words_in(said)

    def _is_carried(self, part: Difference) -> bool:
        """Whether it is made of what differed earlier."""
        moved = words_moved(part) - self.harmless_words
        if not moved and not self.causes and manner_of(part) in _NOT_OF_WORDING:
            return False
        if ABSENT in part[1:] or not moved:
            return bool(self.causes or self.varied) and moved <= self.changed_words
        return moved <= self.changed_words

    @cached_property
    def marks(self) -> Any:
        """Where the requests of the new run do not follow from it."""
        return marks_in(self.new.trace)

    @cached_property
    def good_marks(self) -> Any:
        """The same for the good run."""
        return marks_in(self.good.trace)

    def certainty_of_output(self, call: Call) -> Certainty | None:
        """An output is a cause of its own only if the input was the same."""
        if id(call) in self.given_other:
            return self.certainty
        if call.layer == "model":
            is_explained = self.request_changed or not has_input(call)
            return self.certainty if is_explained else "firm"
        if call.layer == "tool" and self.other_effects:
            return "follows" if self.causes & {"tool", "guardrail"} else "loose"
        if has_input(call) or not self.diverged:
            return "firm"
        is_new = call.layer == "prompt" and not self.stats.has_returned(call)
        return "firm" if is_new and not self.causes else self.certainty

    @cached_property
    def good_makers(self) -> dict[str, list[int]]:
        """For each word, the positions of the good calls that returned it."""
        makers = defaultdict(list)
        for at, call in enumerate(self.good.trace):
            for word in words_in(call.output):
                makers[word].append(at)
        return makers
