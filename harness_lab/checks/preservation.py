"""Stock checks on what must survive a prompt builder, a trimmer or a summarizer."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    instructions_in,
    is_user_turn,
    message_text,
    messages_in,
    role_of,
)
from harness_lab.checks.messages import NO_HISTORY, history_in, made_anew, not_messages
from harness_lab.checks.rules.marks import ERROR_LINE, MASK
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    needs_arguments,
    on_output,
    on_output_and_inputs,
)
from harness_lab.checks.wording import mentions, resembles, scalars_in, survives
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import brief


@on_output_and_inputs
def instructions_kept(output: Any, inputs: CallInputs) -> str | None:
    """The instructions that led the messages on the way in are still there."""
    wanted = list(dict.fromkeys(t for value in inputs.values for t in instructions_in(value)))
    if not wanted:
        return None if history_in(inputs) is not None else NO_HISTORY
    remaining = instructions_in(output)
    # A later system message may be replaced, as a rolling summary is.
    for text in wanted[:1] if len(remaining) >= len(wanted) else wanted:
        if text not in remaining and (reason := _instructions_missing(text, output)):
            return reason
    return None


@needs_arguments
def instructions_present(text: str, /) -> StockCheck:
    """Every request holds `text`, whether or not it was among the step's arguments."""
    if not isinstance(text, str) or not text.strip():
        raise UsageError(f"instructions_present takes the instructions' text, not {brief(text)}")

    def instructions_present(output: Any) -> str | None:
        return _instructions_missing(text, output, exactly=True)

    return on_output(instructions_present)


def _instructions_missing(wanted: str, output: Any, *, exactly: bool = False) -> str | None:
    if isinstance(output, str):
        texts = [output]
    elif (messages := messages_in(output)) is not None:
        # Some models take their instructions in the first user message.
        told = (m for at, m in enumerate(messages) if at == 0 or role_of(m) in INSTRUCTION_ROLES)
        texts = [*instructions_in(output), *map(message_text, told)]
    else:
        return not_messages(output)
    if any(wanted.strip() in t or (not exactly and survives(wanted, t)) for t in texts):
        return None
    return Objection(f"the instructions are gone or cut: {brief(wanted)}", expected=brief(wanted))


@on_output_and_inputs
def latest_turn_kept(output: Any, inputs: CallInputs) -> str | None:
    """The user's latest turn is still there. Once the model has acted on it, a summary will do."""
    history, messages = history_in(inputs), messages_in(output)
    if history is None:
        return NO_HISTORY
    latest = next((at for at in reversed(range(len(history))) if is_user_turn(history[at])), None)
    if latest is None:
        return None
    wanted = message_text(history[latest]).strip()
    if isinstance(output, str):
        is_there = mentions(output, wanted)
    elif messages is None:
        return not_messages(output)
    elif messages and _stops_short(messages[-1], history, latest):
        is_there = False
    else:
        acted_on = latest < len(history) - 1
        is_there = _has_turn(messages, wanted, history) or (
            acted_on and _adds_text(messages, history)
        )
    if is_there:
        return None
    reason = f"the user's latest turn is gone: {brief(wanted)}"
    return Objection.at((latest,), reason, expected=brief(wanted))


def _stops_short(last: Any, history: Sequence[Any], latest: int) -> bool:
    """It ends on the reply before the latest turn, so any "yes" in it is an older one."""
    if not 0 < latest == len(history) - 1 or role_of(last) != "assistant":
        return False
    return same(last, history[latest - 1])


def _has_turn(messages: Sequence[Any], wanted: str, history: Sequence[Any]) -> bool:
    turns = []
    for message in filter(is_user_turn, reversed(messages)):
        turns.append(message_text(message))
        if turns[-1].strip() == wanted:
            return True
    # It may have been extended, clipped or redacted, but an older turn is no stand-in.
    known = set(map(message_text, history))
    in_place = len(messages) == len(history)
    return any(
        in_place or mentions(text, wanted) or resembles(text, wanted) or _is_masked(text, wanted)
        for text in turns
        if text and text not in known
    )


def _is_masked(text: str, original: str) -> bool:
    has_mask = MASK.search(text) or "***" in text
    return bool(has_mask) and len(text.split()) <= len(original.split())


def _adds_text(messages: Sequence[Any], history: Sequence[Any]) -> bool:
    known = {"", *map(message_text, history)}
    return any(message_text(m) not in known for m in messages if role_of(m) != "tool")


@on_output_and_inputs
def no_error_as_summary(output: Any, inputs: CallInputs) -> str | None:
    """No text that the step added reads as an error message."""
    history, messages = history_in(inputs), messages_in(output)
    if history is None:
        return NO_HISTORY
    if isinstance(output, str):
        texts = [output]
    elif messages is None:
        return not_messages(output)
    else:
        texts = [message_text(m) for _, m in made_anew(messages, history) if role_of(m) != "tool"]
    known = set(map(message_text, history)) if texts else set()
    for text in texts:
        for match in () if text in known else _error_lines_in(text):
            # A summary may quote an error from the conversation, clipped or redacted.
            error = match["error"]
            quotable = (line for old in scalars_in(history) for line in old.splitlines())
            if not any(error[:24] in line or _same_error(error, line) for line in quotable):
                return f"an error message stands in for a summary: {brief(error, 120)}"
    return None


@lru_cache(maxsize=64)
def _error_lines_in(text: str) -> tuple[re.Match[str], ...]:
    """A step adds the same instructions or summary on turn after turn."""
    return tuple(ERROR_LINE.finditer(text))


def _same_error(error: str, line: str) -> bool:
    return ERROR_LINE.match(line) is not None and resembles(error, line)


@needs_arguments
def facts_kept(*facts: str | re.Pattern[str]) -> StockCheck:
    """Each pinned text, and each match of a pinned pattern, that went in also comes out."""
    if not facts or not all(fact and isinstance(fact, str | re.Pattern) for fact in facts):
        raise UsageError(f"facts_kept takes texts or compiled patterns, not {brief(facts)}")
    patterns = [re.compile(re.escape(f)) if isinstance(f, str) else f for f in facts]

    def facts_kept(output: Any, inputs: CallInputs) -> str | None:
        before, after = ("\n".join(scalars_in(value)) for value in (inputs.values, output))
        pinned = (match[0] for pattern in patterns for match in pattern.finditer(before))
        lost = next((fact for fact in pinned if fact not in after), None)
        return None if lost is None else f"a pinned fact is gone: {brief(lost)}"

    return on_output_and_inputs(facts_kept)
