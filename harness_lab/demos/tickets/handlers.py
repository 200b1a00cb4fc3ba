"""What the states of the tickets workflow do. The transition table names these handlers."""

import json
from typing import Any

from harness_lab.chat.messages import RawMessage
from harness_lab.demos.contracts import contract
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
from harness_lab.workflow.conditions import Context
from harness_lab.workflow.database import Row
from harness_lab.workflow.parts import CHECKER, Verdict, reasons_in, says_no, verdict_on
from harness_lab.workflow.planner import Actions, Planner
from harness_lab.workflow.state import Handler
from harness_lab.workflow.tools import Toolbox

_JUDGEMENT = contract("tickets", "judgement")

# The judge and the planner get the same guidance, so that they can be compared.
_GUIDANCE = (
    "You triage support tickets. Teams: billing (money), technical (the product fails), account "
    "(access and users), general (anything else). A ticket is high if work has stopped, or money "
    "or data is being lost now. Otherwise it is normal."
)
_JUDGE_PREAMBLE = [
    {
        "role": "system",
        "content": f"{_GUIDANCE}\nAnswer with one JSON object: category (the team), urgency, and "
        "evidence (a few words copied from the ticket).",
    }
]
_PLANNER_INSTRUCTIONS = (
    f"{_GUIDANCE}\nPlan two actions for the ticket. First assign it. Then notify that team, or "
    'ask the customer if the ticket says too little. For example: {"actions": [{"tool": "assign", '
    '"arguments": {"ticket": "X-1", "team": "general", "priority": "normal"}, "expect": {"team": '
    '"general", "priority": "normal"}}, {"tool": "notify", "arguments": {"ticket": "X-1", "team": '
    '"general"}, "expect": {"told": "general"}}]}'
)


class NotAsIntended(Exception):
    """The desk does not hold what the workflow meant to write."""


def handlers_for(model: Model) -> dict[str, Handler]:
    ask = model_step(model, "judge", [_judges_this_ticket])

    def judge(context: Context, _tools: Toolbox) -> Context:
        messages = judge_prompt(context["ticket"]["text"])
        reply = ask(messages, response_format=json_format(_JUDGEMENT.document))
        return {"judgement": read_judgement(reply)}

    return {
        "read": lambda context, tools: {"ticket": tools.call("read_ticket", ticket=context["id"])},
        "judge": judge,
        "plan": Planner(model, _PLANNER_INSTRUCTIONS, "ticket", _follows_policy, max_actions=2),
        "confirm": _confirm,
    }


def _shows_the_ticket(messages: Any, text: str) -> bool | str:
    return carries(messages, _JUDGE_PREAMBLE, text)


@layer("prompt", relation=_shows_the_ticket, pure=True)
def judge_prompt(text: str) -> list[RawMessage]:
    return [*map(dict, _JUDGE_PREAMBLE), {"role": "user", "content": text}]


def _judges_this_ticket(reply: Reply, request: Request) -> bool | str:
    judgement = object_in(reply)
    if problem := _JUDGEMENT.schema.objection(judgement):
        return problem
    quote, text = judgement["evidence"], last_text(request)
    return (quote in text and bool(quote) == bool(text)) or "the evidence is not in the ticket"


def _read_strictly(reply: Reply) -> Any:
    """Raises on a reply that needs repair, and so gives no evidence about it."""
    return json.loads(reply["message"]["content"])


@layer("context", contract=_JUDGEMENT.check, reference=_read_strictly, raises=Unreadable)
def read_judgement(reply: Reply) -> Row:
    judgement = object_in(reply)
    if problem := _JUDGEMENT.schema.objection(judgement):
        raise Unreadable(f"the judgement does not fit its schema {problem}")
    return judgement


def _follows_policy(actions: Actions, ticket: Row) -> bool | str:
    """Paging the on-call engineer is a person's decision, so no plan may do it."""
    if any(action["arguments"]["ticket"] != ticket["id"] for action in actions):
        return "the plan touches another ticket"
    match actions:
        case [{"tool": "assign"}, {"tool": "ask_customer"}]:
            return True
        case [{"tool": "assign", "arguments": given}, {"tool": "notify", "arguments": told}]:
            return given["team"] == told["team"] or "the plan notifies another team than it assigns"
    return "a plan assigns the ticket, and then notifies the team or asks the customer"


def _confirm(context: Context, tools: Toolbox) -> None:
    outcome = tools.call("read_outcome", ticket=context["id"])
    if says_no(verdict := check_outcome(context["team"], context["priority"], outcome)):
        raise NotAsIntended(reasons_in(verdict))


@layer(
    "verify",
    canaries=[
        ("billing", "high", {"team": "billing", "priority": "normal", "told": ["billing"]}),
        ("billing", "high", {"team": "billing", "priority": "high", "told": []}),
    ],
    **CHECKER,
)
def check_outcome(team: str, priority: str, outcome: Row) -> Verdict:
    problems = []
    if (outcome["team"], outcome["priority"]) != (team, priority):
        problems.append(f"the desk has {outcome['team']}, {outcome['priority']}")
    if not {team, "customer"} & set(outcome["told"]):
        problems.append("neither the team nor the customer was told")
    return verdict_on(problems)
