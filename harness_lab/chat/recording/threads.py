"""Strings the calls of models into conversations, and tells which conversations belong together.

It takes the calls in the order of time and looks only backwards, so it serves a file and a live
process alike. Which process made a call does not matter, since a conversation may move.
"""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from harness_lab.chat.conversations import (
    TELLING,
    Conversation,
    Conversations,
    Purpose,
    Turns,
    held_marks,
)
from harness_lab.chat.message import Message
from harness_lab.chat.messages import message_text
from harness_lab.chat.recording.events import Http
from harness_lab.chat.request import Parts, Request, parts_of
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_request import ModelRequest
from harness_lab.core.values.plain import text_key

_SHORTEST_QUOTE = 12
_LONGEST_QUOTE = 200
# A call serves another conversation only this soon after it.
_SIDE_CALL_SECONDS = 60
_RECENT_GROUPS = 64
_RECENT_THREADS = 6


class Placed(NamedTuple):
    """A call of a model. The exchange has its conversation as it stood at that moment."""

    event: Http
    exchange: Exchange
    thread: "Thread"

    @property
    def reply(self) -> Message:
        """An empty one where the call brought none."""
        return Message.of(self.exchange.answer or {})


@dataclass(eq=False)
class Group:
    """Threads that serve one user."""

    threads: list["Thread"] = field(default_factory=list)
    touched: float = 0.0
    # The user's latest words, and who has been asked about them.
    question: str = ""
    asked: list[Purpose] = field(default_factory=list)
    process: str = ""


@dataclass(eq=False)
class Thread:
    """One conversation with a model. `quotes_reply` says that it opened on another's reply."""

    conversation: Conversation
    group: Group
    name: str | None
    calls: int = 0
    began: float = 0.0
    opening: str = ""
    quotes_reply: bool = False

    @property
    def reply_text(self) -> str:
        return message_text(self.conversation.reply).strip()


class Threads:
    """`retried` has the ids of failed attempts that an SDK made again."""

    def __init__(self) -> None:
        self.retried: set[str] = set()
        self._conversations = Conversations()
        self._failed: dict[str, Placed] = {}
        # The thread that a call, a task or a thread of the system last worked on.
        self._last: dict[tuple[str, str], Thread] = {}
        self._groups: dict[Group, None] = {}
        self._by_question: dict[str, deque[Thread]] = {}
        self._tools: tuple[object, Parts] = None, {}

    def begin(self, event: Http, request: ModelRequest) -> Placed:
        if self._failed and (earlier := self._failed.pop(text_key(request.body), None)):
            self.retried.add(earlier.event.id)
            return self._noted(earlier._replace(event=event))
        parts, near = self._parts_of(request.body), self._near(event)
        nearby = [thread.conversation for thread in near.threads[-8:]] if near else []
        held = self._conversations.holding(request, nearby)
        turns, purpose = Conversation.turns_after(held, request), Purpose.of(parts)
        conversation = (
            held
            or self._conversations.continued_by(turns, nearby)
            or _resumed(nearby, turns, purpose)
        )
        question = _question_in(turns)
        if conversation is None:
            conversation = Conversation(None, purpose, "")
            conversation.is_whole = not request.held_by_server
            thread = conversation.run = Thread(
                conversation, Group(), event.agent, began=event.began
            )
            thread.opening = "\n".join([parts["instructions"], *map(message_text, turns.said)])
            thread.group = self._host_of(thread, question, event, near) or thread.group
            thread.group.threads.append(thread)
            is_new_question = len(thread.group.threads) == 1
        else:
            thread = conversation.run
            is_new_question = bool(question) and question != _question_in(conversation.turns)
        if is_new_question:
            self._ask(thread, question, event)
        thread.group.asked.append(conversation.purpose)
        thread.calls += 1
        conversation.sent(turns, is_held=held is not None)
        conversation.share(parts)
        self._conversations.mark(conversation)
        return self._noted(
            Placed(event, Exchange(request, parts, copy.copy(conversation), turns), thread)
        )

    def end(self, placed: Placed) -> None:
        event, exchange, thread = placed
        thread.group.touched = max(thread.group.touched, event.ended)
        exchange.reply = reply = event.model_reply
        if event.may_be_retried:
            self._failed[text_key(exchange.request.body)] = placed
            self._conversations.mark(thread.conversation, *held_marks(exchange.request))
        elif reply is not None and not event.cancelled:
            self._conversations.replied(thread.conversation, exchange.request, reply)
            exchange.answer = thread.conversation.reply if reply.status == 200 else None

    def forget(self, group: Group) -> None:
        """For a live process, whose memory must stay flat."""
        self._groups.pop(group, None)
        for thread in group.threads:
            self._conversations.forget(thread.conversation)
        self._last = {key: each for key, each in self._last.items() if each.group is not group}
        self._failed = {
            k: each for k, each in self._failed.items() if each.thread.group is not group
        }
        for question in [q for q, asked in self._by_question.items() if asked[-1].group is group]:
            del self._by_question[question]
        self.retried.clear()

    def _parts_of(self, body: Request) -> Parts:
        """A program offers the same tools on call after call, so they are read once."""
        if "tools" not in body:
            return parts_of(body)
        if body["tools"] != self._tools[0]:
            self._tools = body["tools"], parts_of(body)["tools"]
        return {**parts_of({**body, "tools": None}), "tools": self._tools[1]}

    def _noted(self, placed: Placed) -> Placed:
        event, _, thread = placed
        for place in (("", event.id), *_places_of(event)):
            self._last[place] = thread
        thread.group.touched, thread.group.process = event.began, event.process
        self._groups.pop(thread.group, None)
        self._groups[thread.group] = None
        return placed

    def _near(self, event: Http) -> Group | None:
        places = (("", event.after or ""), *_places_of(event))
        return next((self._last[place].group for place in places if place in self._last), None)

    def _recent(self, event: Http) -> Iterator[Group]:
        groups = islice(reversed(self._groups), _RECENT_GROUPS)
        return (group for group in groups if _is_fresh(group, event))

    def _host_of(
        self, thread: Thread, question: str, event: Http, near: Group | None
    ) -> Group | None:
        """The group in which a new thread is a side call: a guard, a judge, a tool's own model."""
        purpose, text = thread.conversation.purpose, thread.opening
        near = near if near and _is_fresh(near, event) else None
        if near and any(_quotes_reply(thread, other, _SHORTEST_QUOTE) for other in _latest(near)):
            thread.quotes_reply = True
            return near
        same_words = (other.group for other in self._by_question.get(question, ()))
        for group in [*filter(None, [near]), *same_words, *self._recent(event)]:
            is_unasked = _is_fresh(group, event) and not any(
                map(purpose.is_like, group.asked[-16:])
            )
            if is_unasked and (question == group.question != "" or _holds(text, group.question)):
                return group
        if near and not any(
            purpose.is_like(other.conversation.purpose) for other in near.threads[:1]
        ):
            is_in_a_tool = any(other.conversation.awaits_results for other in _latest(near))
            is_same_context = self._last.get(("", event.after or "")) in near.threads
            if (is_in_a_tool and is_same_context) or _holds(text, _first_question(near)):
                return near
        # A crew may give each agent a thread. Only a reply that one group alone got says whose.
        quoted = [
            group
            for group in self._recent(event)
            if any(_quotes_reply(thread, other, TELLING) for other in _latest(group))
        ]
        thread.quotes_reply = len(quoted) == 1
        return quoted[0] if thread.quotes_reply else None

    def _ask(self, thread: Thread, question: str, event: Http) -> None:
        """The user has said something new. Guards may have been asked about it already."""
        group, purpose = thread.group, thread.conversation.purpose
        since, group.question, group.asked = group.touched, question, []
        if thread.calls:
            same_words = [other.group for other in self._by_question.get(question, ())]
            for other in dict.fromkeys([*same_words, *islice(self._recent(event), 8)]):
                if other is not group and _only_screens(other, question, purpose, since):
                    self._merge(other, group)
                    break
        self._by_question.setdefault(question, deque(maxlen=_RECENT_GROUPS)).append(thread)

    def _merge(self, other: Group, group: Group) -> None:
        for thread in other.threads:
            thread.group = group
        group.threads += other.threads
        group.asked += other.asked
        self._groups.pop(other, None)


