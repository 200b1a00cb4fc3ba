"""Finds the fixed wording of texts: a template with slots, or a wrapper around free text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import most_dirty
from harness_lab.analysis.learn.formats import Texts
from harness_lab.analysis.learn.names import holds_a_secret
from harness_lab.checks.rules.kinds.lines import Lines
from harness_lab.checks.rules.kinds.opening import Opening, words_in
from harness_lab.checks.rules.kinds.template import Template, fits
from harness_lab.checks.rules.selectors import LINES, lines_of
from harness_lab.core.values.moments import DATE
from harness_lab.recorder.secrets.redacting import without_secrets

FOR_TEMPLATE = 3
FOR_LINES = 4
_FOR_LONE_SIGN = 30
_FEWEST_FIXED = 6
_FEWEST_FILLINGS = 3
_MOST_TEMPLATES = 4
_FEWEST_OPENING_WORDS = 12
_ENDING = 8
_LONGEST_CONSTANT = 80
# Of a longer text only the two ends are searched for fixed wording.
_END = 160
_NUMBER_OR_TOKEN = re.compile(
    r"(-?\w*\d(?:[\w.:/-]*\w)?|(?<![\w<])(?:[/\\]+[\w.~-]*\w){2,})|(\w+|\s+|.)", re.DOTALL
)
_LABEL_OR_TAG = re.compile(r"\w[:>\]=]")
# A date that stood still while the runs were made will move.
_DATE = re.compile(DATE)

# None is a slot.
Tokens = tuple[str | None, ...]


def template_rule(column: Column) -> Iterator[Template]:
    """A text that never varies may be data, so only a short whole output is taken as fixed."""
    texts = _without_dirt(column.texts)
    distinct = sorted(set().union(*texts.values()))
    is_whole = column.pattern == ("output",)
    is_message = is_whole and all(len(t) <= _LONGEST_CONSTANT and "\n" not in t for t in distinct)
    if len(texts) < FOR_TEMPLATE or (len(distinct) < _FEWEST_FILLINGS and not is_message):
        return
    if distinct == [""]:
        yield Template(at=column.selector, templates=[[""]])
    if not (is_message or any(" " in text or "\n" in text for text in distinct)):
        return
    tasks = Counter(text for of_task in texts.values() for text in of_task)
    whole = _pieces_of(distinct)
    if _is_wording(whole, is_whole or LINES in column.pattern):
        yield Template(at=column.selector, templates=[whole])
        return
    sorts = _sorted_by(distinct, lambda text: _tokens(text)[:1])
    if 1 < len(sorts) <= _MOST_TEMPLATES and (is_whole or LINES in column.pattern):
        templates = [_pieces_of(alike) for alike in sorts]
        recur = all(sum(tasks[text] for text in alike) >= FOR_TEMPLATE for alike in sorts)
        if recur and all(_is_wording(pieces, True) for pieces in templates):
            yield Template(at=column.selector, templates=templates)
            return
    if (whole[0] or whole[-1]).strip() and len(distinct) >= _FOR_LONE_SIGN:
        yield Template(at=column.selector, templates=[[whole[0], whole[-1]]])


def opening_rule(texts: Texts) -> Iterator[Opening]:
    """People greet alike. Only code repeats whole sentences from task to task."""
    if len(texts) < FOR_TEMPLATE:
        return
    # Damage is likeliest in a text that only one task has, and that begins or ends as no other.
    seen = sorted(text for of_task in texts.values() for text in of_task)
    for end in (slice(_ENDING), slice(-_ENDING, None)):
        ends = Counter(text[end] for text in seen)
        usual, count = ends.most_common(1)[0]
        if count > 1 and len(ends) - 1 == len(seen) - count:
            seen = [text for text in seen if text[end] == usual]
    pieces = _pieces_of(seen)
    if len(set(words_in(pieces))) >= _FEWEST_OPENING_WORDS and _is_wording(pieces, True):
        yield Opening(pieces=pieces, has_no_placeholder=not any("{" in text for text in seen))


def _is_wording(pieces: list[str], may_be_signs: bool) -> bool:
    """In a field, one word that all values share is as likely a habit of the data."""
    fixed = " ".join(pieces)
    if not may_be_signs and len(re.findall(r"\w\w+", fixed)) < 2:
        return False
    return len("".join(fixed.split())) >= _FEWEST_FIXED and not holds_a_secret(fixed)


def _without_dirt(texts: Texts) -> Texts:
    """Leaves out the few texts that begin or end as no other does, if the rest all agree."""
    seen = [text for of_task in texts.values() for text in of_task]
    odd: set[str] = set()
    for end in (0, -1):
        ends = Counter(_tokens(text)[end] for text in seen)
        lone = {text for text in seen if ends[_tokens(text)[end]] == 1}
        if len(ends) == len(lone) + 1:
            odd |= lone
    if len(odd) > min(most_dirty(len(texts), len(texts)), len(seen) // 50):
        return texts
    return {task: of_task - odd for task, of_task in texts.items()}


@lru_cache(maxsize=8192)
def _tokens(text: str) -> Tokens:
    """A word with a digit in it, or a path, is data, however often it is the same."""
    if len(text) > 2 * _END:
        return (*_tokens(text[:_END])[:-1], None, *_tokens(text[-_END:])[1:])
    return tuple(token or None for _, token in _NUMBER_OR_TOKEN.findall(text)) or ("",)


def _pieces_of(texts: list[str]) -> list[str]:
    pieces = _joined(tokens := _tokens(texts[0]))
    for text in texts[1:]:
        if not fits(text, pieces):
            pieces = _joined(tokens := _shared(tokens, _tokens(text)))
    # A lone space or short word between two slots is in any text.
    inner = [piece for piece in pieces[1:-1] if len(piece.strip()) > 3 or piece.strip() == ":"]
    if any(len(text) > _END for text in texts):
        # So is a common word in free text. A wrapper sets itself apart, by a label or a tag.
        inner = [piece for piece in inner if _LABEL_OR_TAG.search(piece)]
    return [pieces[0], *inner, pieces[-1]] if len(pieces) > 1 else pieces


def _shared(left: Tokens, right: Tokens) -> Tokens:
    start = _common_start(left, right)
    end = _common_start(left[start:][::-1], right[start:][::-1])
    middles = left[start : len(left) - end], right[start : len(right) - end]
    shared = [*left[:start], None]
    for position, _, size in SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks():
        shared += [*middles[0][position : position + size], None]
    return (*shared, *left[len(left) - end :])


def _common_start(left: Tokens, right: Tokens) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(left), len(right)))


def _joined(tokens: Tokens) -> list[str]:
    pieces = [""]
    for token in tokens:
        if token is not None:
            pieces[-1] += token
        elif pieces[-1] or len(pieces) == 1:
            pieces.append("")
    return pieces


def _sorted_by(texts: list[str], key: Callable[[str], object]) -> list[list[str]]:
    sorts = defaultdict(list)
    for text in texts:
        sorts[key(text)].append(text)
    return list(sorts.values())


def lines_rule(selector: str, texts: Texts, runs: int) -> Iterator[Lines]:
    """The fixed lines of instructions. Those that share their longest line are one template."""
    seen = [text for of_task in texts.values() for text in sorted(of_task)]
    if len(texts) < FOR_LINES:
        return
    spared = most_dirty(len(texts), runs, by_code=True)
    sorts = _sorted_by(seen, lambda text: max(lines_of(text), key=len, default=""))
    common = [alike for alike in sorts if len(alike) >= FOR_LINES]
    rare = [text for alike in sorts if len(alike) < FOR_LINES for text in alike]
    if not common or len(rare) > spared:
        common = [seen]
    else:
        # Two tasks with the very same text show a prompt that is seldom used, and no damage.
        common += [[text] for text, count in Counter(rare).items() if text and count > 1]
    templates = [_common_lines(alike, spared) for alike in common]
    if all(templates):
        yield Lines(at=selector, templates=templates, allows_edits=True)


def _common_lines(texts: list[str], spared: int) -> list[str]:
    """Texts that are one of a kind, where nearly all others are the same, are dirt."""
    counts = Counter(texts)
    lone = [text for text, count in counts.items() if count == 1]
    usual = [text for text in counts if text not in lone or len(lone) > spared] or lone
    # A secret may span lines, so each must still be there once the whole text is redacted.
    everywhere = set(lines_of(without_secrets(usual[0]))).intersection(*map(lines_of, usual))
    return [
        line
        for line in dict.fromkeys(lines_of(usual[0]))
        if line in everywhere and not holds_a_secret(line) and not _DATE.search(line)
    ]
