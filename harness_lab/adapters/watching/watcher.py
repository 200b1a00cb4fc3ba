"""Follows the model calls and steps of this process, and turns them into runs."""

import os
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from harness_lab.adapters.proxy.credentials import withhold_credentials
from harness_lab.adapters.watching.guard import Guard
from harness_lab.adapters.watching.loose_steps import LooseSteps
from harness_lab.adapters.watching.reporting import Reporter
from harness_lab.adapters.watching.run import WatchedRun, WatchingRecorder
from harness_lab.adapters.watching.runs import OpenRuns
from harness_lab.chat.conversations import (
    Conversation,
    Conversations,
    Purpose,
    held_marks,
)
from harness_lab.chat.events import json_or_text
from harness_lab.chat.logs.traces import record
from harness_lab.chat.messages import RawMessage
from harness_lab.chat.request import Parts, Request, parts_of
from harness_lab.chat.tasks import NAMED_STEP, LoggedCase
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest, model_request
from harness_lab.chat.wire.routes import api_at
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.refusals import blamed
from harness_lab.core.files.watched_file import drop_earlier_runs
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.step import Step
from harness_lab.recorder.calls import HttpCall, HttpReply, Observer
from harness_lab.runtime.failed_checks import finding_at
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.running import release
from harness_lab.runtime.scope import Args, Kwargs, current_scope
from harness_lab.runtime.source_lines import line_that_called

TEST_VARIABLE = "PYTEST_CURRENT_TEST"
# The openai and anthropic clients try these again, and any status from 500.
_RETRIED = (408, 409, 429)
# What the records of one call take beside its values.
_BYTES_A_CALL = 4000


@dataclass(slots=True)
class _Waiting:
    """A request that waits for its reply."""

    exchange: Exchange
    digest: int
    parent: LiveCall | None
    source: str | None


