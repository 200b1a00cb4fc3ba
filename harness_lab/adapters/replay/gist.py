"""What a request is about, in brief, and how near that is to what another was about."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness_lab.chat.message import Message
from harness_lab.chat.messages import messages_in
from harness_lab.chat.normal import chat_messages
from harness_lab.chat.recording.events import origin_of
from harness_lab.chat.request import instructions_text, listed
from harness_lab.chat.tools import each_tool, name_of_tool
from harness_lab.chat.wire.model_request import model_request
from harness_lab.core.values.words import words_in

_NEWEST = 16
_LONGEST_READ = 2000
# Texts that differ stay behind equal ones, however many words they share.
_MOST_FOR_UNEQUAL = 0.8


class Gist(NamedTuple):
    """For other HTTP than a model's, `question` is the path and `last` the query and the body.

    reply: what the model said last, which tells the place in a conversation.
    """

    agent: frozenset[str]
    tools: frozenset[str]
    question: str
    last: str
    reply: Any
    turns: int


def route_of(method: str, url: str, body: Any) -> str:
    """A model may be anywhere, since a base URL differs from one machine to the next."""
    if method == "POST" and (request := model_request(url, body)) is not None:
        return f"{request.translated_from or request.api.name} {'streamed' * request.streamed}"
    return f"{method} {origin_of(url).partition(':')[0]}"


def gist_of(url: str, body: Any) -> Gist:
    if (request := model_request(url, body)) is None:
        address, nothing = urlsplit(url), frozenset[str]()
        return Gist(nothing, nothing, address.path, f"{address.query} {body or ''}", None, 0)
    given = messages_in(listed(request.body)) or []
    newest = chat_messages(each for each in given[-_NEWEST:] if isinstance(each, dict))
    said = [message for message in map(Message.of, newest) if message.role != "system"]
    reply = next((m for m in reversed(said) if m.role == "assistant"), None)
    return Gist(
        words_in(instructions_text(request.body)[:_LONGEST_READ]),
        frozenset(map(name_of_tool, each_tool(request.body.get("tools")))),
        next((m.text for m in reversed(said) if m.role == "user"), ""),
        said[-1].shown if said else "",
        request.held_by_server or (reply and (reply.ids or reply.text.strip())),
        len(given),
    )


def share_of(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0


def likeness(one: str, other: str) -> float:
    if one == other:
        return 1.0
    ends = (
        text[:_LONGEST_READ] + " " + text[_LONGEST_READ:][-_LONGEST_READ:] for text in (one, other)
    )
    return _MOST_FOR_UNEQUAL * share_of(*map(words_in, ends))


def agent_likeness(one: Gist, other: Gist) -> float:
    if one.tools or other.tools:
        return (share_of(one.tools, other.tools) + share_of(one.agent, other.agent)) / 2
    return share_of(one.agent, other.agent)


def nearness(new: Gist, old: Gist) -> float:
    """From 0 to 9. The same place in the same conversation counts most."""
    # Every conversation opens with no reply, so that tells less.
    place = (new.reply == old.reply) if new.reply else (not old.reply) / 2
    texts = 2 * likeness(new.question, old.question) + likeness(new.last, old.last)
    return 3 * place + texts + 3 * agent_likeness(new, old)
