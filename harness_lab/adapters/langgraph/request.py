"""The parts of what a LangChain chat model is asked, and the way back."""

from itertools import dropwhile
from typing import Any, NamedTuple

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from harness_lab.adapters.attached.views import altered
from harness_lab.chat.request import (
    Parts,
    changed_settings,
    instructions_text,
    settings_in,
    tools_in,
    with_tools,
)


class ModelInput(NamedTuple):
    """A model with the arguments of one call. Settings may be in the model or in `keywords`."""

    model: Any
    messages: Any
    keywords: dict[str, Any]


def parts_of(asked: ModelInput) -> Parts:
    """What was bound to the model wins over the model's own fields, as in a real request."""
    own = vars(asked.model)
    bound = {key: value for key, value in asked.keywords.items() if value is not None}
    return {
        "instructions": instructions_text(asked.messages),
        "tools": tools_in(_definitions(asked)),
        "settings": settings_in({**own, **(own.get("model_kwargs") or {}), **bound}),
    }


def with_parts(asked: ModelInput, changed: Parts) -> ModelInput:
    """The call that sends the model the changed parts."""
    model, messages, keywords = asked.model, asked.messages, dict(asked.keywords)
    if "instructions" in changed:
        text = changed["instructions"]
        rest = dropwhile(lambda message: isinstance(message, SystemMessage), messages)
        messages = [*([SystemMessage.model_construct(content=text)] if text else []), *rest]
    if "tools" in changed:
        keywords["tools"] = with_tools(_definitions(asked), changed["tools"])
    if "settings" in changed:
        edits = changed_settings(parts_of(asked)["settings"], changed["settings"])
        fields = {key: value for key, value in edits.items() if key in vars(model)}
        if extra := vars(model).get("model_kwargs"):
            fields["model_kwargs"] = {k: v for k, v in extra.items() if k not in edits}
        model = altered(model, **fields) if fields else model
        keywords = {key: value for key, value in keywords.items() if key not in edits}
        keywords |= {k: v for k, v in edits.items() if v is not None and k not in fields}
    return ModelInput(model, messages, keywords)


def _definitions(asked: ModelInput) -> list[Any]:
    """A provider's model is bound to definitions, and a scripted one may be bound to tools."""
    bound = asked.keywords.get("tools")
    listed = bound if isinstance(bound, list | tuple) else ()
    return [convert_to_openai_tool(t) if isinstance(t, BaseTool) else t for t in listed]
