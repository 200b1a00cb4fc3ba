"""Tells which new runs had the case of which good ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.analysis.compare.held import has_input, input_of
from harness_lab.chat.messages import message_text
from harness_lab.chat.tasks import NAMED_STEP, LoggedCase, case_of, opening_of, task_of
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import HISTORY
from harness_lab.core.values.plain import text_key
from harness_lab.core.values.words import words_in

PROGRAM = "the program"


class Cases(NamedTuple):
    """The positions of each side's runs, by case."""

    good: dict[str, list[int]]
    new: dict[str, list[int]]


def is_program(run: Run) -> bool:
    return isinstance(run, RecordedRun) and run.is_program


def is_closed(run: Run) -> bool:
    """Whether all that it was given came from a program that we ran, and none from a person."""
    if isinstance(run, RecordedRun):
        return run.recording.program is not None
    return not isinstance(run.case, LoggedCase)


def cases_of(
    good: Sequence[Run], new: Sequence[Run], group_by: str | None, by_label: bool
) -> Cases:
    """With `by_label`, both sides were answered from one recording, which names their runs."""
    keys = [[_key_of(run, by_label) for run in side] for side in (good, new)]
    if not by_label and not set(keys[0]).issuperset(keys[1]):
        keys[1] = _with_rewritten_openings(good, new, keys[0], keys[1])
        is_logged = not all(map(is_closed, new))
        if is_logged and len(set(keys[0]).intersection(keys[1])) * 2 < len(set(keys[1])):
            # In logs of mostly other cases, two tasks that open alike do so by chance.
            for side, runs in zip(keys, (good, new), strict=True):
                side[:] = [
                    key + task_of(run, group_by) for key, run in zip(side, runs, strict=True)
                ]
    cases = Cases(defaultdict(list), defaultdict(list))
    for by_case, side in zip(cases, keys, strict=True):
        for at, key in enumerate(side):
            by_case[key].append(at)
    return Cases(dict(cases.good), dict(cases.new))


def _key_of(run: Run, by_label: bool) -> str:
    if is_program(run):
        return PROGRAM
    label = run.label if by_label and isinstance(run, RecordedRun) else None
    # Only a call that is served tells a replay which run it is in.
    is_served = any(call.recorded and call.recorded.served for call in run.trace)
    return f"run {label}" if label and label.isdecimal() and is_served else case_of(run)


def _with_rewritten_openings(
    good: Sequence[Run], new: Sequence[Run], good_keys: list[str], keys: list[str]
) -> list[str]:
    """A harness that changes the user's first words makes another case of them."""
    known = set(good_keys)
    by_given = {_as_first_given(run): key for run, key in zip(good, good_keys, strict=True)}
    by_given.pop(None, None)
    keys = [
        key if key in known or not by_given else by_given.get(_as_first_given(run), key)
        for run, key in zip(new, keys, strict=True)
    ]
    keys = _by_first_words(good, good_keys, new, keys)
    is_watched = all(isinstance(run, RecordedRun) and is_closed(run) for run in (*good, *new))
    if not is_watched:
        return keys
    found = set(keys)
    lost = {key: run for key, run in zip(good_keys, good, strict=True) if key not in found}
    left = [at for at, key in enumerate(keys) if key not in known]
    if len(left) == len(lost) and len({keys[at] for at in left}) == 1:
        renamed = dict(zip(left, lost, strict=True))
    else:
        renamed = _by_telling_words(good, good_keys, new, keys, lost, left)
    return [renamed.get(at, key) for at, key in enumerate(keys)]


def _by_first_words(
    good: Sequence[Run], good_keys: list[str], new: Sequence[Run], keys: list[str]
) -> list[str]:
    """Where an agent has come or gone, another may be the main one, whose opening is the case."""
    owners: dict[str | None, set[str]] = defaultdict(set)
    for run, key in zip(good, good_keys, strict=True):
        owners[_first_words(run)].add(key)
    only = {words: min(own) for words, own in owners.items() if words and len(own) == 1}
    known = set(good_keys)
    return [
        key if key in known else only.get(_first_words(run) or "", key)
        for run, key in zip(new, keys, strict=True)
    ]


def _first_words(run: Run) -> str | None:
    """The user's, in the first request of a recorded run, whichever agent made it."""
    histories = (call.output for call in run.trace if call.name.is_like(HISTORY))
    first = next(histories, None) if isinstance(run, RecordedRun) else None
    asked = [message_text(each) for each in first or () if each.get("role") == "user"]
    return "\n".join(asked) or None


