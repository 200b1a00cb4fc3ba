"""A span, whatever its export format and its convention."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.core.values.parts import embedded_json

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Event(NamedTuple):
    """Something that a span noted while it was open."""

    name: str
    attributes: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """Times are in nanoseconds. `error` is a failed span's exception: its type and its message.

    `scope` names the instrumentation. `is_cut` says that the SDK dropped some attributes.
    """

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: dict[str, Any]
    error: tuple[str, str] | None = None
    events: tuple[Event, ...] = ()
    scope: str = ""
    is_cut: bool = False

    def first(self, *names: str) -> Any:
        """The first of these attributes that it has, or None."""
        return next((v for name in names if (v := self.attributes.get(name)) is not None), None)

    def under(self, prefix: str) -> dict[str, Any]:
        """The attributes whose names begin so, by the rest of their names."""
        own = (name for name in self.attributes if name.startswith(prefix))
        return {name.removeprefix(prefix): self.attributes[name] for name in own}

    def indexed(self, prefix: str) -> list[dict[str, Any]]:
        """The records that are flattened as `PREFIX.0.key`."""
        return indexed(self.attributes, prefix)


def indexed(flat: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The records that are flattened as `PREFIX.0.key`, in order. Their own keys stay flat."""
    records: dict[int, dict[str, Any]] = {}
    for name, value in flat.items():
        if name.startswith(f"{prefix}."):
            number, _, key = name[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                records.setdefault(int(number), {})[key] = value
    return [records[number] for number in sorted(records)]


def flattened(nested: Any, prefix: str = "") -> dict[str, Any]:
    """Attributes under dotted names, where an export has made objects and lists of them."""
    if isinstance(nested, list) and prefix.endswith(_FLATTENED_LISTS):
        nested = dict(enumerate(nested))
    if not isinstance(nested, dict) or prefix.endswith(_WHOLE_VALUES):
        return {prefix: nested} if prefix else {}
    inner = (flattened(v, f"{prefix}.{k}" if prefix else str(k)) for k, v in nested.items())
    return {name: value for each in inner for name, value in each.items()}


_FLATTENED_LISTS = ("put_messages", "llm.tools", "message.tool_calls", "message.contents")
_WHOLE_VALUES = (
    *(".value", "arguments", ".args", ".result", "parameters", "json_schema"),
    *(".content", "gen_ai.output"),
)


def structured(value: Any) -> Any:
    """A value that may be stored as it is or as JSON text."""
    parsed = embedded_json(value)
    return value if parsed is None else parsed


def error_of(
    failed: bool, message: Any, attributes: Mapping[str, Any], events: Iterable[Event]
) -> tuple[str, str] | None:
    """From a span's status. An exception that is only noted in an event was handled."""
    if not failed and "error.type" not in attributes:
        return None
    noted = [event.attributes for event in events if event.name == "exception"]
    raised = noted[-1] if noted else {}
    if kind := raised.get("exception.type") or attributes.get("error.type"):
        return str(kind).rpartition(".")[2], str(raised.get("exception.message") or message or "")
    return error_in_message(message)


def error_in_message(message: Any) -> tuple[str, str]:
    """From `KeyError: 'x'`, or from `KeyError('x')` with a traceback after it."""
    text = str(message or "").partition("Traceback (most recent call last)")[0].strip()
    head = text.partition(":")[0].partition("(")[0]
    kind = head.rpartition(".")[2]
    if kind.isidentifier() and kind[0].isupper() and " " not in head:
        return kind, text[len(head) :].removeprefix(":").strip()
    return "an error", text


def nanoseconds(time: Any) -> int:
    """A number as it is, or an ISO time, which is in UTC unless it says otherwise."""
    if not isinstance(time, str) or time.isdecimal():
        return int(time or 0)
    moment = datetime.fromisoformat(time)
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return since // timedelta(microseconds=1) * 1000


@contextmanager
def refusing_damage(place: str, name: str) -> Iterator[None]:
    """Turns what goes wrong in reading an entry of the format `name` into a message."""
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{place}: not {name} (the key {error} is missing)") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError(f"{place}: not {name} ({error})") from None
