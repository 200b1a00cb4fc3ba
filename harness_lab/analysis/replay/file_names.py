"""Knows a written file again where its name has the date in it, or is drawn anew on each run."""

import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from glob import escape
from os.path import splitext

from harness_lab.adapters.replay.gist import share_of
from harness_lab.analysis.compare.edits import Edit, Facts, edits_between
from harness_lab.analysis.compare.run_facts import is_fact_of_the_run
from harness_lab.chat.recording.events import Recording
from harness_lab.core.values.words import words_in

_MOST_WEIGHED = 200
_JOINT = re.compile(r"(?<=[A-Za-z])[-_](?=\d)|(?<=\d)[-_](?=[A-Za-z])")


def names_that_vary(first: Recording, repeats: Sequence[Recording]) -> set[str]:
    """Patterns such as `logs/*/chat.json`, for files that each replay wrote under another name."""
    patterns = set()
    for repeat in repeats:
        others = _only_in(repeat, first)
        for name in _only_in(first, repeat):
            fitting = (_pattern_for(name, other) for other in others[:_MOST_WEIGHED])
            patterns.add(min(filter(None, fitting), key=_vagueness, default=""))
    return patterns - {""}


def _vagueness(pattern: str) -> tuple[int, int]:
    return pattern.count("*"), -len(pattern)


def _pattern_for(name: str, other: str) -> str | None:
    parts, others = name.split("/"), other.split("/")
    if len(parts) != len(others):
        return None
    return "/".join(map(_pattern_of_a_part, parts, others))


def _pattern_of_a_part(part: str, other: str) -> str:
    if part == other:
        return escape(part)
    ending = splitext(part)[1]
    return f"*{escape(ending)}" if ending[1:].isalpha() and other.endswith(ending) else "*"


def take_names_from(good: Recording, new: Recording, patterns: Collection[str]) -> None:
    """Only a file that is gone lends its name, so their number and content are still compared."""
    gone = _only_in(good, new)
    facts = good.facts_of(good.events), new.facts_of(new.events)
    for name in _only_in(new, good):
        words = words_in(new.effects[name])
        fitting = list(_that_may_be(name, gone[:_MOST_WEIGHED], patterns, facts))
        if fitting:
            twin = max(fitting, key=lambda old: share_of(words, words_in(good.effects[old])))
            gone.remove(twin)
            new.effects[twin] = new.effects.pop(name)


def _that_may_be(
    name: str, gone: list[str], patterns: Collection[str], facts: Facts
) -> Iterator[str]:
    own = [pattern for pattern in patterns if _fits(name, pattern)]
    for old in gone:
        is_drawn = any(_fits(old, pattern) for pattern in own)
        if is_drawn or all(is_fact_of_the_run(e, facts) for e in _edits_of(old, name, facts)):
            yield old


def _edits_of(old: str, new: str, facts: Facts) -> list[Edit]:
    """In a name, a date is often joined to a word."""
    apart = edits_between(_JOINT.sub(" ", old), _JOINT.sub(" ", new), facts)
    return apart or edits_between(old, new, facts)


def _fits(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)


def _only_in(one: Recording, other: Recording) -> list[str]:
    return sorted(one.effects.keys() - other.effects.keys())
