"""Mines what makes a checker say no, and keeps canaries from the times it did."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import is_beyond_luck
from harness_lab.analysis.learn.names import holds_a_secret
from harness_lab.analysis.learn.samples import StepSamples
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.checks.rules.call_view import as_rules_see
from harness_lab.checks.rules.conditions import is_set
from harness_lab.checks.rules.kinds.trigger import Trigger
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import LINES
from harness_lab.core.values.compare import same
from harness_lab.core.values.parts import walk
from harness_lab.core.values.plain import to_outline
from harness_lab.recorder.secrets.names import may_name_a_secret

FOR_TRIGGER = 3
_MOST_CANARIES = 3
_LARGEST_CANARY = 20_000

# For one sample of each task: whether the flag or list was set.
States = dict[int, bool]


def trigger_rules(subject: Subject) -> Iterator[Rule]:
    flags = [column for column in subject.outputs if _is_flag(column)]
    for target in flags if subject.step.is_checker else ():
        states = {position: is_set(values[0]) for position, values in target.by_sample.items()}
        of_task = {subject.samples[position].task: position for position in states}
        independent = {position: states[position] for position in of_task.values()}
        for source in flags:
            if source is not target:
                yield from _mirrors(target, source, independent)
        # A no has many causes, any one of which is enough. A yes needs them all absent.
        no = not target.holds_only(bool) or sum(states.values()) < len(states) / 2
        for source in subject.inputs:
            if LINES not in source.pattern and not source.is_sensitive:
                for test, value in _conditions(source, independent, no):
                    when = source.selector
                    yield Trigger(at=target.selector, set=no, when=when, test=test, value=value)


def _is_flag(column: Column) -> bool:
    is_verdict = column.is_single and column.holds_only(bool, list, str, type(None))
    return is_verdict and len(set(map(is_set, column.values))) == 2


def _is_telling(chosen: list[int], states: States, state: bool) -> bool:
    """All of the chosen samples are in this state, which a blind choice would seldom manage."""
    if len(chosen) < FOR_TRIGGER or any(states[position] != state for position in chosen):
        return False
    alike = sum(other == state for other in states.values())
    return is_beyond_luck(math.comb(alike, len(chosen)) / math.comb(len(states), len(chosen)))


def _mirrors(target: Column, source: Column, states: States) -> Iterator[Rule]:
    """Such as: there are reasons whenever `ok` is false, and none whenever it is true."""
    theirs = {p: is_set(source.by_sample[p][0]) for p in states if p in source.by_sample}
    pairs = {(theirs[position], states[position]) for position in theirs}
    if len(pairs) == len(dict(pairs)) == len({mine for _, mine in pairs}) == 2:
        for is_on, state in sorted(pairs):
            if sum(other == is_on for other in theirs.values()) < 2 or len(theirs) < 8:
                return
            test: Any = "set" if is_on else "unset"
            yield Trigger(at=target.selector, set=state, when=source.selector, test=test)


def _conditions(source: Column, states: States, state: bool) -> Iterator[tuple[Any, Any]]:
    rows = {position: source.by_sample[position] for position in states.keys() & source.by_sample}
    if all(map(is_number, source.values)):
        for test, extreme in (("at_least", max), ("at_most", min)):
            peaks = {position: extreme(values) for position, values in rows.items()}
            ranked = sorted(peaks, key=peaks.__getitem__, reverse=extreme is max)
            streak = next((n for n, p in enumerate(ranked) if states[p] != state), len(ranked))
            if _is_telling(ranked[:streak], states, state):
                # The end of the streak may be luck, unless it explains every no.
                explains_all = streak == sum(other == state for other in states.values())
                yield test, peaks[ranked[streak - 1 if explains_all else streak * 2 // 3 - 1]]
    elif source.holds_only(str, bool):
        holders = defaultdict(list)
        for position, values in rows.items():
            for value in dict.fromkeys(values):
                holders[value].append(position)
        yield from (("equals", v) for v, at in holders.items() if _is_telling(at, states, state))
    elif source.holds_only(list):
        filled = [position for position, values in rows.items() if any(map(is_set, values))]
        if _is_telling(filled, states, state):
            yield "set", None


def canaries_of(step: StepSamples) -> list[list[Any]]:
    """The smallest rejected inputs that JSON holds faithfully, and that never once passed."""
    skipped = 1 if step.declared is not None and step.declared.is_method else 0
    passed = [view.input for view in step.samples if not view.call.rejected]
    usable: dict[str, list[Any]] = {}
    for _, args in step.rejections[:200]:
        canary = list(args[skipped:])
        text = json.dumps(plain := to_outline(canary))
        if len(text) > _LARGEST_CANARY or not same(canary, plain) or _may_leak(canary, text):
            continue
        if dict(enumerate(map(as_rules_see, args))) not in passed:
            usable[text] = canary
    return [usable[text] for text in sorted(usable, key=len)[:_MOST_CANARIES]]


def _may_leak(canary: list[Any], text: str) -> bool:
    keys = (str(path[-1]) for path, _ in walk(canary) if path)
    return holds_a_secret(text) or "NaN" in text or any(map(may_name_a_secret, keys))
