"""Checks the calls of this process as they end, for `hl.watch`."""

import threading
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from harness_lab.adapters.watching.building import RunBuilder
from harness_lab.adapters.watching.reporting import Reporter
from harness_lab.adapters.watching.runs import case_from
from harness_lab.chat.conversations import Purpose, agent_for
from harness_lab.chat.recording.agents import Agent
from harness_lab.chat.recording.events import Function, Http
from harness_lab.chat.recording.reading import event_from
from harness_lab.chat.recording.threads import Group, Placed, Threads
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.refusals import blamed
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.recorder.parts import Line
from harness_lab.runtime.failed_checks import finding_at
from harness_lab.runtime.recorder import LiveCall

_IDLE_SECONDS = 1800
_MOST_CALLS = 2000
# What the records of one call take beside its values.
_BYTES_A_CALL = 8000


@dataclass(eq=False)
class _OpenRun:
    builder: RunBuilder
    case: Any = None
    purposes: list[Purpose] = field(default_factory=list)
    reported: set[Any] = field(default_factory=set)
    # A failed attempt counts only once it is clear that the SDK will not try again.
    failed: tuple[Placed, Agent] | None = None
    size: int = 0
    touched: float = 0.0


class LiveChecks:
    """Nothing says that a conversation is over, so idleness and `most_bytes` end the open runs."""

    def __init__(self, checks: CheckSet, reporter: Reporter, most_bytes: int) -> None:
        self._checks, self._reporter, self._most_bytes = checks, reporter, most_bytes
        self.start_over()

    def start_over(self) -> None:
        """After a fork, the open runs are the parent's."""
        self._lock = threading.RLock()
        self._threads = Threads()
        self._runs: dict[Group, _OpenRun] = {}
        self._latest_in: dict[str, Group] = {}
        self._bytes = 0
        self._due: list[tuple[Finding, bool]] = []

    def take(self, line: Line, live: Any) -> None:
        """For `Events.listeners`. The user's callback must not run under the lock."""
        with self._lock:
            event = event_from(line)
            if isinstance(event, Function):
                self._take_step(event, live)
            elif isinstance(event, Http) and (request := event.asked):
                self._take_exchange(self._threads.begin(event, request))
            self._close_surplus()
        self._report()

    def flush(self) -> None:
        with self._lock:
            for group in list(self._runs):
                self._close(group)
        self._report()

    def _report(self) -> None:
        with self._lock:
            due, self._due = self._due, []
        for finding, in_its_call in due:
            self._reporter.report(finding, in_its_call=in_its_call)

    def _opened(self) -> _OpenRun:
        reported: set[Any] = set()
        return _OpenRun(RunBuilder(self._checks, partial(self._ended, reported)), reported=reported)

    def _take_exchange(self, placed: Placed) -> None:
        event, exchange, thread = placed
        run = self._runs.pop(thread.group, None) or self._opened()
        self._runs[thread.group] = run
        self._latest_in[event.task] = thread.group
        run.case = run.case or case_from(placed, {})
        agent = Agent(agent_for(exchange.conversation.purpose, run.purposes), None)
        if run.failed is None or run.failed[0].exchange is not exchange:
            self._settle(run)
            run.builder.begin_exchange(placed, agent)
        self._threads.end(placed)
        run.failed = placed, agent
        if not event.may_be_retried:
            self._settle(run)
        new = exchange.turns.messages[-2:] if thread.calls > 1 else exchange.turns.messages
        size = 4 * sum(len(str(message)) for message in new) + _BYTES_A_CALL
        run.size, self._bytes, run.touched = run.size + size, self._bytes + size, time.monotonic()
        if len(run.builder.trace) >= _MOST_CALLS:
            self._close(thread.group)

    def _settle(self, run: _OpenRun) -> None:
        if run.failed is not None:
            waiting, run.failed = run.failed, None
            run.builder.end_exchange(*waiting)

    def _take_step(self, event: Function, live: Any) -> None:
        """One that prepares a request is judged alone, since no request shows yet whose it is."""
        is_after = event.layer not in ("prompt", "context") and event.task in self._latest_in
        known = self._runs.get(self._latest_in[event.task]) if is_after else None
        run = known or self._opened()
        run.builder.begin_step(event, live and live[:2])
        run.builder.end_step(event, live[2] if live else event.result.get("value"))
        if known is None and event.text is not None:
            self._finish(run)

    def _ended(self, reported: set[Any], call: LiveCall) -> None:
        """A crash waits for the end of its run, which shows whether the harness recovered."""
        for failed in call.failed_checks:
            finding = replace(finding_at(call, failed, call.layer), source=call.source)
            finding = blamed(finding, call.output) if call.layer == "model" else finding
            self._once(finding, reported, in_its_call=True)

    def _once(self, found: Finding, reported: set[Any], *, in_its_call: bool) -> None:
        # A fault in the history is there again on every later turn.
        fault = found.step, found.check, found.rule, found.expected, found.actual
        if (in_its_call and found.layer not in ("prompt", "context")) or fault not in reported:
            reported.add(fault)
            self._due.append((found, in_its_call))

    def _close_surplus(self) -> None:
        now = time.monotonic()
        while self._runs:
            group, oldest = next(iter(self._runs.items()))
            if self._bytes <= self._most_bytes and now - oldest.touched <= _IDLE_SECONDS:
                return
            self._close(group)

    def _close(self, group: Group) -> None:
        run = self._runs.pop(group)
        self._bytes -= run.size
        self._threads.forget(group)
        self._latest_in = {
            task: each for task, each in self._latest_in.items() if each is not group
        }
        self._finish(run)

    def _finish(self, run: _OpenRun) -> None:
        self._settle(run)
        whole = Run(run.case, "contract", run.builder.trace)
        for finding in run.builder.findings_in(whole):
            self._once(finding, run.reported, in_its_call=False)
