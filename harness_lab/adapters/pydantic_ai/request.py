"""The parts of what pydantic-ai asks a model, and the way back."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_ai.messages import InstructionPart, ModelRequest, SystemPromptPart

from harness_lab.adapters.attached.views import altered
from harness_lab.chat.request import Parts, changed_settings, offer, reoffered, settings_in


class ModelInput(NamedTuple):
    """The arguments of a model's `request`."""

    messages: Any
    settings: Any
    parameters: Any


def parts_of(asked: ModelInput, defaults: Any) -> Parts:
    """`defaults` are the settings of the model itself."""
    prompts = [part.content for m in _requests(asked) for part in m.parts if _is_prompt(part)]
    texts = [*prompts, InstructionPart.join(asked.parameters.instruction_parts or [])]
    return {
        "instructions": "\n\n".join(text for text in texts if text and isinstance(text, str)),
        "tools": {
            name: offer(tool.description, tool.parameters_json_schema)
            for name, tool in asked.parameters.tool_defs.items()
        },
        "settings": settings_in({**(defaults or {}), **(asked.settings or {})}),
    }


def with_parts(asked: ModelInput, defaults: Any, changed: Parts) -> ModelInput:
    """The arguments that send the model the changed parts."""
    before, (messages, settings, parameters) = parts_of(asked, defaults), asked
    if "instructions" in changed:
        text = changed["instructions"]
        messages = [_instructed(message, text) for message in messages]
        given = [altered(InstructionPart(""), content=text)] if text else []
        parameters = replace(parameters, instruction_parts=given)
    if "tools" in changed:
        tools = reoffered(changed["tools"], before["tools"], parameters.tool_defs, _tool)
        parameters = replace(
            parameters,
            function_tools=[tool for tool in tools if tool.kind != "output"],
            output_tools=[tool for tool in tools if tool.kind == "output"],
        )
    if "settings" in changed:
        merged = {**(settings or {}), **changed_settings(before["settings"], changed["settings"])}
        # Only None can take back a setting of the model's own.
        settings = {k: v for k, v in merged.items() if v is not None or k in (defaults or ())}
    return ModelInput(messages, settings, parameters)


def _requests(asked: ModelInput) -> list[Any]:
    listed = asked.messages if isinstance(asked.messages, list) else []
    return [m for m in listed if isinstance(m, ModelRequest) and isinstance(m.parts, list | tuple)]


def _is_prompt(part: Any) -> bool:
    return isinstance(part, SystemPromptPart)


def _instructed(message: Any, text: Any) -> Any:
    if not isinstance(message, ModelRequest):
        return message
    parts = [part for part in message.parts if not _is_prompt(part)]
    return altered(message, parts=parts, instructions=text or None)


def _tool(tool: Any, name: Any, description: Any, parameters: Any) -> Any:
    return altered(tool, name=name, description=description, parameters_json_schema=parameters)
