"""Finds how tools say that they will not do what was asked, and those that say little else."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness_lab.analysis.learn.samples import StepSamples
from harness_lab.checks.rules.rule_set import Refusals
from harness_lab.checks.rules.selectors import opened
from harness_lab.checks.rules.turned_down import ERROR_LABEL

_LABEL = re.compile(r"[A-Za-z][A-Za-z ]{1,20}:")
_OPENING = re.compile(r"[^\W\d]+(?: [^\W\d]+)?")
_ERROR_WORD = re.compile(r"(?i)err|fail|exception|denied|refused|invalid|not found")
_ERROR_KEYS = ("error", "is_error", "iserror", "error_message")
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
    """Labels and keys are shared: a tool that never had to refuse will do it as the rest do."""
    labels, keys, any_error = set(), set(), False
    openings: dict[str, set[str]] = {}
    for step in (step for step in steps if step.layer == "tool"):
        contents = [opened(view.output) for view in step.samples]
        mostly_data = sum(not isinstance(c, str) for c in contents) > len(contents) / 2
        own = openings[step.name] = set()
        for content in contents:
            if isinstance(content, dict) and len(content) <= _LARGEST_REPORT:
                keys |= {k for k, part in content.items() if part and k.lower() in _ERROR_KEYS}
            elif not isinstance(content, str):
                continue
            elif ERROR_LABEL.match(content):
                any_error = True
            elif (label := _LABEL.match(content)) and _ERROR_WORD.search(label.group()):
                labels.add(label.group())
            elif mostly_data and (opening := label or _OPENING.match(content)):
                own.add(opening.group())
    return {
        name: Refusals(tuple(sorted(labels | own)), tuple(sorted(keys)), any_error)
        for name, own in openings.items()
    }


def fruitless_tools(steps: list[StepSamples]) -> Iterator[Fruitless]:
    """Errors and empty results, which would otherwise be learned as normal in silence."""
    refusals = refusals_of(steps)
    for step in (step for step in steps if step.layer == "tool"):
        outputs = (view.output for view in step.samples)
        found = [out for out in outputs if refusals[step.name].include(out) or _is_nothing(out)]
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
