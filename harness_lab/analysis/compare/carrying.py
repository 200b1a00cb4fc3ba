"""Tells a difference that is made of an earlier one: the same words, seen again further on."""

from collections import Counter
from functools import cached_property

from harness_lab.analysis.compare.changes import Delta, Reason
from harness_lab.analysis.compare.earlier import Earlier, Verdict, following
from harness_lab.analysis.compare.edits import Edit
from harness_lab.analysis.compare.sources import Words, are_made_of, marks_of, words_moved
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import OUTPUT
from harness_lab.core.values.words import each_word, words_in

# Chance does not put one word into so many lines of the output.
_OFTEN = 3


class Carrying:
    """For the differences between these two runs."""

    def __init__(self, good: Run, new: Run, earlier: Earlier) -> None:
        self._good, self._new, self._earlier = good, new, earlier

    def verdict_on(
        self, delta: Delta, edits: tuple[Edit, ...], stands_alone: bool
    ) -> Verdict | None:
        """With `stands_alone`, its step was given what it was given before."""
        earlier, words = self._earlier, words_moved(delta, edits)
        if source := earlier.caused.same_edit(edits):
            return following(source)
        cause = earlier.caused.first_with(words)
        if cause and are_made_of(words, [earlier.caused]):
            if not (stands_alone and earlier.is_absorbed(cause, delta, self._new)):
                return following(cause)
        elif source := earlier.by_chance.same_edit(edits):
            return following(source)
        is_a_whole_turn = delta.turn is not None and len(delta.shape) == 1
        if is_a_whole_turn or (stands_alone and id(delta.new) not in earlier.quoting):
            return None
        is_an_argument = delta.kind == "input" and delta.call.layer == "tool"
        if is_an_argument and earlier.said_alike.issuperset(words[0] | words[1]):
            return None
        if earlier.reworded and delta.old and delta.old.name == OUTPUT:
            if self._other_marks & marks_of(str(delta.difference[1:])):
                return Verdict(Reason.OTHER_STATE)
            words = self._unquoted(words)
            if not any(words):
                return following(earlier.reworded)
        if earlier.reworded is None and any(marks_of(e.old) != marks_of(e.new) for e in edits):
            return None
        if are_made_of(words, [earlier.by_chance]):
            source = earlier.by_chance.first_with(words)
        elif are_made_of(words, [earlier.caused, earlier.by_chance]):
            source = earlier.caused.first_with(words)
        return following(source) if source else None

    def prints_words_of_its_own(
        self, delta: Delta, edits: tuple[Edit, ...], is_steady: bool
    ) -> bool:
        """Whether the output has changed by a word that is no reply's, nor a piece of one.

        With `is_steady`, the good runs' output held nothing but their replies that varied.
        """
        earlier = self._earlier
        if earlier.diverged or delta.call.name != OUTPUT:
            return False
        quoted = " ".join([*earlier.by_chance.went, *earlier.by_chance.came])
        moved = zip(self._unquoted(words_moved(delta, edits)), self._output_moved, strict=True)
        return any(
            word.isalpha() and word not in quoted and (is_steady or counts[word] >= _OFTEN)
            for words, counts in moved
            for word in words
        )

    @cached_property
    def _other_marks(self) -> set[str]:
        """Those that only one side prints, and often, where the replies do not explain that."""
        printed = [
            Counter(mark for line in _printed_by(run) for mark in marks_of(line))
            for run in (self._good, self._new)
        ]
        said = self._earlier.marks_said
        return {
            mark
            for own, other in ((0, 1), (1, 0))
            for mark, lines in printed[own].items()
            if lines >= _OFTEN and mark not in printed[other]
            if said[other][mark] >= lines or not said[own][mark]
        }

    def _unquoted(self, words: Words) -> Words:
        went, came = self._output_moved
        return words[0].intersection(went), words[1].intersection(came)

    @cached_property
    def _output_moved(self) -> tuple[dict[str, int], dict[str, int]]:
        """Lines with other replies in them cannot be paired, so the output is taken as a whole."""
        before, now = (Counter(each_word(_printed_by(run))) for run in (self._good, self._new))
        chance, bound = self._earlier.by_chance, words_in([*self._earlier.bound.items()])
        quoted = {*chance.went, *chance.came, *bound}
        if self._earlier.diverged:
            # Another way through prints more or fewer of the same lines.
            quoted |= before.keys() & now.keys()
        went, came = (
            {word: count for word, count in moved.items() if word not in quoted}
            for moved in (before - now, now - before)
        )
        return went, came


def _printed_by(run: Run) -> list[str]:
    return [line for call in run.trace.of_step(str(OUTPUT)) for line in call.output]