def _places_of(event: Http) -> tuple[tuple[str, str], ...]:
    return (event.process, event.task), (event.process, event.task.partition(":")[0])


def _is_fresh(group: Group, event: Http) -> bool:
    return group.process == event.process and event.began - group.touched < _SIDE_CALL_SECONDS


def _latest(group: Group) -> list[Thread]:
    threads = group.threads
    return threads if len(threads) <= _RECENT_THREADS else [threads[0], *threads[-_RECENT_THREADS:]]


def _question_in(turns: Turns) -> str:
    asked = (message for message in reversed(turns.said) if message.get("role") == "user")
    return message_text(next(asked, None)).strip()


def _first_question(group: Group) -> str:
    asked = (m for m in group.threads[0].conversation.turns.said if m.get("role") == "user")
    return message_text(next(asked, None)).strip()


def _holds(text: str, quote: str) -> bool:
    return len(quote) >= _SHORTEST_QUOTE and quote[:_LONGEST_QUOTE] in text


def _quotes_reply(thread: Thread, other: Thread, shortest: int) -> bool:
    """An agent's own prompt may hold examples, and a reply may be just like one of them."""
    reply = other.reply_text
    if len(reply) < shortest or reply[:_LONGEST_QUOTE] not in thread.opening:
        return False
    is_same_agent = thread.conversation.purpose.is_like(other.conversation.purpose)
    return reply[:_LONGEST_QUOTE] not in other.opening and (
        not is_same_agent or len(reply) >= TELLING
    )


def _only_screens(group: Group, question: str, purpose: Purpose, since: float) -> bool:
    """Whether the group is only single calls by other agents, just now, about these words."""
    return all(
        thread.calls == 1
        and thread.began >= since
        and not purpose.is_like(thread.conversation.purpose)
        and (question == group.question or _holds(thread.opening, question))
        for thread in group.threads
    )


def _resumed(nearby: list[Conversation], turns: Turns, purpose: Purpose) -> Conversation | None:
    """One that waits for results and is sent its last request again, or one that grows as a text.

    ReAct, as first written, sends one message and adds each reply and result to its end.
    """
    for conversation in reversed(nearby[-4:]):
        before = conversation.turns
        if not (turns.said and before.said and purpose.is_like(conversation.purpose)):
            continue
        if conversation.awaits_results and turns.keys == before.keys:
            return conversation
        if turns.keys[:-1] == before.keys[:-1]:
            old, new = (message_text(each.said[-1]).strip() for each in (before, turns))
            reply = message_text(conversation.reply).strip()
            if old and reply and new.startswith(old) and reply in new[len(old) :]:
                return conversation
    return None
