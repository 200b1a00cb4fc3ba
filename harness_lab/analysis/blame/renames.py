"""Rewrites old code in the names of the new, so that one part can be undone without the rest.

A wrong rewriting only spoils an experiment. Blame then tries again with the text as it was.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness_lab.analysis.blame.lines import (
    WORD,
    Language,
    Line,
    joined,
    names_bound_in,
    names_in,
    words_in,
)
from harness_lab.analysis.blame.outline import Block, Kind, flattened, outline_of
from harness_lab.analysis.blame.pairing import fine_hunks
from harness_lab.core.files.revisions import hunks

_TOKEN = re.compile(r"\w+|[^\w\s\"]")
_KEY = re.compile(r"""(["'])(\w+)\1""")
_IN_TEXT = "text "
_SIGIL = re.compile(r"([{$.]) ?$")
_RECEIVER = re.compile(r"(\w*)\W?(?<!\.)\.$")


class Use(NamedTuple):
    """A name in code. `of` is the word before an attribute's dot, a quote for a key, or a sigil."""

    name: str
    of: str | None


class Renames:
    """Found in the old and the new lines of some files. `modules` are the files' own new names.

    In much code, one word names many things. There, follow `only_own_attributes`, as `self.name`.
    """

    def __init__(
        self,
        files: Sequence[tuple[list[Line], list[Line]]],
        modules: Mapping[str, str],
        *,
        only_own_attributes: bool = False,
    ) -> None:
        self._only_own_attributes = only_own_attributes
        seen: Counter[tuple[str, str]] = Counter()
        defined = set()
        self._replaced: set[Use] = set()
        files = [(_with_keys(old), _with_keys(new)) for old, new in files]
        for old, new in (pair for file in files for pair in _edited_lines(*file)):
            for before, now in _substitutions(old, new):
                if only_own_attributes and f"self.{before}" not in old.code:
                    continue
                seen[before, now] += 1
                if _gives_a_value(old, before) and _gives_a_value(new, now):
                    defined.add((before, now))
                self._replaced |= {use for _, use in _uses(old) if use.name == before}
        self._new_names: dict[str, list[str]] = defaultdict(list)
        for before, now in [*modules.items(), *(p for p in seen if p in defined and seen[p] > 1)]:
            if before != now:
                self._new_names[before].append(now)
        self._attributes = {u.name for _, new in files for u in _all_uses(new) if u.of is not None}

    def applied(self, old: list[Line], new: list[Line], language: Language) -> str:
        """The old text. A name stays in any function whose new version still has it."""
        if self._new_names.keys().isdisjoint(words_in(old)):
            return joined(old)
        before, now = (
            {scope: _with_keys(lines) for scope, lines in _scopes(side, language).items()}
            for side in (old, new)
        )
        new = _with_keys(new)
        taken = {Use(each.name, None) for each in outline_of(old, language) or () if each.name}
        texts = {line.number: line.text for line in old}
        for scope, lines in before.items():
            twin = next((now[each] for each in self._spellings(scope) if each in now), new)
            kept, had, has = _all_uses(twin), _all_uses(lines) | taken, names_in(twin)
            for line in lines:
                for at, use in reversed(list(_uses(line))):
                    if use not in kept and (name := self._new_name(use, had, has)):
                        text = texts[line.number]
                        texts[line.number] = text[:at] + name + text[at + len(use.name) :]
        return "".join(texts.values())

    def _new_name(self, use: Use, had: set[Use], has: set[str]) -> str | None:
        is_in_doubt = use.of is not None and (_IN_TEXT in use.of or use.name in self._attributes)
        if is_in_doubt and use not in self._replaced:
            return None
        if self._only_own_attributes and use.of != "self":
            return None
        free = [name for name in self._new_names.get(use.name, ()) if Use(name, use.of) not in had]
        return max(free, key=has.__contains__, default=None)

    def _spellings(self, scope: str) -> list[str]:
        spellings = [""]
        for part in scope.split("."):
            names = [part, *self._new_names.get(part, ())]
            spellings = [f"{start}.{name}" for start in spellings for name in names]
        return [each.removeprefix(".") for each in spellings]


def _gives_a_value(line: Line, name: str) -> bool:
    """Also as a keyword argument, which may fill a template."""
    return name in names_bound_in([line]) or f"{name}=" in line.code


def _with_keys(lines: list[Line]) -> list[Line]:
    """A string of one word counts as code, since the keys of a dict get renamed too."""
    shown = []
    for line in lines:
        code = line.code
        for key in _KEY.finditer(line.text):
            if not code[key.start() : key.end()].strip('"'):
                code = code[: key.start(2)] + key[2] + code[key.end(2) :]
        shown.append(replace(line, code=code))
    return shown


def _edited_lines(old: list[Line], new: list[Line]) -> Iterator[tuple[Line, Line]]:
    old, new = ([line for line in side if line.meaning] for side in (old, new))
    for went, came in fine_hunks([x.meaning for x in old], [x.meaning for x in new]):
        if len(went) == len(came) == 1:
            yield old[went[0]], new[came[0]]


def _substitutions(old: Line, new: Line) -> Iterator[tuple[str, str]]:
    before, now, names = _TOKEN.findall(old.code), _TOKEN.findall(new.code), names_in([old, new])
    for went, came in hunks(before, now):
        # Where more was edited beside a name, it is the first or the last word of both.
        is_even = len(went) == len(came)
        ends = {(went[at], came[at]) for at in (0, -1) if went and came}
        for i, j in zip(went, came, strict=True) if is_even else sorted(ends):
            if before[i] in names and now[j] in names:
                yield before[i], now[j]


def _uses(line: Line) -> Iterator[tuple[int, Use]]:
    for word in WORD.finditer(line.code):
        at = word.start()
        mark = line.code[at - 1 : at]
        if line.is_plain_text:
            # A template's {name} or a script's $name is no word of the prose around it.
            yield at, Use(word[0], _IN_TEXT + "".join(_SIGIL.findall(line.code[:at])))
            continue
        receiver = mark == "." and _RECEIVER.search(line.code[:at])
        is_a_key = mark == '"' and _KEY.match(line.text, at - 1)
        yield at, Use(word[0], receiver[1] if receiver else mark if is_a_key else None)


def _all_uses(lines: Iterable[Line]) -> set[Use]:
    return {use for line in lines for _, use in _uses(line)}


def _scopes(lines: list[Line], language: Language) -> dict[str, list[Line]]:
    """The lines of each function and class by its name, and the module's own under ""."""
    blocks: Iterable[Block] = flattened(outline_of(lines, language) or ())
    holders = (block for block in blocks if block.kind in (Kind.FUNCTION, Kind.CLASS))
    scope_at = {line.number: block.qualified for block in holders for line in block.lines}
    scopes = defaultdict(list)
    for line in lines:
        scopes[scope_at.get(line.number, "")].append(line)
    return scopes
