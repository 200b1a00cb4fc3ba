"""A handler that lets a model plan the tool calls for open-ended work."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness_lab.chat.messages import RawMessage
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import objection_in
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.runtime.layer import layer
from harness_lab.workflow.asking import (
    Unreadable,
    carries,
    json_format,
    last_text,
    model_step,
    object_in,
)
from harness_lab.workflow.chat import Model, Reply, Request
from harness_lab.workflow.conditions import Context, lookup
from harness_lab.workflow.parts import (
    CHECKER,
    Tool,
    Verdict,
    compiled,
    reasons_in,
    says_no,
    verdict_on,
)
from harness_lab.workflow.tools import Toolbox

Actions = list[dict[str, Any]]

_FORMAT = (
    'Answer with one JSON object: {"actions": [{"tool": NAME, "arguments": {...}, '
    '"expect": THE RESULT THAT YOU EXPECT}]}. The tools:'
)


class _Abandoned(Exception):
    """The plan was refused, or an action did not give what it expected."""


@dataclass(frozen=True, slots=True)
class Planner:
    """A state's handler. It plans with the tools of that state, and sets `plan` in the context.

    `plan.followed` is false if the plan was refused or an action gave another result than
    expected. Its calls are then undone, and the state's transitions lead back to the rules.

    task: the field of the context that the model is shown.
    policy: `f(actions, task)` answers as a predicate does, before anything runs.
    """

    model: Model
    instructions: str
    task: str
    policy: Callable[[Actions, Any], Any] | None = None
    max_actions: int = 8

    def __call__(self, context: Context, tools: Toolbox) -> dict[str, Any]:
        task = lookup(context, self.task)
        try:
            actions = self._plan(task, tools.available)
            results = [_carry_out(action, tools) for action in actions]
        except UsageError:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, _Abandoned) else describe_error(error)
            tools.note(f"plan abandoned: {reason}")
            return {"plan": {"followed": False, "reason": reason, "not_undone": tools.undo()}}
        return {"plan": {"followed": True, "actions": actions, "results": results}}

    def _plan(self, task: Any, tools: list[Tool]) -> Actions:
        schema = _plan_schema(tools, self.max_actions)
        listed = "\n".join(map(_described, tools))
        preamble = [{"role": "system", "content": f"{self.instructions}\n{_FORMAT}\n{listed}"}]

        def problem_in(plan: Any, task: Any) -> str | None:
            if problem := compiled(schema).objection(plan):
                return f"the plan does not fit the tools {problem}"
            return objection_in(self.policy(plan["actions"], task)) if self.policy else None

        def shows_the_task(messages: Any, shown: str) -> bool | str:
            return carries(messages, preamble, shown)

        def is_a_valid_plan(reply: Reply, request: Request) -> bool | str:
            return problem_in(object_in(reply), json.loads(last_text(request))) or True

        @layer("prompt", relation=shows_the_task, pure=True)
        def plan_prompt(shown: str) -> list[RawMessage]:
            return [*map(dict, preamble), {"role": "user", "content": shown}]

        @layer("guardrail", canaries=[({"actions": [{"tool": ""}]}, task)], **CHECKER)
        def check_plan(plan: Any, task: Any) -> Verdict:
            return verdict_on([problem_in(plan, task)])

        ask = model_step(self.model, "write_plan", [is_a_valid_plan])
        messages = plan_prompt(json.dumps(task, ensure_ascii=False))
        try:
            plan = object_in(ask(messages, response_format=json_format(schema)))
        except Unreadable as error:
            raise _Abandoned(str(error)) from None
        if says_no(verdict := check_plan(plan, task)):
            raise _Abandoned(reasons_in(verdict))
        actions: Actions = plan["actions"]
        return actions


def _carry_out(action: dict[str, Any], tools: Toolbox) -> Any:
    result = tools.call(action["tool"], **action["arguments"])
    if says_no(verdict := check_result(action["expect"], result)):
        raise _Abandoned(f"{action['tool']}: {reasons_in(verdict)}")
    return result


@layer("verify", canaries=[({"sent": True}, {"sent": False})], **CHECKER)
def check_result(expected: Any, result: Any) -> Verdict:
    """An object may hold more fields than were expected."""
    if isinstance(expected, dict) and isinstance(result, dict) and expected:
        result = {key: result[key] for key in expected if key in result}
    matches = compiled({"const": expected}).objection(result) is None
    return verdict_on([] if matches else [f"expected {brief(expected)}, got {brief(result)}"])


def _described(tool: Tool) -> str:
    return f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}"


def _plan_schema(tools: list[Tool], most: int) -> dict[str, Any]:
    if not tools:
        raise UsageError("a planner's state needs tools")
    actions = [
        _closed(tool={"const": tool.name}, arguments=tool.parameters, expect=tool.returns or {})
        for tool in tools
    ]
    plan = _closed(
        actions={"type": "array", "items": {"anyOf": actions}, "minItems": 1, "maxItems": most}
    )
    # A `$ref` starts at the root, which is now the plan's.
    schemas = [schema for tool in tools for schema in (tool.parameters, tool.returns or {})]
    shared = {name: part for schema in schemas for name, part in schema.get("$defs", {}).items()}
    return {**plan, "$defs": shared} if shared else plan


def _closed(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
