"""Gives a logged request's tools and settings OpenAI Chat's names, so that logs compare."""

from typing import Any

from harness_lab.chat.dialects.gemini import snake_case
from harness_lab.chat.model import field
from harness_lab.chat.normal import chat_tools
from harness_lab.chat.request import SETTINGS

_SYNONYMS = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "candidate_count": "n",
    "thinking_config": "thinking",
}
_MODES = {"auto": "auto", "any": "required", "none": "none"}


def with_normal_settings(keys: dict[str, Any]) -> dict[str, Any]:
    """Keys that are neither tools nor settings stay as they are."""
    normal = {_setting_name(key, keys): part for key, part in keys.items()}
    if "tools" not in normal and isinstance(older := normal.get("functions"), list):
        normal["tools"] = normal.pop("functions") if all(map(_has_name, older)) else None
    if normal.get("tools") is not None:
        normal["tools"] = chat_tools(normal["tools"])
    choice = normal.get("tool_choice") or _gemini_choice(keys)
    if field(choice, "disable_parallel_tool_use"):
        normal["parallel_tool_calls"] = False
    if isinstance(choice, dict):
        named = {"type": "function", "function": {"name": choice.get("name")}}
        mode = _MODES.get(str(choice.get("type")).lower())
        normal["tool_choice"] = mode or (named if choice.get("name") else choice)
    return normal


def _has_name(definition: Any) -> bool:
    return isinstance(field(definition, "name"), str)


def _setting_name(key: str, keys: dict[str, Any]) -> str:
    name = _SYNONYMS.get(snake_case(key), snake_case(key))
    is_free = keys[key] is not None and name not in keys
    return name if name in SETTINGS and is_free else key


def _gemini_choice(keys: dict[str, Any]) -> dict[str, Any] | None:
    config: Any = keys
    for name in ("tool_config", "function_calling_config"):
        config = _in_snake_case(config).get(name)
    config = _in_snake_case(config)
    mode, names = config.get("mode"), config.get("allowed_function_names")
    if mode == "ANY" and isinstance(names, list) and len(names) == 1:
        return {"type": "tool", "name": names[0]}
    return {"type": mode} if mode else None


def _in_snake_case(value: Any) -> dict[str, Any]:
    return {snake_case(key): v for key, v in value.items()} if isinstance(value, dict) else {}
