"""The traits of the conversation that a model is sent, and of its reply.

Of the turns, only their arrangement is described. What they say is the users', the tools' and the
model's, and is described where it arose.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from harness_lab.analysis.compare.drift.texts import text_traits
from harness_lab.analysis.compare.drift.vocabulary import Trait
from harness_lab.chat import audit
from harness_lab.chat.audit import Flaw, repeats, successions
from harness_lab.chat.message import Message
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    RawMessage,
    ToolCall,
)
from harness_lab.checks.messages import pairing_fault

# What is so, and the turns that show it.
Evidence = dict[Trait, Any]

_NAMES = {"user": "a user turn", "assistant": "a reply", "tool": "a tool result"}


def arrangement(chat: list[RawMessage], turns: list[Message]) -> Evidence:
    """What one request shows by itself."""
    found: Evidence = {}
    spoken = [turn for turn in turns if turn.role not in INSTRUCTION_ROLES]
    if reason := pairing_fault(chat):
        found["chat", "tool calls and results do not pair up"] = str(reason)
    if spoken:
        found["chat form", f"the history opens with {_name(spoken[0])}"] = spoken[:3]
    # Whether a user or a tool has the last word is the model's choice.
    if spoken and turns[-1].role not in ("user", "tool"):
        found["chat form", f"the request ends with {_name(turns[-1])}"] = turns[-3:]
    for one, other in pairwise(turns):
        if other.role == "system" and one.role != "system":
            found["chat", "instructions stand among the turns"] = [one, other]
    for mark in successions(turns):
        one, other = mark.other or mark.message, mark.message
        is_odd = one.role == other.role != "tool" or (one.role, other.role) == ("tool", "user")
        if is_odd and one != other and turns[(mark.at or 0) - 1] is one:
            found["chat form", f"{_name(other)} follows {_name(one)}"] = [one, other]
    asked = [turn for turn in spoken if turn.role == "user"]
    if not asked:
        found["chat", "the request has no user turn"] = spoken
    for mark in repeats(turns):
        turn = mark.message
        if mark.is_in_a_row and turn.role not in ("tool", "system"):
            found["chat", f"{_name(turn)} is sent twice in a row"] = [turn, turn]
        if turn in asked[:1]:
            found["chat", "the user's first turn is sent twice"] = asked
        # Ids alone come again with some providers, and words alone when a model repeats itself.
        if turn.results and len(turn.ids[0]) > len("call_99"):
            found["chat form", "a tool result is sent twice"] = [turn, turn]
    for turn in asked:
        for kind, detail in text_traits(turn.text):
            if kind in ("mark", "empty", "twice"):
                fault = {"mark": f"holds {detail}", "empty": "is empty", "twice": "repeats itself"}
                found["chat form", f"a user turn {fault[kind]}"] = turn.text
    return found


def departures(earlier: list[Message], turns: list[Message]) -> Evidence:
    """How a request departs from the turns that it should carry on."""
    found: Evidence = {}
    if turns[: len(earlier)] == earlier:
        return found
    marks = list(audit.departures(earlier, turns))
    lost = [m.other or m.message for m in marks if m.flaw in (Flaw.DROPPED, Flaw.REWRITTEN)]
    for turn in lost:
        if turn.role != "system":
            found.setdefault(("chat", f"{_name(turn)} is dropped or rewritten"), turn)
    for role in ("user", "assistant"):
        own = [turn for turn in earlier if turn.role == role]
        if own and own[-1] in lost:
            found["chat", f"the latest {_name(own[-1])[2:]} is lost"] = own[-1]
        if own and own[0] in lost:
            found["chat", f"the first {_name(own[0])[2:]} is lost"] = own[0]
    if instructed(earlier) and not instructed(turns):
        found["chat", "the instructions are dropped"] = turns[:3]
    if any(mark.flaw is Flaw.SHUFFLED for mark in marks):
        found["chat", "the turns change their order"] = turns
    return found


def instructed(turns: list[Message]) -> bool:
    """Whether there are any instructions."""
    return any(turn.role in INSTRUCTION_ROLES and turn.text for turn in turns)


def reply_traits(text: str, calls: list[ToolCall], earlier: list[ToolCall]) -> Iterator[Trait]:
    """`earlier` has the calls that the model made before in this run."""
    if not calls and not text.strip():
        yield "chat", "the reply is empty"
    if calls:
        yield "habit", "the reply has text beside its calls" if text else "the reply has only calls"
    if len(calls) > 1:
        yield "habit", "the reply makes several calls"
    if len({(str(call.name), str(call.arguments)) for call in calls}) < len(calls):
        yield "chat", "the reply makes the same call twice"
    for call in calls:
        yield "asks", str(call.name)
        if call.parsed() is None:
            yield "chat", "the arguments of a call do not parse"
        if any((call.name, call.arguments) == (c.name, c.arguments) for c in earlier):
            yield "chat form", "the model repeats an earlier call"


def _name(turn: Message) -> str:
    return _NAMES.get(turn.role, "a system message")
