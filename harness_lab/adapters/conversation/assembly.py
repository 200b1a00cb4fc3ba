"""`hl.log_bench`: the loop's steps, with the stock checks for each layer."""

import json
import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from harness_lab.adapters.conversation.loop import AgentLoop
from harness_lab.adapters.conversation.shared_case import once_for_a_case, shared
from harness_lab.adapters.conversation.stages import checker, played, rewriter
from harness_lab.chat.logs.conversations import Log, Logged, LoggedChat, Paths
from harness_lab.chat.logs.tally import Tally
from harness_lab.chat.messages import RawMessage, calls_in, field
from harness_lab.chat.request import tools_in
from harness_lab.chat.tasks import LoggedCase
from harness_lab.chat.tools import names_every_tool
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.replies import arguments_parse
from harness_lab.checks.stock import StockCheck, as_note, reason_in
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.checks.suites.messages import (
    ENDS_PAIRED,
    WHOLE_CONTEXT,
    WHOLE_PROMPT,
    last_turn_paired,
)
from harness_lab.checks.suites.model import (
    CLAIMS_BORNE_OUT,
    RECORDED_REPLY,
    arguments_check,
    reply_not_empty,
)
from harness_lab.checks.suites.tool import is_content
from harness_lab.core.errors import NothingToScore
from harness_lab.core.records.check import Check
from harness_lab.core.records.step import Body
from harness_lab.core.records.step_name import tool_step
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import counted
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.sweep.bench import Bench
from harness_lab.sweep.engine.harness import Harness

Entry = Callable[[list[RawMessage]], Any]

# Not read from the trace: a fault in the request's tools would then be blamed on the model.
_conversation: ContextVar[LoggedCase | None] = ContextVar("conversation", default=None)


def knowing_its_tools(loop: Entry, usual: LoggedCase | None) -> Entry:
    """The loop, with `CALLS_FIT` told of each case. `usual` stands in for a plain list."""

    def reenact(recording: list[RawMessage]) -> Any:
        token = _conversation.set(recording if isinstance(recording, LoggedCase) else usual)
        try:
            return loop(recording)
        finally:
            _conversation.reset(token)

    return reenact


def _calls_fit(reply: Any, call: Call, _trace: Trace) -> str | None:
    """Against the tools of the reply's own turn."""
    case = _conversation.get()
    if case is None or not isinstance(case.tools, list) or not case.tools or not calls_in(reply):
        return None
    own = case.tools_at(call.index)
    offered = tools_in(case.tools) if own is None else own
    is_closed = own is not None and case.reach.are_all_listed and names_every_tool(case.tools)
    called = {str(each.name) for each in calls_in(reply)}
    schemas = {
        name: field(offered.get(name), "parameters") or True
        for name in sorted(called)
        if name in offered or not is_closed
    }
    reason = reason_in(_check_for(json.dumps(schemas, default=str))(reply))
    # The tool of that name may have had another schema at the time.
    return as_note(reason) if reason and own is None else reason


@lru_cache(maxsize=256)
def _check_for(schemas: str) -> StockCheck:
    return arguments_check(json.loads(schemas))


def _says_something(reply: Any, call: Call, _trace: Trace) -> str | None:
    if not isinstance(reply, dict) or (reason := reason_in(reply_not_empty(reply))) is None:
        return None
    if (case := _conversation.get()) is None:
        return reason
    at = [at for at, message in enumerate(case) if message["role"] == "assistant"][call.index]
    if reply != case[at]:
        return reason
    # A reply before a result has lost its call. One in a request's history, the harness wrote.
    has_lost_call = any(message["role"] == "tool" for message in case[at + 1 : at + 2])
    return None if has_lost_call or call.index < case.reach.first_turn else reason


CALLS_FIT = {"model": {"contract": Check("contract", "arguments_fit", _calls_fit)}}
NOT_EMPTY = {"model": {"contract": Check("contract", "reply_not_empty", _says_something)}}


RECORDING_NOTE = (
    "Model replies and tool results come from the log. A recording cannot show how the model "
    "would have reacted to a fault."
)

_UNPARSED_CALL = {"id": "1", "type": "function", "function": {"name": "tool", "arguments": "{"}}
_ORPHAN_RESULT = [{"role": "tool", "tool_call_id": "1", "content": ""}]

Rewriter = Callable[[list[RawMessage]], Any]


class LogBench(Bench):
    """A bench of logged conversations. `tally` says what was read, where files were."""

    tally: Tally | None = None

    def with_checks(self, checks: Any) -> Bench:
        """The same bench with more checks."""
        bench = super().with_checks(checks)
        if not _holds_no_code(checks):
            bench._harness = replace(bench._harness, freeze=Snapshot)
        return bench


