"""Finds how tools say that they will not do what was asked, and those that say little else."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness_lab.analysis.learn.samples import StepSamples
from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.kinds.answers import Answers
from harness_lab.checks.rules.rule_set import Refusals
from harness_lab.checks.rules.selectors import opened
from harness_lab.checks.rules.turned_down import (
    is_marked_as_error,
    is_sentence,
    reported_under,
    unwrapped,
)
from harness_lab.core.values.notation import data_in

_OPENING = re.compile(r"[A-Za-z][\w. ]{1,40}:|[^\W\d]+ [^\W\d]+")
_LARGEST_REPORT = 4
# Only for the report: no rule rests on these words.
_NOTHING = re.compile(
    r"(?i)\W*(?:(?:no|none|nothing|null|empty|0 \w+|unable|cannot|could ?n.?t|sorry|failed)\b"
    r"|[\w .]{0,40}(?:error|exception|not found|unavailable|timed out|no (?:result|match)))"
)
_LONGEST_NOTHING = 300


class Fruitless(NamedTuple):
    """In `empty` of its `calls`, a tool answered with an error or with nothing."""

    step: str
    empty: int
    calls: int
    example: Any


def refusals_of(steps: list[StepSamples]) -> dict[str, Refusals]:
    """A refusal is a message from a tool that at other times gives data.

    Its wording is shared: a tool that never had to refuse will do it as the rest do.
    """
    tools = [step for step in steps if step.layer == "tool"]
    starts = {start for tool in tools for start in _openings(tool)}
    reports = {report for tool in tools for report in _reports(tool)}
    refusals = {}
    for tool in tools:
        contents = [unwrapped(view.output) for view in tool.samples]
        layouts = {frozenset(content) for content in contents if isinstance(content, dict)}
        # A key that this tool's answers have too would make refusals of them all.
        keys = {key for key, _ in reports} - {
            key for layout in layouts for key in layout if (key, layout) not in reports
        }
        refusals[tool.name] = Refusals(tuple(sorted(starts)), tuple(sorted(keys)))
    return refusals


def _is_data(content: Any) -> bool:
    """An object, a list, or one word such as an id or a number."""
    return len(content.split()) == 1 if isinstance(content, str) else content is not None


def _openings(tool: StepSamples) -> set[str]:
    said = [unwrapped(view.returned) for view in tool.samples]
    answers = [
        unwrapped(view.output)
        for view, text in zip(tool.samples, said, strict=True)
        if not is_sentence(text)
    ]
    if sum(map(_is_data, answers)) <= len(answers) / 2:
        return set()
    fields = {f"{key}:" for answer in answers if isinstance(answer, dict) for key in answer}
    openings = (_OPENING.match(text) for text in said if is_sentence(text))
    return {opening[0] for opening in openings if opening} - fields


def _reports(tool: StepSamples) -> set[tuple[str, frozenset[str]]]:
    """Of each small object that has next to nothing of the fullest answer: its key and layout."""
    contents = [unwrapped(view.output) for view in tool.samples]
    objects = [content for content in contents if isinstance(content, dict)]
    if any(isinstance(content, list) for content in contents):
        usual: set[str] = set()
    else:
        layouts = Counter(frozenset(content) for content in objects)
        usual = set(max(layouts, key=lambda keys: len(keys) * layouts[keys], default=()))
    others = (content for content in objects if 2 * len(usual & content.keys()) <= len(content))
    found = ((reported_under(content, usual), frozenset(content)) for content in others)
    # The keys of a map are data, and come from the call.
    asked = set().union(*(view.argument_values for view in tool.samples)) if objects else ()
    return {(key, layout) for key, layout in found if key is not None and key not in asked}


def is_refusal(view: CallView, refusals: Refusals) -> bool:
    return refusals.include(view) or (view.call.layer == "tool" and is_marked_as_error(view.output))


def answers_rule(answers: list[CallView]) -> Iterator[Answers]:
    """For a tool whose answers, refusals aside, were all data or all text."""
    contents = [unwrapped(view.output) for view in answers]
    are_data = [isinstance(content, dict | list) for content in contents if content != ""]
    if are_data and all(are_data):
        objects = [content for content in contents if isinstance(content, dict)]
        keys = Counter(key for content in objects for key in content if isinstance(key, str))
        always = [key for key, count in keys.items() if count == len(contents)]
        # Without one that they all have, the keys are data, which has no place in the file.
        yield Answers(keys=list(keys) if always else [], always=always)
    elif all(isinstance(data_in(content), str) for content in contents):
        yield Answers(in_prose=True)


def fruitless_tools(steps: list[StepSamples]) -> Iterator[Fruitless]:
    """Errors and empty results, which would otherwise be learned as normal in silence."""
    refusals = refusals_of(steps)
    for step in (step for step in steps if step.layer == "tool"):
        found = [
            view.output
            for view in step.samples
            if is_refusal(view, refusals[step.name]) or _is_nothing(view.output)
        ]
        if found:
            commonest = Counter(str(output)[:12] for output in found).most_common(1)[0][0]
            example = next(output for output in found if str(output).startswith(commonest))
            yield Fruitless(step.name, len(found), len(step.samples), example)


def _is_nothing(output: Any) -> bool:
    content = opened(output)
    if isinstance(content, str):
        is_short = len(content) <= _LONGEST_NOTHING
        return not content.strip() or (is_short and bool(_NOTHING.match(content)))
    if isinstance(content, dict):
        lists = [part for part in content.values() if isinstance(part, list)]
        return not content or (len(content) <= _LARGEST_REPORT and lists == [[]])
    return content is None or content == []
