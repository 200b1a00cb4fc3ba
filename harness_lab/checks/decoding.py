"""Stock checks that text was not decoded with the wrong encoding."""

import re
from collections.abc import Iterable
from typing import Any

from harness_lab.checks.stock import CallInputs, on_output_and_inputs
from harness_lab.checks.wording import texts_in
from harness_lab.core.records.check import Blame
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.run import Run
from harness_lab.core.values.decoding import rightly_decoded, wrongly_decoded
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import walk

_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a]")


@on_output_and_inputs
def text_decoded(output: Any, inputs: CallInputs) -> str | None:
    """No text shows a wrong decoding, such as `Ã©` for `é`, unless it came in that way."""
    objection = _misread(output, lost_bytes=True)
    return None if objection is None or _came_in(objection, inputs.received) else objection


def results_decoded(run: Run) -> Blame | bool:
    """With no healthy runs to go by: a tool that gets any other character right is quoting."""
    for call in run.trace.of_layer("tool"):
        if call.succeeded and (objection := _misread(call.result.read(), lost_bytes=False)):
            its_texts = texts_in([other.output for other in run.trace.of_step(call.step)])
            if not any(map(rightly_decoded, its_texts)) and not _came_in(
                objection, [call.inputs.read()]
            ):
                return Blame(objection, call)
            return True
    return True


def _misread(output: Any, *, lost_bytes: bool) -> Objection | None:
    if _is_ascii(output):
        return None
    for path, text in reversed(list(walk(output))):  # Innermost first, for the exact field.
        sign = isinstance(text, str) and wrongly_decoded(text, lost_bytes=lost_bytes)
        if sign and not _is_quoted(text):
            at = text.find(sign)
            around = brief(text[max(0, at - 20) : at + 20])
            return Objection.at(path, f"text was decoded wrongly: {around}", actual=sign)
    return None


def _is_ascii(value: Any, levels: int = 8) -> bool:
    """A quick proof for plain data. False proves nothing."""
    if type(value) is str:
        return value.isascii() and "\\u" not in value
    if levels and type(value) in (dict, list):
        parts = value.values() if type(value) is dict else value
        return all(_is_ascii(part, levels - 1) for part in parts)
    return value is None or type(value) in (int, float, bool)


def _is_quoted(text: str) -> bool:
    """A binary file, or a flaw among sound characters. A split character leaves two marks."""
    return bool(_BINARY.search(text)) or (rightly_decoded(text) and "\ufffd\ufffd" not in text)


def _came_in(objection: Objection, values: Iterable[Any]) -> bool:
    return any(str(objection.actual) in text for text in texts_in(list(values)))
