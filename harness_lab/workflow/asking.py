"""Asks a model as a step, and reads the JSON object in its reply."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import json_repair

from harness_lab.chat.messages import RawMessage, text_of
from harness_lab.chat.model import CALLS, with_calls
from harness_lab.core.values.describe import brief
from harness_lab.runtime.layer import layer
from harness_lab.workflow.chat import ChatModel, Model, Reply, Request

SCRIPTED = "scripted"

_STRING_OR_BRACKET = re.compile(r'"(?:\\.|[^"\\])*(?:"|\\?\Z)|[{}]', re.DOTALL)
_FINISH_REASONS = ("stop", CALLS, "function_call")


class Unreadable(ValueError):
    """A reply does not hold what was asked for. The message is fit to send back to the model."""


def name_of_model(model: Model | None) -> str:
    return str(getattr(model, "name", SCRIPTED))


def model_step(model: Model, step: str, relation: Iterable[Any] = ()) -> Callable[..., Reply]:
    """`ask(messages, **options)`. Its one call in the trace holds the whole request and reply."""
    costly = isinstance(model, ChatModel)

    @layer("model", step=step, contract=is_whole_reply, relation=list(relation), costly=costly)
    def send(request: Request) -> Reply:
        return model(request)

    def ask(messages: list[RawMessage], **options: Any) -> Reply:
        request = {"messages": messages, "temperature": 0, **options}
        return send(model.as_sent(request) if isinstance(model, ChatModel) else request)

    return ask


def json_format(schema: dict[str, Any]) -> dict[str, Any]:
    """The `response_format` that asks a server to keep to a schema."""
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def reply_with(content: str | dict[str, Any], *calls: RawMessage) -> Reply:
    """What a scripted model answers."""
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    message = with_calls({"role": "assistant", "content": text}, calls)
    return {"message": message, "finish_reason": CALLS if calls else "stop"}


def is_whole_reply(reply: Any) -> bool | str:
    message = reply.get("message") if isinstance(reply, dict) else None
    if not isinstance(message, dict) or message.get("role") != "assistant":
        return f"expected an assistant message, got {brief(reply)}"
    if not isinstance(message.get("content"), str | None):
        return f"the content is not text: {brief(message['content'])}"
    ending = reply.get("finish_reason")
    return ending in _FINISH_REASONS or f"the reply is not whole: it ended by {brief(ending)}"


def object_in(reply: Reply) -> dict[str, Any]:
    """Forgives fences, prose around the object, quotes and commas, but never completes a cut one.

    Closing `{"amount": 12` would give a well-formed 12 where the model was writing 1250.
    """
    if reply.get("finish_reason") == "length":
        raise Unreadable("the reply was cut off at the token limit")
    source = _first_object(text_of(reply["message"].get("content")))
    try:
        found = json_repair.loads(source)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Unreadable("the reply is not one JSON object")
    return found


def _first_object(text: str) -> str:
    start, depth = text.find("{"), 0
    if start < 0:
        raise Unreadable("the reply holds no JSON object")
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return text[start : token.end()]
    raise Unreadable("the reply was cut off before its JSON object ended")


def last_text(request: Request) -> str:
    return text_of(request["messages"][-1]["content"])


def carries(messages: Any, preamble: list[RawMessage], text: str) -> bool | str:
    """A prompt is its fixed preamble and then the user's text, whole, with no history."""
    if not isinstance(messages, list) or messages[: len(preamble)] != preamble:
        return f"the instructions or the example were changed: {brief(messages)}"
    rest = messages[len(preamble) :]
    return rest == [{"role": "user", "content": text}] or f"the text was changed: {brief(rest)}"
