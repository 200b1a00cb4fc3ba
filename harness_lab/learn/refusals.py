"""Finds how the tools of a harness say that they will not do what was asked."""

import re

from harness_lab.learn.samples import StepSamples
from harness_lab.rules.rule_set import Refusals
from harness_lab.rules.selectors import opened

_LABEL = re.compile(r"[A-Za-z][A-Za-z ]{1,20}:")
_ERROR_WORD = re.compile(r"(?i)err|fail|exception|denied|refused|invalid|not found")
_ERROR_KEYS = ("error", "is_error", "iserror", "error_message")
_LARGEST_REPORT = 4


def refusals_of(steps: list[StepSamples]) -> Refusals:
    """Shared by all tools: one that has never had to refuse will do it as the rest do."""
    starts, keys = set(), set()
    for step in (step for step in steps if step.layer == "tool"):
        contents = [opened(sample.view.output) for sample in step.samples]
        mostly_data = sum(not isinstance(c, str) for c in contents) > len(contents) / 2
        for content in contents:
            if isinstance(content, str) and (label := _LABEL.match(content)):
                if mostly_data or _ERROR_WORD.search(label.group()):
                    starts.add(label.group())
            elif isinstance(content, dict) and len(content) <= _LARGEST_REPORT:
                keys |= {k for k, part in content.items() if part and k.lower() in _ERROR_KEYS}
    return Refusals(tuple(sorted(starts)), tuple(sorted(keys)))
