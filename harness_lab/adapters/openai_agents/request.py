"""The parts of what the SDK asks a model, and the way back."""

from typing import Any

from agents import FunctionTool

from harness_lab.adapters.attached.views import altered
from harness_lab.chat.request import Parts, Request, changed_settings, offer, reoffered, settings_in
from harness_lab.core.records.check import name_of


def parts_of(request: Request) -> Parts:
    """`request` holds the arguments of `get_response` by name."""
    return {
        "instructions": request["system_instructions"] or "",
        "tools": {
            name: offer(getattr(tool, "description", ""), getattr(tool, "params_json_schema", {}))
            for name, tool in _tools(request).items()
        },
        "handoffs": {
            name: offer(handoff.tool_description, handoff.input_json_schema)
            for name, handoff in _handoffs(request).items()
        },
        "settings": settings_in({**vars(request["model_settings"]), **_output_format(request)}),
    }


def _output_format(request: Request) -> Request:
    """The SDK sends the agent's `output_type` as this setting."""
    schema = request.get("output_schema")
    if schema is None or schema.is_plain_text():
        return {}
    return {"response_format": schema.json_schema()}


def with_parts(request: Request, changed: Parts) -> Request:
    """The arguments that send the model the changed parts."""
    before, request = parts_of(request), dict(request)
    if "instructions" in changed:
        request["system_instructions"] = changed["instructions"]
    if "tools" in changed:
        request["tools"] = reoffered(changed["tools"], before["tools"], _tools(request), _tool)
    if "handoffs" in changed:
        natives = _handoffs(request)
        request["handoffs"] = reoffered(changed["handoffs"], before["handoffs"], natives, _handoff)
    if "settings" in changed:
        edits = changed_settings(before["settings"], changed["settings"])
        if "response_format" in edits and _output_format(request):
            asked_for, schema = edits.pop("response_format"), request["output_schema"]
            damaged = altered(schema, json_schema=lambda: asked_for)
            request["output_schema"] = None if asked_for is None else damaged
        request["model_settings"] = altered(request["model_settings"], **edits)
    return request


def _tools(request: Request) -> dict[str, Any]:
    """Tools in different namespaces, and the tools of several MCP servers, may share a name."""
    named: dict[str, Any] = {}
    for tool in request["tools"]:
        name = getattr(tool, "qualified_name", None) or getattr(tool, "name", name_of(tool))
        named[f"{name}#{len(named)}" if name in named else name] = tool
    return named


def _handoffs(request: Request) -> dict[str, Any]:
    return {handoff.tool_name: handoff for handoff in request["handoffs"]}


def _tool(tool: Any, name: Any, description: Any, parameters: Any) -> Any:
    if not isinstance(tool, FunctionTool):
        return tool
    return altered(tool, name=name, description=description, params_json_schema=parameters)


def _handoff(handoff: Any, name: Any, description: Any, parameters: Any) -> Any:
    return altered(
        handoff, tool_name=name, tool_description=description, input_json_schema=parameters
    )
