"""Tells which conversation a request goes on with.

A trimmer cuts a history at the front and many users share one system prompt, so only the newest
turns say whose request it is. Where those are alike too, the thread or task that sent it decides.
"""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from harness_lab.chat.messages import INSTRUCTION_ROLES, RawMessage, field, message_text
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest
from harness_lab.core.records.step_name import side_agent

# How many of a request's newest turns are looked up, and how many matches are then weighed.
_NEWEST = 8
_MOST_WEIGHED = 64
_MOST_COUNTED = 512
# A reply shorter than this, such as "Done.", may be in anyone's history.
TELLING = 40
_WORD = re.compile(r"[^\W\d]+")


class Purpose(NamedTuple):
    """What a conversation is for, which tells an agent from its judge or its router."""

    tools: frozenset[str]
    words: frozenset[str]

    @classmethod
    def of(cls, parts: dict[str, Any]) -> "Purpose":
        return cls(frozenset(parts["tools"]), frozenset(_WORD.findall(parts["instructions"][:400])))

    def is_like(self, other: "Purpose") -> bool:
        """Instructions may hold a date or the user's name."""
        if self.tools or other.tools:
            return self.tools == other.tools
        return 2 * len(self.words & other.words) >= len(self.words | other.words)


def agent_for(purpose: Purpose, known: list[Purpose]) -> str:
    """Adds a new purpose to those that its run has. All but the first are side calls."""
    number = next((at for at, other in enumerate(known) if purpose.is_like(other)), len(known))
    if number == len(known):
        known.append(purpose)
    return side_agent(number)


class Turns:
    """A request's messages, and a key for each turn that is no instruction."""

    def __init__(self, messages: list[RawMessage]) -> None:
        self.messages = messages
        self.said = [m for m in messages if not is_instruction(m)]
        self.keys = list(map(key_of, self.said))
        # A user's new words are no sign of any conversation.
        is_answer = bool(self.said) and self.said[-1].get("role") == "tool"
        self.earlier = self.keys if is_answer else self.keys[:-1]
        replies = range(len(self.earlier) - 1, -1, -1)
        self.reply_at = next(
            (at for at in replies if self.said[at].get("role") == "assistant"), None
        )

    @cached_property
    def history(self) -> list[RawMessage]:
        """Instructions have a step of their own, so a change in them is not the history's too."""
        return list(itertools.dropwhile(is_instruction, self.messages)) or self.messages

    def marks(self) -> Iterator[Hashable]:
        yield from self.earlier[-_NEWEST:]
        for message in self.said[-_NEWEST:]:
            if message.get("role") == "tool":
                yield "call", str(message.get("tool_call_id"))


def is_instruction(message: RawMessage) -> bool:
    return message.get("role") in INSTRUCTION_ROLES


def key_of(message: RawMessage) -> int:
    """Frameworks store a reply in their own way, and keep only its words or its calls."""
    if calls := message.get("tool_calls"):
        return hash(tuple(map(_call_key, calls if isinstance(calls, list) else [calls])))
    role, answers = str(message.get("role")), str(message.get("tool_call_id"))
    return hash((role, answers, message_text(message).strip()))


def _call_key(call: Any) -> tuple[str, ...]:
    """Gemini and some local servers give every conversation the same ids."""
    arguments = field(field(call, "function"), "arguments")
    return str(field(call, "id")), str(arguments).replace(" ", "")


class Conversation:
    """The latest request and reply of one conversation, within the run that holds it."""

    _ages = itertools.count()

    def __init__(self, run: Any, purpose: Purpose, agent: str) -> None:
        self.run = run
        self.purpose = purpose
        # In the names of its steps.
        self.agent = agent
        # The turns that the server holds for the latest request.
        self.held_before: list[RawMessage] = []
        self.turns = Turns([])
        self.reply: RawMessage | None = None
        self.reply_key: int | None = None
        # The reply that the latest request goes on from.
        self.answered: RawMessage | None = None
        self.source: str | None = None
        # Its latest instructions, if they led its messages.
        self.leading = ""
        # False where the server holds earlier turns that were not seen here.
        self.is_whole = True
        self.seen: set[int] = set()
        # The keys of its first exchange. Unlike an example in a prompt, that was seen to happen.
        self.opening: list[int] = []
        self.marks: list[Hashable] = []
        self.age = 0
        self._parts: dict[str, Any] = {}

    @property
    def awaits_results(self) -> bool:
        return self.reply is not None and bool(self.reply.get("tool_calls"))

    @staticmethod
    def turns_after(holder: "Conversation | None", request: ModelRequest) -> Turns:
        """Those of a new request, after what the server holds of `holder`."""
        return _joined(holder._so_far if holder else [], request.messages)

    def turns_of(self, request: ModelRequest) -> Turns:
        """Those of the latest request, after a fault has changed it."""
        return _joined(self.held_before, request.messages)

    @property
    def _so_far(self) -> list[RawMessage]:
        return [*self.turns.messages, self.reply] if self.reply else self.turns.messages

    def sent(self, turns: Turns, *, is_held: bool = False) -> None:
        """The turns that it has already are kept once, so memory grows with what is new."""
        self.held_before = self._so_far if is_held else []
        known = dict(zip(self.turns.keys, self.turns.said, strict=True))
        shared = {
            id(m): known[k]
            for k, m in zip(turns.keys, turns.said, strict=True)
            if known.get(k) == m
        }
        if turns.messages and self.turns.messages[:1] == turns.messages[:1]:
            shared[id(turns.messages[0])] = self.turns.messages[0]
        turns.messages = [shared.get(id(m), m) for m in turns.messages]
        turns.said = [shared.get(id(m), m) for m in turns.said]
        self.answered = self.reply or self.answered
        self.turns, self.reply, self.reply_key = turns, None, None
        self.seen.update(turns.keys)
        self.age = next(self._ages)

    def share(self, parts: dict[str, Any]) -> int:
        """Puts in each part that has not changed as it is held already. Gives the others' size."""
        size = 0
        for name, part in parts.items():
            if self._parts.get(name) != part:
                self._parts[name] = part
                size += len(part) * (1 if isinstance(part, str) else 2000)
            parts[name] = self._parts[name]
        return size

    def replied(self, reply: RawMessage) -> None:
        self.reply, self.reply_key = reply, key_of(reply)
        self.opening = self.opening or [*self.turns.keys, self.reply_key]
        self.seen.add(self.reply_key)