def _by_telling_words(
    good: Sequence[Run],
    good_keys: list[str],
    new: Sequence[Run],
    keys: list[str],
    lost: dict[str, Run],
    left: list[int],
) -> dict[int, str]:
    """A word tells if one case on each side has it. Among other cases, a few do so by chance."""
    before = {key: words_in(opening_of(run)) for key, run in zip(good_keys, good, strict=True)}
    now = {key: words_in(opening_of(run)) for key, run in zip(keys, new, strict=True)}
    counts = [Counter(word for words in side.values() for word in words) for side in (before, now)]
    owners = {word: key for key in lost for word in before[key] if counts[0][word] == 1}
    renamed = {}
    for at in left:
        telling = (word for word in now[keys[at]] if counts[1][word] == 1 and word in owners)
        for key, votes in Counter(map(owners.__getitem__, telling)).most_common(1):
            own = sum(counts[0][word] == 1 for word in before[key])
            if votes * 2 >= min(own, sum(counts[1][word] == 1 for word in now[keys[at]])):
                renamed[at] = key
    return renamed if len(set(renamed.values())) * 2 >= len(lost) else {}


def with_like_cases(good: Sequence[Run], new: Sequence[Run]) -> list[Sequence[Run]]:
    """A watched run's case is its first request. Beside such runs, so is that of a bench's run.

    What only a recording holds is left out where the other side is none.
    """
    sides = [good, new]
    if not all(any(map(is_program, side)) for side in sides):
        sides = [[run for run in side if not is_program(run)] for side in sides]
    firsts = (run for side in sides for run in side[:1])
    if not any(isinstance(run.case, LoggedCase) and _first_request(run) for run in firsts):
        return sides
    return [list(map(_with_request_as_case, side)) for side in sides]


def _first_request(run: Run) -> Any:
    return next((call.output for call in run.trace if call.name == HISTORY), None)


def _with_request_as_case(run: Run) -> Run:
    is_own = isinstance(run, RecordedRun) or isinstance(run.case, LoggedCase)
    if is_own or not isinstance(opening := _first_request(run), list):
        return run
    own = {NAMED_STEP + call.step: True for call in run.trace if call.origin == "program"}
    return replace(run, case=LoggedCase(opening, own))


def _as_first_given(run: Run) -> str | None:
    """What the user's own steps were given, where they made the first turn of a watched run."""
    if not isinstance(run.case, LoggedCase):
        return None
    made = [message_text(message) for message in run.case if message.get("role") == "user"][:1]
    given = None
    for call in reversed(list(takewhile(lambda call: call.layer != "model", run.trace))):
        if not call.stand_in and has_input(call) and call.output in made:
            given, made = text_key(input_of(call)), list(call.inputs.restore()[0])
    return given


def unrecorded_steps(good: Sequence[Run], new: Sequence[Run]) -> frozenset[str]:
    """Those that one side lacks only because whatever recorded it could not see them."""
    return _unseen_by(good, new) | _unseen_by(new, good)


def _unseen_by(side: Sequence[Run], other: Sequence[Run]) -> frozenset[str]:
    own, theirs = ([call for run in runs for call in run.trace] for runs in (side, other))
    unseen = _named_in(other) - _named_in(side)
    if not any(call.origin == "derived" for call in own) and any(run.trace for run in side):
        unseen |= {call.step for call in theirs if call.origin == "derived"}
    ends = [run.recording.end if isinstance(run, RecordedRun) else None for run in side]
    if not all(isinstance(run, RecordedRun) and is_closed(run) for run in side) or any(
        end and end.is_assumed for end in ends
    ):
        beneath = (call for run in other if isinstance(run, RecordedRun) for call in run.beneath)
        unseen |= {call.step for call in beneath if call.output != "failed" and not call.raised}
    if not all(end and end.has_effects for end in ends):
        unseen |= {call.step for call in theirs if call.name.kind == "effect"}
    return frozenset(unseen - {call.step for call in own})


def _named_in(runs: Sequence[Run]) -> set[str]:
    """The functions that a side was told to record."""
    labels = (
        label for run in runs if isinstance(run.case, LoggedCase) for label in run.case.labels
    )
    named = {label.removeprefix(NAMED_STEP) for label in labels if label.startswith(NAMED_STEP)}
    recordings = {run.recording for run in runs if isinstance(run, RecordedRun)}
    return named.union(*(recording.named_steps for recording in recordings))
