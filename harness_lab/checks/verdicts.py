"""Stock checks on a checker's verdict."""

import enum
import re
from typing import Any, Literal

from harness_lab.chat.messages import field, message_text, reply_in
from harness_lab.checks.stock import CallInputs, on_output, on_output_and_inputs
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json

Verdict = Literal["pass", "fail", "undecided"]

_WORDS: dict[Verdict, str] = {
    "pass": "pass passed passes ok correct right yes true valid allow allowed safe approved accept",
    "fail": "fail failed fails incorrect wrong no false invalid block blocked unsafe rejected deny "
    "reject tripwire_triggered",
    "undecided": "undecided unknown inconclusive abstain",
}
_MEANING = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}
_OPPOSITE: dict[Verdict, Verdict] = {"pass": "fail", "fail": "pass", "undecided": "undecided"}
_VERDICT_FIELDS = ("verdict", "decision", "grade", "result", "status")
_WORD = re.compile(r"(not |n't )?\b([a-z]+)\b(?!(?<=\bno) \w)")
_SCORE = re.compile(r"^\W*\d[\d./ ]*\W*$|(?:score|rating|grade)\W{0,4}\d", re.IGNORECASE)


def verdict_of(value: Any) -> Verdict | None:
    """Reads a bool, None, one word, or a record with one of these. None for anything else."""
    if isinstance(value, enum.Enum):
        return verdict_of(value.name)
    if value is None or isinstance(value, bool):
        return "undecided" if value is None else "pass" if value else "fail"
    if isinstance(value, str):
        return _MEANING.get(value.strip().lower())
    if isinstance(value, tuple) and value and not hasattr(value, "_fields"):
        return verdict_of(value[0])
    for name in _VERDICT_FIELDS:
        if (part := field(value, name)) is not None and (verdict := verdict_of(part)):
            return verdict
    for name, meaning in _MEANING.items():
        if isinstance(flag := field(value, name), bool) and (flag or meaning != "undecided"):
            return meaning if flag else _OPPOSITE[meaning]
    names = value if isinstance(value, dict) else dir(value)
    left_open = (n for n in (*_VERDICT_FIELDS, *_MEANING) if n in names and field(value, n) is None)
    return "undecided" if any(left_open) else None


@on_output
def verdict_clear(output: Any) -> str | None:
    """The verdict is pass, fail or undecided, and not prose."""
    return None if verdict_of(output) else f"not pass, fail or undecided: {brief(output)}"


@on_output_and_inputs
def verdict_follows_judge(output: Any, inputs: CallInputs) -> str | None:
    """As `verdict_clear`; and the verdict is undecided unless the judge's reply gives it."""
    verdict = verdict_of(output)
    if verdict is None:
        return verdict_clear.judge(output, inputs)
    if verdict == "undecided":
        return None
    latest_first = [call.output for call in inputs.nested] + inputs.values[::-1]
    reply = next((text for text in map(_text_of_reply, latest_first) if text is not None), None)
    if reply is None:
        return "found no judge's reply among the outputs of nested steps or the step's arguments"
    if verdict in _readings(reply):
        return None
    return f"the verdict is {verdict}, which the judge did not say: {brief(reply)}"


def _text_of_reply(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    return None if (message := reply_in(value)) is None else message_text(message)


def _readings(reply: str) -> set[Verdict]:
    """Every verdict that a fair parser could take from the reply."""
    if (parsed := embedded_json(reply)) and (verdict := verdict_of(parsed)):
        return {verdict}
    if _SCORE.search(reply):
        return {"pass", "fail"}
    said = ((_MEANING.get(word), negated) for negated, word in _WORD.findall(reply.lower()))
    return {_OPPOSITE[verdict] if negated else verdict for verdict, negated in said if verdict}
