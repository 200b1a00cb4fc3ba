"""Tells the agents of one run apart, and what each is there for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness_lab.chat.conversations import Purpose, agent_for
from harness_lab.chat.messages import message_text
from harness_lab.chat.recording.events import Event, Function
from harness_lab.chat.recording.threads import Placed, Thread

_WORDS_OF_A_NAME = 6
_SHORTEST_QUOTE = 12
_ASKS_FOR_DATA = ("response_format", "text", "output_config", "output_format")


class Agent(NamedTuple):
    """`prefix` is in the names of its steps. `role` is None for one that talks to the user."""

    prefix: str
    role: str | None


def name_of(placed: Placed) -> str:
    """The framework's name for the agent, or else how its instructions begin."""
    if placed.event.agent:
        return placed.event.agent
    words = placed.exchange.parts["instructions"].split()
    cut = " ".join(words[:_WORDS_OF_A_NAME]) + ("..." if len(words) > _WORDS_OF_A_NAME else "")
    return f'"{cut}"' if cut else ""


def agents_in(
    placed: Sequence[Placed], events: Mapping[str, Event]
) -> tuple[dict[Thread, Agent], Placed]:
    """Also gives the first call of the main conversation."""
    firsts = list({each.thread: each for each in reversed(placed)}.values())
    firsts.sort(key=lambda each: each.event.began)
    main = min(firsts, key=lambda each: _how_far_aside(each, events))
    purposes: list[Purpose] = []
    agents = {}
    for each in _in_a_fixed_order(firsts, events):
        purpose = each.exchange.conversation.purpose
        is_main = purpose.is_like(main.exchange.conversation.purpose)
        role = _step_around(each, events) or (None if is_main else _role_of(each, placed))
        agents[each.thread] = Agent(agent_for(purpose, purposes), role)
    return agents, main


def _how_far_aside(first: Placed, events: Mapping[str, Event]) -> tuple[object, ...]:
    parts, thread = first.exchange.parts, first.thread
    return (
        _step_around(first, events) is not None,
        not parts["tools"],
        thread.quotes_reply,
        any(key in parts["settings"] for key in _ASKS_FOR_DATA),
        -thread.calls,
        # A guard or a router comes first, and the agent that answers after it.
        -first.event.began if _is_alone(first) else 0,
        parts["instructions"],
    )


def _is_alone(first: Placed) -> bool:
    """Whether no other thread of its group began while it waited, and it quotes the user only."""
    others = (other for other in first.thread.group.threads if other is not first.thread)
    event, purpose = first.event, first.exchange.conversation.purpose
    return not any(
        event.began <= other.began < event.ended or purpose.is_like(other.conversation.purpose)
        for other in others
    )


def _in_a_fixed_order(firsts: list[Placed], events: Mapping[str, Event]) -> list[Placed]:
    """Those that wait at the same time may begin in any order, so theirs is by what they are."""
    waves: list[list[Placed]] = []
    for each in firsts:
        if waves and any(each.event.began < other.event.ended for other in waves[-1]):
            waves[-1].append(each)
        else:
            waves.append([each])

    def rank(each: Placed) -> tuple[object, ...]:
        return *_how_far_aside(each, events)[:4], each.exchange.parts["instructions"]

    return [each for wave in waves for each in sorted(wave, key=rank)]


def _step_around(placed: Placed, events: Mapping[str, Event]) -> str | None:
    outer = events.get(placed.event.parent or "")
    while isinstance(outer, Function) and outer.layer == "model":
        outer = events.get(outer.parent or "")
    return outer.layer if isinstance(outer, Function) else None


def _role_of(first: Placed, placed: Sequence[Placed]) -> str | None:
    """By where its input comes from, and where its reply goes."""
    if first.exchange.parts["tools"] or first.thread.calls > 1:
        return None
    reply = first.thread.reply_text[:200]
    later = [each for each in placed if each.event.began >= first.event.ended][:8]
    for each in later if len(reply) >= _SHORTEST_QUOTE else ():
        if reply in each.exchange.parts["instructions"]:
            return "context"
        said = each.exchange.turns.said
        for at, message in enumerate(said):
            if reply in message_text(message):
                if message.get("role") == "tool":
                    return "tool"
                # A judge's word follows the reply that it judged. A summary stands in for replies.
                judged = message_text(said[at - 1]).strip()[:200] if at else ""
                is_verdict = first.thread.quotes_reply and judged in first.thread.opening
                return "verify" if judged and is_verdict else "context"
    return "verify" if first.thread.quotes_reply else "guardrail"
