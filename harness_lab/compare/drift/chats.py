"""The traits of the conversation that a model is sent, and of its reply.

Of the turns, only their arrangement is described. What they say is the users', the tools' and the
model's, and is described where it arose.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    Message,
    ToolCall,
)
from harness_lab.checks.messages import pairing_fault
from harness_lab.compare.drift.texts import text_traits
from harness_lab.compare.drift.vocabulary import Trait
from harness_lab.compare.turns import Turn, in_another_order

# What is so, and the turns that show it.
Evidence = dict[Trait, Any]

_NAMES = {"user": "a user turn", "assistant": "a reply", "tool": "a tool result"}


def arrangement(chat: list[Message], turns: list[Turn]) -> Evidence:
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
        if other.role in INSTRUCTION_ROLES and one.role not in INSTRUCTION_ROLES:
            found["chat", "instructions stand among the turns"] = [one, other]
        elif other.role in INSTRUCTION_ROLES:
            continue  # The instructions are described as the prompt's.
        elif one == other and one.role != "tool":
            found["chat", f"{_name(one)} is sent twice in a row"] = [one, other]
        elif one.role == other.role != "tool" or (one.role, other.role) == ("tool", "user"):
            found["chat form", f"{_name(other)} follows {_name(one)}"] = [one, other]
    asked = [turn for turn in spoken if turn.role == "user"]
    if asked and asked[0] in asked[1:]:
        found["chat", "the user's first turn is sent twice"] = asked
    if not asked:
        found["chat", "the request has no user turn"] = spoken
    for turn, times in Counter(spoken).items():
        # Ids alone come again with some providers, and words alone when a model repeats itself.
        if times > 1 and turn.role == "tool" and len(turn.ids[0]) > len("call_99"):
            found["chat form", "a tool result is sent twice"] = [turn] * times
    for turn in asked:
        for kind, detail in text_traits(turn.text):
            if kind in ("mark", "empty", "twice"):
                fault = {"mark": f"holds {detail}", "empty": "is empty", "twice": "repeats itself"}
                found["chat form", f"a user turn {fault[kind]}"] = turn.text
    return found


def departures(earlier: list[Turn], turns: list[Turn]) -> Evidence:
    """How a request departs from the turns that it should carry on."""
    found: Evidence = {}
    if turns[: len(earlier)] == earlier:
        return found
    had, has = Counter(earlier), Counter(turns)
    for turn in had:
        if turn.role not in INSTRUCTION_ROLES and not has[turn]:
            found.setdefault(("chat", f"{_name(turn)} is dropped or rewritten"), turn)
    for role in ("user", "assistant"):
        own = [turn for turn in earlier if turn.role == role]
        if own and not has[own[-1]]:
            found["chat", f"the latest {_name(own[-1])[2:]} is lost"] = own[-1]
        if own and not has[own[0]]:
            found["chat", f"the first {_name(own[0])[2:]} is lost"] = own[0]
    if instructed(earlier) and not instructed(turns):
        found["chat", "the instructions are dropped"] = turns[:3]
    if in_another_order(earlier, turns):
        found["chat", "the turns change their order"] = turns
    return found


def instructed(turns: list[Turn]) -> bool:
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


def _name(turn: Turn) -> str:
    return _NAMES.get(turn.role, "a system message")