def _joined(held: list[RawMessage], messages: list[RawMessage]) -> Turns:
    """New instructions take the place of those that are held."""
    if not held:
        return Turns(messages)
    leading = list(filter(is_instruction, messages))
    before = [message for message in held if not (leading and is_instruction(message))]
    return Turns([*leading, *before, *(m for m in messages if m not in leading)])


def held_marks(request: ModelRequest) -> list[tuple[str, str]]:
    """A stored reply is one conversation's own, where Gemini's cache is shared by many."""
    is_own = request.held_by_server and request.api.name == "responses"
    return [("held", str(request.held_by_server))] if is_own else []


class Conversations:
    """The open conversations, by what their next request would hold."""

    def __init__(self) -> None:
        self._marked: dict[Hashable, dict[Conversation, None]] = {}

    def mark(self, conversation: Conversation, *more: Hashable) -> None:
        """`more` are further marks that `marked` will know it by."""
        self.forget(conversation)
        marks: list[Hashable] = [*conversation.turns.keys[-1:], *more]
        if conversation.reply is not None:
            calls = conversation.reply.get("tool_calls") or ()
            marks += [conversation.reply_key, *(("call", str(call.get("id"))) for call in calls)]
        conversation.marks = list(dict.fromkeys(marks))
        for mark in conversation.marks:
            self._marked.setdefault(mark, {})[conversation] = None

    def forget(self, conversation: Conversation) -> None:
        for mark in conversation.marks:
            del self._marked[mark][conversation]
            if not self._marked[mark]:
                del self._marked[mark]
        conversation.marks = []

    def marked(self, mark: Hashable, near: Sequence[Conversation]) -> Conversation | None:
        """`near` are the conversations of the run that this thread or task last worked on."""
        found = self._marked.get(mark, {})
        return next((c for c in near if c in found), None) or next(reversed(found), None)

    def holding(self, request: ModelRequest, near: Sequence[Conversation]) -> Conversation | None:
        """The conversation whose turns the server holds for this request."""
        return next((self.marked(mark, near) for mark in held_marks(request)), None)

    def replied(self, conversation: Conversation, request: ModelRequest, reply: ModelReply) -> None:
        if reply.status == 200 and (normal := reply.normal):
            conversation.replied(normal)
            self.mark(conversation, ("held", reply.id), *held_marks(request))

    def continued_by(self, turns: Turns, near: Sequence[Conversation]) -> Conversation | None:
        """None for a request that opens a conversation."""
        if not turns.earlier:
            return None
        hits = Counter[Conversation]()
        for mark in set(turns.marks()):
            # Thousands of open conversations may all have been told "Done."
            hits.update(itertools.islice(reversed(self._marked.get(mark, {})), _MOST_COUNTED))
        candidates = {*near, *(c for c, _ in hits.most_common(_MOST_WEIGHED))}
        earlier = set(turns.earlier)
        fits = {
            c: fit for c in candidates if (fit := _fit(c, turns, earlier, c in near, c in hits))
        }
        return max(fits, key=fits.__getitem__, default=None)


def _fit(
    conversation: Conversation, turns: Turns, earlier: set[int], is_near: bool, is_marked: bool
) -> tuple[int, ...] | None:
    """How well the request follows from the conversation. None if it does not."""
    before, at = conversation.turns, turns.reply_at
    # A trimmer that cuts at the wrong end keeps only how the conversation began.
    opening = conversation.opening
    has_opening = is_near and len(opening) > 1 and turns.earlier[: len(opening)] == opening
    # Two requests that differ only in their question share examples, and no history.
    if turns.earlier == before.earlier and turns.earlier is not turns.keys and not has_opening:
        return None
    has_reply = at is not None and turns.keys[at] == conversation.reply_key
    has_last = bool(before.keys) and before.keys[-1] in earlier
    shared = len(earlier & conversation.seen)
    if has_reply and at and shared == 1 and not (is_near or conversation.awaits_results):
        if len(message_text(turns.said[at])) < TELLING:
            return None
    elif not (is_marked or has_opening) and not (shared and conversation.awaits_results):
        return None
    # A call's id alone is enough only for a result that has lost its call.
    if not shared and at is not None and not is_near:
        return None
    return has_reply, has_last, shared, is_near, conversation.age
