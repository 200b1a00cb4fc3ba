"""Where findings go in production: a callback, `logging`, and the current OpenTelemetry span."""

import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness_lab.core.records.finding import Finding
from harness_lab.core.values.describe import describe_error
from harness_lab.recorder.secrets.redacting import without_secrets

_SPAN_FIELDS = ("layer", "step", "rule", "field", "severity", "source", "message")
_MOST_TROUBLES = 20


class Reporter:
    """Each finding goes to all three, and each of our own troubles to `logging`."""

    def __init__(self, on_finding: Callable[[Finding], Any] | None) -> None:
        self._on_finding = on_finding
        self._log = logging.getLogger("harness_lab")
        self._troubles: list[str] = []

    def report(self, finding: Finding, *, in_its_call: bool) -> None:
        """A finding that shows only as its run is closed has no span of its own any more."""
        texts = ("message", "expected", "actual")
        clean: Any = {name: without_secrets(t) for name in texts if (t := getattr(finding, name))}
        finding = replace(finding, **clean)
        where = f"{finding.layer or 'no layer'}, {finding.step or 'the run'}"
        where += f" ({finding.source})" if finding.source else ""
        level = logging.WARNING if finding.detected else logging.INFO
        self._log.log(level, "%s: %s", where, finding.message, extra={"finding": finding})
        if in_its_call:
            _mark_span(finding)
        if self._on_finding is not None:
            try:
                self._on_finding(finding)
            except Exception as error:
                self.trouble(f"on_finding raised {describe_error(error)}")

    def trouble(self, text: str) -> None:
        """Something kept us from watching. Each cause is told once."""
        text = without_secrets(text)
        if text not in self._troubles and len(self._troubles) < _MOST_TROUBLES:
            self._troubles.append(text)
            self._log.error("harness-lab: %s", text)


def _mark_span(finding: Finding) -> None:
    """The attributes are those of the span's first fault. Each finding is also an event."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not (span := trace.get_current_span()).is_recording():
        return
    fields = {f"harness_lab.{n}": str(v) for n in _SPAN_FIELDS if (v := getattr(finding, n))}
    span.add_event("harness_lab.finding", fields)
    if (getattr(span, "attributes", None) or {}).get("harness_lab.severity") != "fault":
        span.set_attributes(fields)
