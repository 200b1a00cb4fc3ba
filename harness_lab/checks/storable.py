"""The stock checks that `learn` tries, and what healthy runs must show for each to be kept."""

from collections import Counter
from collections.abc import Callable, Sequence

from harness_lab.chat.messages import is_message_list, reply_in
from harness_lab.checks.decoding import text_decoded
from harness_lab.checks.doubled_turns import turns_stored_once
from harness_lab.checks.effects import blocked_run_has_no_effects, said_no
from harness_lab.checks.loops import loops_in, no_loop
from harness_lab.checks.messages import calls_paired, well_formed
from harness_lab.checks.past_calls import past_calls_kept
from harness_lab.checks.preservation import instructions_kept, latest_turn_kept, no_error_as_summary
from harness_lab.checks.replies import arguments_parse, reply_not_cut, reply_ok
from harness_lab.checks.residue import no_masks_left, no_template_residue
from harness_lab.checks.rules.requests import messages_sent
from harness_lab.checks.rules.stock_checks import (
    STEP_CHECKS,
    WHOLE_RUN_CHECKS,
    StepCheck,
    WholeRunCheck,
)
from harness_lab.checks.stock import CallInputs, StockCheck
from harness_lab.checks.tool_results import failed, items_kept, status_kept
from harness_lab.checks.verdicts import verdict_clear, verdict_follows_judge
from harness_lab.checks.wording import texts_in
from harness_lab.core.records.check import RunCheck
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace, calls_around

# Of the runs that call a tool, the share that must be stuck on it for that to be its normal use.
_USUALLY_POLLED = 0.25
_FEWEST_BLOCKS = 3


def _gives_text(call: Call, trace: Trace) -> bool:
    return not _passes_on(call) and bool(texts_in(call.output))


def _passes_on(call: Call) -> bool:
    return any(call.output == given for given in call.args[-1:] if isinstance(given, list))


def _rewrites_a_chat(call: Call, trace: Trace) -> bool:
    return not _passes_on(call) and is_message_list(call.output)


def _gives_a_reply(call: Call, trace: Trace) -> bool:
    return reply_in(call.output) is not None


def _wraps_a_result(call: Call, trace: Trace) -> bool:
    return any(inner.layer == "tool" for inner in CallInputs(call, trace).nested)


def _is_given_a_status(call: Call, trace: Trace) -> bool:
    inputs = CallInputs(call, trace)
    return any(failed(value) for value in inputs.received)


def _is_given_masks(call: Call, trace: Trace) -> bool:
    return no_masks_left(call.inputs.restore()) is not True


def _asks_a_judge(call: Call, trace: Trace) -> bool:
    earlier = [other for other in calls_around(call, trace) if other.started < call.started]
    latest = CallInputs(call, trace).nested or earlier[-1:]
    is_read = bool(latest) and (latest[0].parent is call or latest[0].output in call.args)
    return is_read and latest[0].layer == "model"


def _polled_tools(traces: Sequence[Trace]) -> list[str]:
    loops = [list(loops_in(trace)) for trace in traces]
    polled = {tool for found in loops for loop in found if loop.ended for tool in loop.tools}
    stuck = Counter(tool for found in loops for tool in {t for loop in found for t in loop.tools})
    for tool, runs in stuck.items():
        if runs > 1 and runs >= _USUALLY_POLLED * sum(bool(t.of_step(tool)) for t in traces):
            polled.add(tool)
    return sorted(polled)


def _looping_tools(traces: Sequence[Trace]) -> list[str]:
    stuck = (loop for trace in traces for loop in loops_in(trace) if not loop.ended)
    return sorted({tool for loop in stuck for tool in loop.tools})


def _where_it_holds(
    check: RunCheck, is_tried_by: Callable[[Trace], bool], fewest: int = 1
) -> Callable[[Sequence[Trace]], list[str] | None]:
    def allowed_by(traces: Sequence[Trace]) -> list[str] | None:
        tried = list(filter(is_tried_by, traces))
        holds = all(check.judge(Run(None, "", trace)) is True for trace in tried)
        return [] if holds and len(tried) >= fewest else None

    return allowed_by


def _sends_a_chat(trace: Trace) -> bool:
    return any(map(messages_sent, trace.of_layer("model")[-1:]))


def _has_a_block(trace: Trace) -> bool:
    return bool(any(map(said_no, trace.of_layer("guardrail"))))


_OF_A_CHAT = ("prompt", "context")
_CHECKERS = ("guardrail", "verify")
_TRIED: list[tuple[list[StockCheck], tuple[str, ...], Callable[[Call, Trace], bool]]] = [
    ([text_decoded], (*_OF_A_CHAT, "model", "tool", *_CHECKERS), _gives_text),
    ([well_formed, calls_paired, past_calls_kept], _OF_A_CHAT, _rewrites_a_chat),
    ([instructions_kept, latest_turn_kept, no_error_as_summary], _OF_A_CHAT, _rewrites_a_chat),
    ([no_template_residue], ("prompt",), _gives_text),
    ([reply_ok, reply_not_cut, arguments_parse], ("model",), _gives_a_reply),
    ([status_kept], ("tool",), _is_given_a_status),
    ([items_kept], ("tool",), _wraps_a_result),
    ([no_masks_left], ("guardrail",), _is_given_masks),
    ([verdict_clear, verdict_follows_judge], _CHECKERS, _asks_a_judge),
]


def enter_stock_checks() -> None:
    """Makes the names known to the `stock` kind of rule."""
    for checks, layers, is_tried_by in _TRIED:
        STEP_CHECKS.update({check.rule: StepCheck(check, layers, is_tried_by) for check in checks})
    WHOLE_RUN_CHECKS.update(
        turns_stored_once=WholeRunCheck(
            lambda *allowed: turns_stored_once(),
            "model",
            _where_it_holds(turns_stored_once(), _sends_a_chat),
        ),
        no_loop=WholeRunCheck(no_loop, "model", _polled_tools, _looping_tools),
        blocked_run_has_no_effects=WholeRunCheck(
            lambda *allowed: blocked_run_has_no_effects(),
            "guardrail",
            _where_it_holds(blocked_run_has_no_effects(), _has_a_block, _FEWEST_BLOCKS),
        ),
    )
