"""Stock checks on a model's reply."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from harness_lab.chat.messages import (
    ToolCall,
    answers_otherwise,
    calls_in,
    ending_of,
    field,
    finish_reason_of,
    is_only_words,
    messages_in,
    read_call,
    read_tool,
    reply_in,
    reply_items,
    role_of,
)
from harness_lab.chat.model import CALLS, listed_calls
from harness_lab.chat.tools import each_tool, is_run_by_provider
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    mismatch,
    needs_arguments,
    on_output,
    on_output_and_inputs,
    wrong_output,
)
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import Path

_LONGEST_REMEMBERED = 4096


def calls_of(output: Any) -> list[ToolCall]:
    """The calls in a reply, in a list of messages, or given by themselves."""
    if (reply := reply_in(output)) is not None:
        return calls_in(reply)
    if (messages := messages_in(output) or reply_items(output)) is not None:
        return [call for message in messages for call in calls_in(message)]
    calls = map(read_call, output if isinstance(output, list | tuple) else [output])
    return [call for call in calls if call.name is not None]


def was_cut(reply: Any) -> bool:
    return bool(ending_of(reply) == "length")


@on_output
def reply_ok(output: Any) -> str | None:
    """A reply has a choice and no error, and its calls have ids of their own."""
    if is_only_words(output) and output["role"] == "assistant":
        return None
    if error := field(output, "error"):
        return Objection.at(("error",), f"the reply is an error: {brief(error, 160)}")
    if ending_of(output) == "failed":
        return f"the provider gave up on the reply: {brief(finish_reason_of(output))}"
    if reply_items(output) and reply_in(output) is None:
        return None
    reply = reply_in(output)
    if role_of(reply) != "assistant":
        return wrong_output("a reply with an assistant message", output)
    content, calls = field(reply, "content"), calls_in(reply)
    is_withheld = ending_of(output) == "content_filter"
    if content is None and not calls and not answers_otherwise(reply) and not is_withheld:
        return Objection.at(("content",), "the reply has neither content nor calls")
    if not isinstance(content, str | list | None):
        return mismatch(("content",), "text or parts", content)
    if not isinstance(listed := listed_calls(reply), list | tuple | None):
        return mismatch((CALLS,), "a list", listed)
    ids = [str(call.id) for call in calls if call.id]
    if len(set(ids)) < len(ids):
        return Objection.at((CALLS,), f"ids repeat in {brief(ids)}")
    return None


@on_output_and_inputs
def reply_not_cut(output: Any, inputs: CallInputs) -> str | None:
    """No tool call comes out of a reply that was cut at the token limit."""
    if not (calls := calls_of(output)):
        return None
    # A step that unwraps the reply drops the finish reason, which is then in what it received.
    replies = [output] if finish_reason_of(output) else inputs.received
    if was_cut(next(filter(finish_reason_of, replies), None)):
        return f"the call to {calls[-1].name} comes from a reply that was cut at the token limit"
    return None


@on_output
def arguments_parse(output: Any) -> str | None:
    """The arguments of each tool call are one JSON object."""
    if is_only_words(output):
        return None
    calls = calls_of(output)
    if not calls and all(find(output) is None for find in (reply_in, messages_in, reply_items)):
        return wrong_output("a reply or tool calls", output)
    for position, call in enumerate(calls):
        where = (CALLS, position)
        if not isinstance(call.name, str) or not call.name:
            return Objection.at(where, "the call has no name")
        if not _parses(call):
            return unparsed_arguments(where, call.arguments)
    return None


def _parses(call: ToolCall) -> bool:
    text = call.arguments
    if call.encoded and type(text) is str and len(text) <= _LONGEST_REMEMBERED:
        return _text_parses(text)
    return call.parsed() is not None


@lru_cache(maxsize=256)
def _text_parses(arguments: str) -> bool:
    """A call is checked in its reply, by the guardrail, and again in each trial."""
    return ToolCall(None, None, arguments, True).parsed() is not None


def unparsed_arguments(path: Path, arguments: Any) -> Objection:
    """The objection to a call whose arguments do not parse."""
    actual = brief(arguments)
    reason = f"arguments are not one JSON object: {actual}"
    return Objection.at(path, reason, expected="one JSON object", actual=actual)


@needs_arguments
def arguments_fit(tools: Mapping[str, Any] | Iterable[Any], /) -> StockCheck:
    """Each call names one of `tools`, and its arguments are one object that fits the schema.

    `tools` is the list that the model is sent (OpenAI, Anthropic or MCP), or schemas by name.
    """
    from harness_lab.checks.rules.schema import Schema

    declared = tools if isinstance(tools, Mapping) else schemas_by_name(tools)
    schemas = {name: Schema(schema, f"tool {name!r}") for name, schema in declared.items()}

    def arguments_fit(output: Any) -> str | None:
        if isinstance(reason := arguments_parse(output), str):
            return reason
        for position, call in enumerate(calls_of(output)):
            where = (CALLS, position)
            if call.name not in schemas:
                return Objection.at(where, f"there is no tool {brief(call.name)}")
            if misfit := schemas[call.name].objection(call.parsed()):
                return Objection.at(
                    where, f"arguments of {call.name} {misfit}", actual=misfit.actual
                )
        return None

    return on_output(arguments_fit)


def schemas_by_name(tools: Iterable[Any]) -> dict[str, Any]:
    """Leaves out a tool that the provider runs, such as a web search, which has no name."""
    schemas: dict[str, Any] = {}
    for definition in each_tool(list(tools)):
        if (tool := read_tool(definition)) is not None:
            # Two namespaces may each have a tool of this name.
            is_other = schemas.get(tool.name, tool.schema) != tool.schema
            schemas[tool.name] = is_other or tool.schema or True
        elif not is_run_by_provider(definition):
            raise UsageError(f"expected a tool with a name and a schema, got {brief(definition)}")
    return schemas
