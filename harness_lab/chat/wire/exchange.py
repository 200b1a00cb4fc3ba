"""`Exchange`: one call of a model over HTTP, wherever it was seen."""

from dataclasses import dataclass
from typing import Any

from harness_lab.chat.conversations import Conversation, Turns
from harness_lab.chat.messages import messages_in
from harness_lab.chat.request import Parts
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import ModelRequest, normal_history


@dataclass(slots=True)
class Exchange:
    """A request with its place in a conversation, and then its reply.

    `turns` are its messages in the normal form, with those that the server holds for it.
    """

    request: ModelRequest
    parts: Parts
    conversation: Conversation
    turns: Turns
    reply: ModelReply | None = None
    # The reply's message in the normal form, where a reader has kept it.
    answer: dict[str, Any] | None = None


def shown_history(request: Any) -> Any:
    """The normal form of a request's messages. What is too damaged to read stays as it is."""
    is_readable = isinstance(request, dict) and messages_in(request)
    return (is_readable and Turns(normal_history(request)).history) or request


def shown_reply(reply: Any) -> Any:
    """The message in the normal form. A reply that holds none, or an error, stays as it is."""
    is_answer = isinstance(reply, ModelReply) and reply.status == 200 and not reply.error
    return (is_answer and reply.normal) or reply
