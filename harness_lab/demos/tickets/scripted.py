"""A stand-in for a model that goes by keywords, so that the workflow runs offline."""

import json
import re

from harness_lab.workflow.asking import last_text, reply_with
from harness_lab.workflow.chat import Reply, Request

_TEAMS = {
    "account": r"password|log ?in|sign.?in|locked|access|seat|colleague",
    "billing": r"invoice|refund|charge|payment|price|bill|cost",
    "technical": r"error|outage|\bdown\b|crash|slow|broken|vanish|export|sync",
}
_URGENT = r"urgent|outage|\bdown\b|nobody|cannot|stopped|losing|right now|every hour"
_FEWEST_WORDS = 8


def scripted_model(request: Request) -> Reply:
    if "actions" in request["response_format"]["json_schema"]["schema"]["properties"]:
        return _plan(**json.loads(last_text(request)))
    text = last_text(request)
    team, priority = _triage(text)
    evidence = re.split(r"(?<=[.?!])\s", text)[-1][:120]
    return reply_with({"category": team, "urgency": priority, "evidence": evidence})


def _triage(text: str) -> tuple[str, str]:
    teams = (team for team, words in _TEAMS.items() if re.search(words, text, re.IGNORECASE))
    return next(teams, "general"), "high" if re.search(_URGENT, text, re.IGNORECASE) else "normal"


def _plan(id: str, text: str) -> Reply:
    team, priority = _triage(text)
    assignment = {"team": team, "priority": priority}
    assign = {"tool": "assign", "arguments": {"ticket": id, **assignment}, "expect": assignment}
    then = {"tool": "notify", "arguments": {"ticket": id, "team": team}, "expect": {"told": team}}
    if len(text.split()) < _FEWEST_WORDS:
        then = {"tool": "ask_customer", "arguments": {"ticket": id}, "expect": {"told": "customer"}}
    return reply_with({"actions": [assign, then]})