class Watcher:
    """With `by_test`, all that happens in one pytest test is one run."""

    def __init__(
        self,
        path: str | None,
        checks: CheckSet,
        reporter: Reporter,
        *,
        sample: float,
        most_bytes: int,
        by_test: bool,
        replaces: bool,
        named: Iterable[str],
    ) -> None:
        self._labels = {NAMED_STEP + name: True for name in named}
        self._path, self._checks, self._reporter = path, checks, reporter
        self._sample, self._most_bytes, self._by_test = sample, most_bytes, by_test
        self._replaces = replaces
        self.start_over()

    def start_over(self) -> None:
        """After a fork, the open runs are the parent's to store."""
        self._conversations = Conversations()
        self._runs = OpenRuns(self._most_bytes)
        self._loose = LooseSteps()
        self._test: tuple[str, WatchedRun] | None = None
        self._chance = random.Random()
        self._credentials: list[tuple[str, str]] = []
        self._tools: tuple[Any, Parts] = None, {}
        self._guard = Guard(self._reporter.trouble)

    def observe(self, call: HttpCall) -> Observer | None:
        """For `hooks.calls.observers`. A model call that one of the checks makes is left out."""
        if api_at(call.path) is None or self._guard.is_busy:
            return None
        exchange = self._guard.do(partial(self._requested, call, line_that_called()))
        return exchange and (lambda ending: self._guard.do(partial(self._ended, exchange, ending)))

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        """With `cross_async`, the scope of the steps that are called outside any run."""
        if (recorder := self._recorder_for(declared)) is None:
            return declared.body(*args, **kwargs)
        return recorder.cross(declared, args, kwargs)

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        if (recorder := self._recorder_for(declared)) is None:
            return await declared.body(*args, **kwargs)
        return await recorder.cross_async(declared, args, kwargs)

    def flush(self) -> None:
        """Ends and stores every open run, also where a signal has interrupted our own work."""
        self._guard.is_busy = False
        for run in self._runs:
            self._guard.do(partial(self._close, run))

    def _requested(self, call: HttpCall, source: str | None) -> _Waiting | None:
        body = json_or_text(call.body.decode(errors="replace"))
        if (request := model_request(call.url, body)) is None:
            return None
        parts = self._parts_of(request.body)
        self._withhold(call)
        self._reporter.counts[f"api {request.api.name}"] += 1
        scope, digest = current_scope.get(), hash(call.body)
        ours = isinstance(scope, LiveCall) and isinstance(scope.recorder, WatchingRecorder)
        parent: Any = scope if ours else None
        near = run.conversations[-8:] if (run := self._runs.near) else []

        conversation = self._conversations.marked(("failed", digest), near)
        if conversation is not None and conversation.run.failed.pop(conversation, None):
            self._reporter.counts["retries"] += 1
        else:
            conversation = self._follow(request, parts, near, parent)
            conversation.source = source or conversation.source
            run = conversation.run
            self._loose.claim_for(run, conversation.turns.messages, parts["instructions"])
            if parent is not None and parent.recorder.run is None:
                run.adopt(parent.recorder)
            run.record_request(
                Exchange(request, parts, conversation, conversation.turns), _within(parent, run)
            )
        run = conversation.run
        run.latest = conversation
        run.waiting_for_replies += 1
        self._conversations.mark(conversation)
        self._runs.touch(run, 0)
        self._runs.close_surplus(self._close)
        exchange = Exchange(request, parts, conversation, conversation.turns)
        return _Waiting(exchange, digest, parent, conversation.source)

    def _parts_of(self, body: Request) -> Parts:
        """A program offers the same tools on call after call, so they are read once."""
        if body.get("tools") != self._tools[0]:
            self._tools = body.get("tools"), parts_of(body)["tools"]
        return {**parts_of({**body, "tools": None}), "tools": self._tools[1]}

    def _follow(
        self,
        request: ModelRequest,
        parts: Parts,
        near: list[Conversation],
        parent: Any,
    ) -> Conversation:
        """Puts the request into its conversation, which may be a new one."""
        purpose, test_run = Purpose.of(parts), self._run_of_test()
        held = self._conversations.holding(request, near)
        turns = Conversation.turns_after(held, request)
        messages = turns.messages
        conversation = (
            held
            or self._conversations.continued_by(turns, near)
            or self._runs.stuck(turns, purpose)
            or self._runs.grown_into(turns, purpose)
        )
        if conversation is not None and self._runs.is_full(conversation.run):
            self._close(conversation.run)
            conversation, test_run = None, self._run_of_test()
        if conversation is None:
            run = test_run or (parent and parent.recorder.run)
            run = run or self._runs.served_by(turns, purpose, parts["instructions"])
            if run is not None and self._runs.is_full(run):
                self._close(run)
                run = self._run_of_test()
            opening = _opening(messages, parts["instructions"])
            run = run or self._new_run(LoggedCase(opening, self._labels))
            conversation = run.open_conversation(purpose)
            conversation.is_whole = held.is_whole if held else not request.held_by_server
        if (record_failure := conversation.run.failed.pop(conversation, None)) is not None:
            record_failure()
        old = set(map(id, conversation.turns.messages))
        conversation.sent(turns, is_held=held is not None)
        size = sum(len(str(m.get("content"))) + 400 for m in turns.messages if id(m) not in old)
        size += conversation.share(parts) + 16 * len(messages) + _BYTES_A_CALL
        self._runs.touch(conversation.run, size)
        return conversation

    def _ended(self, waiting: _Waiting, ending: HttpReply | BaseException) -> None:
        conversation, request = waiting.exchange.conversation, waiting.exchange.request
        run: WatchedRun = conversation.run
        run.waiting_for_replies -= 1
        if not run.is_open:
            return
        reply = _reply_in(ending) if isinstance(ending, HttpReply) else ending
        status = reply.status if isinstance(reply, ModelReply) else 0
        parent = _within(waiting.parent, run)
        record_it = partial(run.record_reply, waiting.exchange, waiting.source, parent, reply)
        held = held_marks(request)
        if isinstance(reply, Exception) or status >= 500 or status in _RETRIED:
            run.failed[conversation] = record_it
            self._conversations.mark(conversation, ("failed", waiting.digest), *held)
            return
        if isinstance(reply, ModelReply):
            self._conversations.replied(conversation, request, reply)
            self._runs.touch(run, len(str(conversation.reply or "")))
        record_it()

    def _withhold(self, call: HttpCall) -> None:
        query = call.url.partition("?")[2]
        named = [*call.headers.items(), *(parse_qsl(query) if query else ())]
        named = [pair for pair in named if pair[0].lower() != "content-length"]
        if named != self._credentials:
            withhold_credentials(named, {})
            self._credentials = named

    def _recorder_for(self, declared: Step) -> WatchingRecorder | None:
        if self._guard.is_busy:
            return None
        recorder: WatchingRecorder | None = self._guard.do(partial(self._place, declared))
        return recorder

    def _place(self, declared: Step) -> WatchingRecorder | None:
        self._checks.resolve(declared)
        self._reporter.counts[f"step {declared.name}"] += 1
        run, here = self._run_of_test(), self._runs.here
        is_asked = here is not None and here.latest is not None and here.latest.awaits_results
        if run is None and is_asked and declared.layer in ("tool", "guardrail"):
            run = here
        if run is not None and not self._runs.is_full(run):
            return run.recorder
        self._loose.add(recorder := WatchingRecorder(self._checks, self._call_ended), here)
        return recorder

    def _run_of_test(self) -> WatchedRun | None:
        test = os.environ.get(TEST_VARIABLE, "").rpartition(" ")[0] if self._by_test else ""
        if self._test is not None and not (self._test[0] == test and self._test[1].is_open):
            self._close(self._test[1])
            self._test = None
        if test and self._test is None:
            self._test = test, self._new_run({"test": test})
        return self._test[1] if self._test else None

    def _new_run(self, case: Any) -> WatchedRun:
        is_sampled = self._chance.random() < self._sample
        recorder = WatchingRecorder(self._checks, self._call_ended) if is_sampled else None
        self._runs.touch(run := WatchedRun(case, recorder), 0)
        return run

    def _call_ended(self, call: LiveCall) -> None:
        if call.failed_checks or call.failure:
            if self._guard.is_busy:
                self._report_call(call)
            else:
                self._guard.do(partial(self._report_call, call))

    def _report_call(self, call: LiveCall) -> None:
        """A crash waits for the end of its run, which shows whether the harness recovered."""
        recorder: Any = call.recorder
        for failed in call.failed_checks:
            finding = replace(finding_at(call, failed, call.layer), source=call.source)
            finding = blamed(finding, call.output) if call.layer == "model" else finding
            self._report_once(finding, recorder.reported, in_its_call=True)

    def _report_once(self, found: Finding, reported: set[Any], *, in_its_call: bool) -> None:
        # A fault in the history is there again on every later turn.
        fault = found.step, found.check, found.rule, found.expected, found.actual
        if (in_its_call and found.layer not in ("prompt", "context")) or fault not in reported:
            reported.add(fault)
            self._guard.afterwards.append(
                partial(self._reporter.report, found, in_its_call=in_its_call)
            )

    def _close(self, watched: WatchedRun) -> None:
        if not watched.is_open:
            return
        self._runs.remove(watched)
        for conversation in watched.conversations:
            self._conversations.forget(conversation)
        self._loose.leave_to(watched)
        reported = watched.recorder.reported if watched.recorder else set()
        if (run := watched.finish()) is None:
            return
        for finding in run.findings:
            self._report_once(finding, reported, in_its_call=False)
        self._reporter.counts["runs"] += 1
        self._reporter.counts["runs with a fault"] += bool(run.faults)
        if self._path is not None:
            self._guard.attempt(partial(self._store, run, self._path))
        release(run)

    def _store(self, run: Any, path: str) -> None:
        record(run, path)
        self._reporter.counts["stored"] += 1
        if self._replaces:
            drop_earlier_runs(path)


def _within(parent: Any, run: WatchedRun) -> LiveCall | None:
    return parent if parent is not None and parent.recorder.run is run else None


def _opening(messages: list[RawMessage], instructions: str) -> list[RawMessage]:
    """The case of a run. Instructions beside the messages count where the user has said nothing."""
    if any(message.get("role") == "user" for message in messages):
        return messages
    return [{"role": "system", "content": instructions}, *messages]


def _reply_in(ending: HttpReply) -> ModelReply | None:
    kind = ending.headers.get("content-type", "")
    reply = ModelReply(ending.status, kind, ending.body.decode(errors="replace"))
    was_left = not ending.whole and ending.status == 200 and reply.finish_reason is None
    return None if was_left else reply
