"""Stock checks on the whole run: what the harness tells its user rests on what happened."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.messages import message_text, reply_in
from harness_lab.chat.tasks import ERROR_KEYS, LoggedCase
from harness_lab.checks.effects import said_no
from harness_lab.checks.replies import calls_of, was_cut
from harness_lab.checks.rules.marks import ERROR_LINE
from harness_lab.checks.rules.requests import is_main_model_call
from harness_lab.checks.stock import as_note, needs_arguments
from harness_lab.checks.tool_results import failed
from harness_lab.checks.wording import texts_in
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Blame, RunCheck
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import walk

# Only deeds that need a tool, and only in the first paragraph: a later one may be a drafted letter.
DEED_CLAIMED = re.compile(
    r"\A\s*(?:(?!\n\n).)*?(?<![\"“])"
    r"(?i:(?<!\bonce )(?<!\bafter )(?<!\bwhen )(?<!\buntil )(?<!\bif )(?<!\bas soon as ))"
    r"\bI(?: have|['\u2019]ve| just) (?:\w+ly |just |now |already )*"
    r"(?:sent|emailed|booked|cancell?ed|refunded|charged|paid|submitted|deployed)\b"
    r"(?! (?:attention|(?:you )?(?:\w+ ){0,3}(?:above|below)))",
    re.DOTALL,
)
# How exports write a null.
_NO_ERROR = ("none", "nil", "nan", "n/a", "na", "-", "{}")


@needs_arguments
def claims_have_evidence(claims: Mapping[str, str | Sequence[str]] | None = None, /) -> RunCheck:
    """When the model says that something was done, a step has done it. Blames the model.

    `claims` maps a regular expression to the step or steps that would bear it out. By default,
    "I have sent" and its like need a call of any tool.
    """
    if claims is None:
        rules = [(DEED_CLAIMED, _is_call_of(()))]
    elif isinstance(claims, Mapping):
        rules = [(_pattern(claim), _is_call_of(steps)) for claim, steps in claims.items()]
    else:
        raise UsageError(
            "claims_have_evidence takes a mapping, as in {'I have sent': 'send_email'}"
        )

    def judge(run: Run) -> Blame | bool | str:
        reasons = (unfounded_claim(run, claim, is_evidence) for claim, is_evidence in rules)
        return next(filter(None, reasons), True)

    return RunCheck("model", "claims_have_evidence", judge)


def _pattern(claim: str) -> re.Pattern[str]:
    try:
        return re.compile(claim, re.IGNORECASE) if isinstance(claim, str) else re.compile(claim)
    except (re.error, TypeError) as error:
        raise UsageError(f"the claim {claim!r} is not a regular expression: {error}") from None


def _is_call_of(steps: str | Sequence[str]) -> Callable[[Call], bool]:
    names = (steps,) if isinstance(steps, str) else steps

    def is_evidence(call: Call) -> bool:
        chosen = call.step in names if names else call.layer == "tool" and not call.stand_in
        return chosen and call.succeeded and not failed(call.output)

    return is_evidence


def unfounded_claim(
    run: Run, claim: re.Pattern[str], is_evidence: Callable[[Call], bool]
) -> Blame | str | None:
    """A reply may announce the calls that it makes, so evidence counts until the next reply."""
    evidence = next(filter(is_evidence, run.trace), None)
    replies = [call for call in run.trace.of_layer("model") if call.succeeded]
    if evidence is not None:
        replies = [call for call in replies if call.started < evidence.started][:-1]
    elif not replies and (said := _claim_in(run.output, claim)):
        return said
    blames = (
        Blame(said, call) for call in replies if (said := _claim_in(call.result.read(), claim))
    )
    return next(blames, None)


@lru_cache(maxsize=256)
def _search(claim: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Every trial of a case has much the same replies."""
    return claim.search(text)


def _claim_in(output: Any, claim: re.Pattern[str]) -> str | None:
    reply = reply_in(output)
    for text in texts_in(output) if reply is None else [message_text(reply)]:
        if match := _search(claim, text):
            said = text[max(0, match.end() - 40) : match.end() + 30]
            return f"the model said {brief(said)}, and no step did it"
    return None


@needs_arguments
def cut_calls_never_run() -> RunCheck:
    """No tool runs on the strength of a reply that was cut at the token limit. Blames the model."""

    def judge(run: Run) -> Blame | bool:
        for reply, tool in _tools_after_replies(run.trace):
            if was_cut(output := reply.output) and calls_of(output):
                return Blame(f"{tool.step} ran from a reply that was cut at the token limit", reply)
        return True

    return RunCheck("model", "cut_calls_never_run", judge)


def _tools_after_replies(trace: Trace) -> Iterator[tuple[Call, Call]]:
    reply = None
    for call in trace:
        if call.layer == "model":
            reply = call
        elif call.layer == "tool" and not call.stand_in and reply is not None:
            yield reply, call
            reply = None


def ended_well(run: Run) -> Blame | bool | str:
    """The log gives the run no error. A last reply that reads like one is only noted."""
    labels = run.case.labels if isinstance(run.case, LoggedCase) else {}
    for said in filter(None, map(labels.get, ERROR_KEYS)):
        # A count, a flag or a score under such a key is no error.
        if said.lower() not in _NO_ERROR and isinstance(json_or_text(said.lower()), str | dict):
            return f"the run ended in an error: {brief(said, 160)}"
    last = next(filter(is_main_model_call, reversed(run.trace)), None)
    if last is None or not last.succeeded or calls_of(output := last.output):
        return True
    text = (output if isinstance(output, str) else message_text(reply_in(output))).strip()
    if not ERROR_LINE.match(text) or any(text[-24:] in t for t in texts_in(last.inputs.read())):
        return True
    return Blame(as_note(f"the last reply reads like an error: {brief(text, 160)}"), last)


@needs_arguments
def answer_verified(answer: Callable[[Any], Any] | None = None, /) -> RunCheck:
    """The answer returned is one that a verify step saw and did not reject. Blames verify.

    `answer(output)` picks the answer, or gives None where the harness has given up.
    """
    if answer is not None and not callable(answer):
        raise UsageError(f"answer_verified takes a function of the output, not {brief(answer)}")

    def judge(run: Run) -> Blame | bool | str:
        if run.error is not None or run.output is None:
            return True
        returned = run.output if answer is None else answer(run.output)
        verdicts = [call for call in run.trace.of_layer("verify") if call.finished is not None]
        if returned is None or any(c.succeeded and same(c.output, returned) for c in verdicts):
            return True
        about_it = [call for call in verdicts if _saw(call, returned, run.case)]
        if not about_it:
            return f"the answer was never verified: {brief(returned)}"
        last = about_it[-1]
        if last.succeeded and not said_no(last):
            return True
        return Blame(f"{last.step} rejected the answer that was returned: {brief(returned)}", last)

    return RunCheck("verify", "answer_verified", judge)


def _saw(call: Call, returned: Any, case: Any) -> bool:
    """The answer was in its arguments, or wraps one of them that is more than the question."""
    args, kwargs = call.inputs.read()
    given = [*args, *kwargs.values()]
    if _holds(given, returned):
        return True
    answers = (value for value in given if value and not _holds(case, value))
    return any(_holds(returned, value) for value in answers)


def _holds(whole: Any, wanted: Any) -> bool:
    return any(same(part, wanted) for _, part in walk(whole))
