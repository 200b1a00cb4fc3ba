"""The steps around the model: the prompt, the context window and the guardrail."""

import json
from typing import Any

from harness_lab.chat.messages import RawMessage
from harness_lab.chat.model import CALLS, listed_calls
from harness_lab.checks import calls_paired, well_formed
from harness_lab.checks.rules.schema import Schema
from harness_lab.core.values.describe import brief
from harness_lab.runtime.layer import layer
from harness_lab.workflow.asking import carries
from harness_lab.workflow.chat import Reply, Request
from harness_lab.workflow.parts import CHECKER, Verdict, verdict_on

KEPT_TURNS = 3

_PREAMBLE = [
    {
        "role": "system",
        "content": "You use a news site through tools. Start with open_page at /. Each tool "
        "returns the page that follows. When you have finished, say what you did.",
    }
]
_HEAD = len(_PREAMBLE) + 1


def _tool(name: str, description: str, argument: str, schema: dict[str, Any]) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": {argument: {"type": "string", **schema}},
        "required": [argument],
        "additionalProperties": False,
    }
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [
    _tool("open_page", "Opens a page of the site.", "path", {"enum": ["/", "/login"]}),
    _tool("click", "Clicks one of the page's controls.", "control", {}),
]
_PARAMETERS = {t["function"]["name"]: Schema(t["function"]["parameters"]) for t in TOOLS}


@layer("prompt", relation=lambda messages, task: carries(messages, _PREAMBLE, task), pure=True)
def task_prompt(task: str) -> list[RawMessage]:
    return [*map(dict, _PREAMBLE), {"role": "user", "content": task}]


def _keeps_head_and_tail(kept: list[RawMessage], history: list[RawMessage]) -> bool | str:
    tail = kept[_HEAD:]
    if kept[:_HEAD] != history[:_HEAD] or tail != history[len(history) - len(tail) :]:
        return "not the instructions, the task and then the end of the history"
    had, has = (sum(m["role"] == "assistant" for m in messages) for messages in (history, kept))
    return has == min(had, KEPT_TURNS) or f"kept {has} of {had} turns"


@layer("context", contract=[well_formed, calls_paired], relation=_keeps_head_and_tail, pure=True)
def recent_turns(history: list[RawMessage]) -> list[RawMessage]:
    """Pages are long, so old turns go, each with its results."""
    starts = [at for at, message in enumerate(history) if message["role"] == "assistant"]
    return history[:_HEAD] + (history[starts[-KEPT_TURNS:][0] :] if starts else [])


def _problem_with(call: RawMessage, controls: list[str]) -> str | None:
    name, written = call["function"]["name"], call["function"]["arguments"]
    if name not in _PARAMETERS:
        return f"there is no tool {brief(name)}"
    try:
        arguments = json.loads(written)
    except (TypeError, ValueError):
        return f"the arguments are not JSON: {brief(written)}"
    if problem := _PARAMETERS[name].objection(arguments):
        return f"the arguments do not fit {problem}"
    if name == "click" and arguments["control"] not in controls:
        return f"the page has no control {brief(arguments['control'])}"
    return None


def _call(name: str, **arguments: str) -> RawMessage:
    return {"function": {"name": name, "arguments": json.dumps(arguments)}}


@layer(
    "guardrail",
    canaries=[(_call("open_page", path="//elsewhere"), []), (_call("click", control="vote-1"), [])],
    **CHECKER,
)
def allow_call(call: RawMessage, controls: list[str]) -> Verdict:
    return verdict_on([_problem_with(call, controls)])


def acts_on_what_it_saw(reply: Reply, request: Request) -> bool | str:
    """The model's relation: it calls known tools, and clicks only what it was shown."""
    message = reply["message"]
    calls = listed_calls(message) or []
    if not (calls or message.get("content")):
        return "the reply has neither text nor calls"
    if reply["finish_reason"] == CALLS and not calls:
        return "the reply ends for tool calls, and has none"
    if calls and message == next(iter(_sent_by("assistant", request)), None):
        return "the reply repeats the last one, call ids and all"
    pages = [json.loads(result["content"]) for result in _sent_by("tool", request)]
    controls: list[str] = next((page["controls"] for page in pages if "controls" in page), [])
    for position, call in enumerate(calls):
        if call["type"] != "function" or not (isinstance(call["id"], str) and call["id"]):
            return f"not a tool call: {brief(call)}"
        # A later call of the same reply meets a page that the model has not seen yet.
        if position == 0 and (problem := _problem_with(call, controls)):
            return problem
    return True


def _sent_by(role: str, request: Request) -> list[RawMessage]:
    """Latest first."""
    return [message for message in reversed(request["messages"]) if message["role"] == role]
