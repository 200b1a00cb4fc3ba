"""Stock checks on an adapter that converts a tool's result, such as one from an MCP server."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness_lab.chat.messages import field
from harness_lab.checks.rules.marks import ERROR_LINE
from harness_lab.checks.stock import CallInputs, as_note, on_output_and_inputs
from harness_lab.checks.wording import mentions, scalars_in, words_in
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json, fields_of

_NO_RESULT = "found no {} among the step's arguments or the outputs of the steps that it calls"
_FAILED_STATUSES = {"error": True, "failed": True, "failure": True}
_STATUSES = _FAILED_STATUSES | dict.fromkeys(("ok", "success", "completed"), False)


def failed(result: Any) -> bool | None:
    """By the result's own flag, never by its text. None where it has no flag."""
    result = embedded_json(result) or result
    for name, means in (("isError", True), ("is_error", True), ("ok", False), ("success", False)):
        if isinstance(flag := field(result, name), bool):
            return flag is means
    status = field(result, "status")
    if isinstance(status, str) and status.lower() in _STATUSES:
        return _STATUSES[status.lower()]
    return True if field(result, "error") else None


def _structured(result: Any) -> Any:
    found = (field(result, name) for name in ("structuredContent", "structured_content"))
    return next((part for part in found if part is not None), None)


def _has_content(value: Any) -> bool:
    return isinstance(field(value, "content"), list) or _structured(value) is not None


@on_output_and_inputs
def status_kept(output: Any, inputs: CallInputs) -> str | None:
    """A failure comes out as a failure, and a success as a success."""
    received = inputs.received
    results = [*filter(_has_content, received), *(v for v in received if failed(v) is not None)]
    if not results:
        return _NO_RESULT.format("tool result")
    failed_in, failed_out = bool(failed(results[0])), failed(output)
    if failed_in and failed_out is None and _adds_words(output, _payload(results[0])):
        # With no flag to carry it, the step must say so itself: a success can begin "Error:" too.
        is_plain = any(ERROR_LINE.search(text.replace(". ", "\n")) for text in scalars_in(output))
        return None if is_plain else as_note(f"a failure came out with no flag: {brief(output)}")
    if failed_in == bool(failed_out):
        return None
    change = "a failure came out as a success" if failed_in else "a success came out as a failure"
    return f"{change}: {brief(output)}"


def _payload(result: Any) -> Any:
    content = field(result, "content")
    if isinstance(content, list):
        return content
    return [part for key, part in (fields_of(result) or {}).items() if key != "status"]


def _adds_words(output: Any, payload: Any) -> bool:
    """The same text twice, as in an MCP result's two copies, adds nothing."""
    said, given = (
        Counter(word for text in set(scalars_in(value)) for word in words_in(text))
        for value in (output, payload)
    )
    return bool(said - given)


@on_output_and_inputs
def items_kept(output: Any, inputs: CallInputs) -> str | None:
    """Each content block of the result, or each item of the list, that went in is represented."""
    received = inputs.received
    result = next(filter(_has_content, received), None)
    items = field(result, "content") or () if result is not None else _first_list(received)
    if items is None:
        return _NO_RESULT.format("list of items")
    shown = "\n".join(scalars_in(output))
    # The structured part of a result says all that its blocks say.
    if (whole := scalars_in(_structured(result))) and all(mentions(shown, s) for s in whole):
        return None
    shared = Counter(scalar for item in items for scalar in set(scalars_in(item)))
    for position, item in enumerate(items):
        if not _is_represented(item, shown, shared):
            return f"item {position + 1} of {len(items)} is gone: {brief(item)}"
    return None


def _first_list(values: list[Any]) -> Sequence[Any] | None:
    held = [part for value in values for part in (fields_of(value) or {}).values()]
    return next((value for value in values + held if isinstance(value, list | tuple)), None)


def _is_represented(item: Any, shown: str, shared: Counter[str]) -> bool:
    text = item if isinstance(item, str) else field(item, "text")
    if isinstance(text, str):
        parsed = embedded_json(text)
        wanted = scalars_in(text if parsed is None else parsed)
        return all(mentions(shown, scalar) for scalar in wanted)
    scalars = scalars_in(item)
    # An image may be shown by its type alone; a record needs a value that tells it from the rest.
    own = [] if field(item, "type") else [scalar for scalar in scalars if shared[scalar] == 1]
    return not scalars or any(mentions(shown, scalar) for scalar in own or scalars)