def log_bench(
    path: Paths,
    *,
    prompt: Rewriter | None = None,
    context: Rewriter | None = None,
    guardrail: Callable[[RawMessage], Any] | None = None,
    verify: Callable[[list[RawMessage]], Any] | None = None,
    checks: Any = None,
    skip_bad: bool = False,
) -> Bench:
    """A bench that re-enacts the conversations in a log. It needs no API key and no tool code.

    Before each recorded assistant message, `prompt` and then `context` take the OpenAI chat
    messages so far and return messages. `guardrail` takes a tool call and `verify` the finished
    conversation; both answer as a predicate does. The answer is what the model was sent and which
    calls were dispatched.

    `path` is a file, a folder, or a list of these. `skip_bad` goes past broken lines. The bench's
    notes say what was left out.
    """
    stages = {"prompt": prompt, "context": context, "guardrail": guardrail, "verify": verify}
    return bench_of(Log(path, skip_bad=skip_bad), checks, **stages)


def bench_of(log: Log, checks: Any = None, **stages: Body | None) -> LogBench:
    """As `log_bench`. A run with a part of unknown shape cannot be re-enacted."""
    readable = [each for each in log.conversations() if not each.unknown]
    conversations = [each for each in readable if not _is_failed_request(each)]
    notes = log.tally.omissions()
    if failed := len(readable) - len(conversations):
        notes.append(f"Left out {counted(failed, 'run')} whose last request failed.")
    if not conversations:
        raise NothingToScore(f"{log.name}: no run can be used. {' '.join(notes)}")
    bench = conversation_bench(conversations, checks, **stages)
    bench.tally, bench.notes = log.tally, (*bench.notes, *notes)
    return bench


def _is_failed_request(run: Logged) -> bool:
    return isinstance(run, LoggedChat) and any(not crash.recovered for crash in run.crashes)


def conversation_bench(
    conversations: Iterable[Logged], checks: Any = None, **stages: Body | None
) -> LogBench:
    """As `log_bench`, for a log that has been read."""
    cases = [LoggedCase(each.messages, each.metadata) for each in conversations]
    usual = next(iter(cases), None) if all(c.tools == cases[0].tools for c in cases) else None
    harness = conversation_harness(checks, stages, any(case.tools for case in cases), usual)
    bench = LogBench(harness.entry, cases=cases, checks=harness.checks, notes=[RECORDING_NOTE])
    if _holds_no_code(checks):
        bench._harness = replace(bench._harness, freeze=shared)
    return bench


def _holds_no_code(checks: Any) -> bool:
    """A user's check is given the messages themselves, and may change them. A stage gets copies."""
    return checks is None or isinstance(checks, str | os.PathLike)


def conversation_harness(
    checks: Any,
    stages: dict[str, Body | None],
    has_tools: bool = True,
    usual: LoggedCase | None = None,
) -> Harness:
    """Re-enacts any conversation. One that is a plain list is given the tools of `usual`."""
    stock = [ENDS_PAIRED, CLAIMS_BORNE_OUT, NOT_EMPTY, CALLS_FIT if has_tools else None]
    return Harness(
        knowing_its_tools(agent_loop(**stages), usual),
        CheckSet.of([*stock, checks, behaviour_checks(recorded=True)]),
    )


def agent_loop(
    prompt: Body | None = None,
    context: Body | None = None,
    guardrail: Body | None = None,
    verify: Body | None = None,
) -> AgentLoop:
    @cache
    def tool_named(name: str) -> Body:
        # No reference: the log would be the bench's knowledge, not the harness's.
        return played("tool", tool_step(name), is_content)

    return AgentLoop(
        prompt=rewriter("prompt", prompt, _once_each(WHOLE_PROMPT)),
        context=rewriter("context", context, _once_each(WHOLE_CONTEXT)),
        model=played("model", "model", _once_each(RECORDED_REPLY)),
        guardrail=checker("guardrail", guardrail, _allow_parsed_calls, _UNPARSED_CALL),
        tool_named=tool_named,
        verify=checker("verify", verify, last_turn_paired, _ORPHAN_RESULT),
    )


def _once_each(checks: Iterable[Check]) -> list[Check]:
    """The contracts among these stock checks read only the output."""
    return [once_for_a_case(each) if each.channel == "contract" else each for each in checks]


def _allow_parsed_calls(call: RawMessage) -> bool | str:
    return arguments_parse(call)
