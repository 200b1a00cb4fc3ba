"""Says how a request differs from the recorded one that answered it, and in which layer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness_lab.chat.request import Request, new_results, parts_of, unread_keys
from harness_lab.chat.wire.model_request import normal_history
from harness_lab.core.records.step_name import HISTORY, tool_step
from harness_lab.core.values.compare import first_difference
from harness_lab.core.values.describe import counted
from harness_lab.recorder.secrets.names import REDACTED


class ChangedRequest(NamedTuple):
    """`layer` is None where the recording has no such request at all."""

    layer: str | None
    step: str
    what: str

    def __str__(self) -> str:
        return f"{self.layer or 'no layer'}, {self.step}: {self.what}"


def changes_between(recorded: Request, sent: Request) -> list[ChangedRequest]:
    """A changed result changes the history too, so the history counts only without one."""
    sent = _hidden_alike(recorded, sent)
    if sent == recorded:
        return []
    before, now = ({**parts_of(body), "model": unread_keys(body)} for body in (recorded, sent))
    found = [c for k in now for c in _changes("prompt", f"request:{k}", before[k], now[k])]
    old_results = new_results(recorded)
    results = [
        change
        for old, new in zip(old_results, new_results(sent), strict=False)
        if old.call == new.call
        for change in _changes("tool", tool_step(new.tool, ""), old.content, new.content)
    ]
    found += results or _changes("context", str(HISTORY), _said(recorded), _said(sent))
    return found or _changes("prompt", "request", recorded, sent)


def _changes(layer: str, step: str, before: Any, now: Any) -> list[ChangedRequest]:
    found = first_difference(before, now)
    return [] if found is None else [ChangedRequest(layer, step, found.describe("recorded", "now"))]


def _said(body: Request) -> list[Any]:
    return [message for message in normal_history(body) if message.get("role") != "system"]


def _hidden_alike(recorded: Any, sent: Any) -> Any:
    """Hides the fields that the recording hides, whichever release or key made it."""
    if isinstance(recorded, dict) and isinstance(sent, dict):
        return {key: _hidden_alike(recorded.get(key), part) for key, part in sent.items()}
    if isinstance(recorded, list) and isinstance(sent, list):
        return [*map(_hidden_alike, recorded, sent), *sent[len(recorded) :]]
    return REDACTED if recorded == REDACTED and isinstance(sent, str) else sent


def report_lines(changes: Iterable[ChangedRequest]) -> Iterator[str]:
    if counts := Counter(changes):
        yield "harness-lab: requests differ from the recording, whose replies cannot react to that:"
    for change, times in counts.items():
        yield f"  {change} ({counted(times, 'request')})"
