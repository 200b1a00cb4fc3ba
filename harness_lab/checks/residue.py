"""Stock checks on placeholders that should have been replaced."""

import re
from collections.abc import Iterator
from typing import Any

from harness_lab.chat.messages import instructions_in, message_text, messages_in
from harness_lab.checks.rules.marks import MASK, TEMPLATE_RESIDUE
from harness_lab.checks.stock import CallInputs, on_output, on_output_and_inputs
from harness_lab.checks.wording import texts_in
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import walk

# Enough of a text's two ends to know that it was used whole.
_END = 8


@on_output_and_inputs
def no_template_residue(output: Any, inputs: CallInputs) -> str | None:
    """No placeholder or doubled brace is left, apart from those that came in as data."""
    if type(output) is str and "{" not in output and not output.lstrip().startswith("["):
        return None
    messages = messages_in(output)
    texts = [*instructions_in(output), *map(message_text, messages)] if messages else []
    texts = texts or texts_in(output)
    found = [
        (match, text) for text in texts if "{" in text for match in TEMPLATE_RESIDUE.finditer(text)
    ]
    if not found:
        return None
    data = "\n".join(_data_in(inputs, "\n".join(texts))).replace("\\", "")
    for match, text in found:
        if match[0].replace("\\", "") not in data:
            return f"template residue: {brief(text[match.start() : match.end() + 30])}"
    return None


def _data_in(inputs: CallInputs, rendered: str) -> Iterator[str]:
    """The texts that went in, without the templates among them."""
    for path, part in walk(inputs.by_name):
        if not isinstance(part, str) or any("template" in str(key).lower() for key in path):
            continue
        # Deeper down, as in a list of messages, a text that changed is redacted data.
        if len(path) > 1 or not _was_filled_in(part, rendered):
            yield part
    for call in inputs.nested:
        yield from texts_in(call.output)


def _was_filled_in(text: str, rendered: str) -> bool:
    pieces = re.split(r"\{+[^{}]*\}+", text)
    used_whole = pieces[0][:_END] in rendered and pieces[-1][-_END:] in rendered
    placeholders = (match[0] for match in TEMPLATE_RESIDUE.finditer(text) if match[0].endswith("}"))
    return used_whole and any(placeholder not in rendered for placeholder in placeholders)


@on_output
def no_masks_left(output: Any) -> str | None:
    """No mask token such as `<EMAIL_1>` or `[REDACTED]` is left, in text or in tool arguments."""
    for path, part in reversed(list(walk(output))):  # Innermost first, for the exact field.
        if isinstance(part, str) and (mask := MASK.search(part)):
            return Objection.at(path, f"the mask {mask[0]} was not restored", actual=brief(part))
    return None
