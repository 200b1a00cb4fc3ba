"""Steps that record what decides a run and is no step's argument or output.

They only look on: no fault is injected into them, and what they hold is a small plain outline.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.request_steps import cross_here
from harness_lab.core.records.step import Step
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.names import names_a_secret
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.scope import current_scope
from harness_lab.sweep.faults.wire_sites import on_wire

_DEEPEST = 4
_MOST_ITEMS = 30
_MOST_VALUES = 300
_LONGEST_TEXT = 200
_LONGEST_READ = 20_000


@contextmanager
def context_recorded(steps: Steps, tool: str, read: Callable[[], Any]) -> Iterator[None]:
    """Around a tool: the context that it was given, and then the parts of that which changed."""
    if current_scope.get() is None or (before := outline(read())) in (None, {}):
        yield
        return
    _record(steps, "context", f"{tool}@reads", before)
    yield
    _record(steps, "tool", f"{tool}@writes", _changes(before, outline(read())))


def record_approval(steps: Steps, asker: str, shown: Any) -> None:
    """What a person is asked to approve or to answer."""
    _record(steps, "guardrail", f"{asker}@approval", outline(shown))


def _record(steps: Steps, layer: str, name: str, value: Any) -> None:
    layer = declared_layers[name] = steps.layer_of(name, default=layer)
    body = on_wire("record", lambda: value)
    cross_here(Step(layer, name, body, False, stand_in=True, origin="derived"))


def _changes(before: Any, after: Any) -> Any:
    if not isinstance(before, dict) or not isinstance(after, dict):
        return {} if before == after else after
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


def outline(value: Any) -> Any:
    """Plain data of a bounded size, with no credential. A client or a connection is its type."""
    return _outline(value, 0, iter(range(_MOST_VALUES)))


def _outline(value: Any, depth: int, allowance: Iterator[int]) -> Any:
    if next(allowance, None) is None:
        return "<more>"
    if isinstance(value, str | bytes):
        if isinstance(value, bytes) or len(value) > _LONGEST_READ:
            return f"<{type(value).__name__} of length {len(value)}>"
        # Cut only afterwards, or a key might no longer be recognized.
        return shorten(without_secrets(value), _LONGEST_TEXT)
    is_set = isinstance(value, set | frozenset)
    if is_set or isinstance(value, list | tuple):
        if depth == _DEEPEST or len(value) > _MOST_ITEMS:
            return f"<{len(value)} items>"
        items = [_outline(item, depth + 1, allowance) for item in value]
        return sorted(items, key=repr) if is_set else items
    if (fields := _fields(value, depth)) is None:
        return f"<{type(value).__name__}>" if hasattr(value, "__len__") else _scalar(value)
    if depth == _DEEPEST:
        return f"<{len(fields)} fields>"
    return {
        without_secrets(str(key)): _outline(part, depth + 1, allowance)
        for key, part in islice(fields.items(), _MOST_ITEMS)
        if not names_a_secret(key)
    }


def _fields(value: Any, depth: int) -> Any:
    """The context itself may be of a plain class. One inside it is more likely a client."""
    if (fields := fields_of(value)) is not None or depth or not hasattr(value, "__dict__"):
        return fields
    return {key: part for key, part in vars(value).items() if not key.startswith("_")}


def _scalar(value: Any) -> Any:
    plain = to_plain(value)
    return f"<{type(value).__name__}>" if isinstance(plain, dict | list) else plain
