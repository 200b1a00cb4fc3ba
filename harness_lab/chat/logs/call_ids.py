"""Puts back the ids of tool calls that an instrumentation left out or mixed up."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from harness_lab.chat.logs.calls import RecordedCall
from harness_lab.chat.messages import RawMessage, calls_in


def repair_ids(calls: Sequence[RecordedCall]) -> None:
    """Changes the messages in place, and only where as many results as calls are left over."""
    real: dict[str, str] = {}
    for call in calls:
        for made, results in _exchanges(call.request or []):
            _fill_missing(made, results)
            real = _call_ids_of_items(made, results) | real
    for call in calls:
        for message in (*(call.request or ()), call.reply or {}):
            for made_call in _calls_of(message):
                made_call["id"] = real.get(str(made_call.get("id")), made_call.get("id"))
    numbers = count(1)
    for at, call in enumerate(calls):
        if (made := _calls_of(call.reply or {})) and not any(each["id"] for each in made):
            repeated = _as_repeated(call.reply, calls[at + 1 :])
            for own, again in zip(made, repeated or made, strict=True):
                own["id"] = again["id"] if repeated else f"call_{next(numbers)}"


def _calls_of(message: RawMessage) -> list[RawMessage]:
    listed = message.get("tool_calls")
    return [call for call in listed if isinstance(call, dict)] if isinstance(listed, list) else []


def _exchanges(request: list[RawMessage]) -> Iterator[tuple[list[RawMessage], list[RawMessage]]]:
    for at, message in enumerate(request):
        if made := _calls_of(message):
            after = (request[later] for later in range(at + 1, len(request)))
            yield made, list(takewhile(lambda m: m["role"] == "tool", after))


def _fill_missing(made: list[RawMessage], results: list[RawMessage]) -> None:
    """Older instrumentations keep the id on only one side."""
    if len(made) != len(results):
        return
    for call, result in zip(made, results, strict=True):
        if call.get("id") is None:
            call["id"] = result.get("tool_call_id")
        elif "tool_call_id" not in result:
            result["tool_call_id"] = call["id"]


def _call_ids_of_items(made: list[RawMessage], results: list[RawMessage]) -> dict[str, str]:
    """OpenLLMetry stores the id of a Responses item, `fc_...`, where a result has its `call_id`."""
    ids = [str(call.get("id")) for call in made]
    answered = [str(result.get("tool_call_id")) for result in results]
    items = [each for each in ids if each.startswith("fc_") and each not in answered]
    spare = [each for each in answered if each not in ids]
    return dict(zip(items, spare, strict=True)) if len(items) == len(spare) else {}


def _as_repeated(reply: RawMessage | None, later: Sequence[RecordedCall]) -> list[RawMessage]:
    """The reply's calls as the next request that ends with them has them."""
    names = [call.name for call in calls_in(reply)]
    for call in later:
        for made, _ in list(_exchanges(call.request or []))[-1:]:
            if [each.name for each in calls_in({"tool_calls": made})] == names:
                return made
    return []
