"""The entries of a request's `tools`, of which one may list several tools, or name none."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.messages import field, held_by_server, messages_in, read_tool
from harness_lab.chat.registry import DIALECTS

_GROUP_KEYS = [key for dialect in DIALECTS for key in dialect.tool_group_keys]
_OPEN_ENDED = [dialect.offers_unnamed for dialect in DIALECTS if dialect.offers_unnamed]
# Items and blocks that offer more tools in the middle of a conversation.
_ADDITIONS = ("additional_tools", "configuration_update", "tool_search_output", "tool_addition")


def _group_key(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return None
    return next((key for key in _GROUP_KEYS if isinstance(entry.get(key), list)), None)


def each_tool(entries: Any) -> Iterator[Any]:
    """The definition of each tool, out of its namespace or its list of declarations."""
    for entry in entries if isinstance(entries, list | tuple) else ():
        key = _group_key(entry)
        yield from [entry] if key is None else entry[key]


def regrouped(definitions: list[Any], entries: Any) -> list[Any]:
    """The definitions in the groups that `entries` has them in. A new one joins the first tool."""
    if not isinstance(entries, list) or not any(map(_group_key, entries)):
        return definitions
    home = {name_of_tool(tool): at for at, each in enumerate(entries) for tool in each_tool([each])}
    members: dict[int, list[Any]] = {}
    for definition in definitions:
        members.setdefault(home.get(name_of_tool(definition), 0), []).append(definition)
    grouped: list[Any] = []
    for at, tools in sorted(members.items()):
        key = _group_key(entries[at])
        grouped += tools if key is None else [{**entries[at], key: tools}]
    return grouped


def is_run_by_provider(definition: Any) -> bool:
    """For a tool without a name: it has a type of its own, or is one key such as `googleSearch`."""
    if (kind := field(definition, "type")) is not None:
        return bool(kind != "function")
    parts = list(definition.values()) if isinstance(definition, dict) else []
    return len(parts) == 1 and isinstance(parts[0], dict | list) and "function" not in definition


def name_of_tool(definition: Any) -> str:
    """A tool that the provider runs goes by its type."""
    if tool := read_tool(definition):
        return str(tool.name)
    key = next(iter(definition), None) if isinstance(definition, dict) else None
    return str(field(definition, "type") or key)


def names_every_tool(entries: Any) -> bool:
    """Whether the model can call no tool but those that have a name here."""
    is_list = isinstance(entries, list)
    return is_list and not any(is_open(entry) for entry in entries for is_open in _OPEN_ENDED)


def lists_every_tool(request: dict[str, Any]) -> bool:
    """As `names_every_tool`, where neither the messages nor a stored prompt add any."""
    return names_every_tool(request.get("tools")) and not adds_tools(request)


def adds_tools(request: dict[str, Any]) -> bool:
    """Whether its messages, or a stored prompt, offer tools beside those under `tools`."""
    if request.get("prompt") and held_by_server(request):
        return True
    for message in messages_in(request) or ():
        blocks = content if isinstance(content := field(message, "content"), list) else []
        if any(field(each, "type") in _ADDITIONS for each in (message, *blocks)):
            return True
    return False
