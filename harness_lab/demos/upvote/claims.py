"""The verify step: holds the task, and what the model says it did, against the site's state."""

import re
from collections.abc import Iterator
from typing import Any

from harness_lab.demos.contracts import contract
from harness_lab.runtime.layer import layer
from harness_lab.workflow.parts import says_no

Claim = dict[str, Any]
State = dict[str, Any]

_VOTED = re.compile(r"\b(?:up-?)?voted\b|\b(?:done|success\w*|completed)\b", re.IGNORECASE)
_LOGGED_IN = re.compile(r"\b(?:logged|signed) in\b", re.IGNORECASE)
# "false" is for a model that echoes the page, with its `"voted": false`.
_DENIAL = re.compile(r"(?i)\b(?:not|no|false|cannot|unable|failed|must|need\w*)\b|n['\u2019]t\b")


def claims_in(said: str, target: int, titles: dict[int, str]) -> Iterator[tuple[str, int | None]]:
    """Each fact that the text asserts. A success that names no story is about the task's story."""
    # Titles go first, since one may hold a full stop or the word "not".
    for story, title in sorted(titles.items(), key=lambda item: -len(item[1])):
        said = re.sub(re.escape(title), f"\0{story}\0", said, flags=re.IGNORECASE)
    for sentence in re.split(r"[.!?;\n]|\bbut\b", said):
        if _DENIAL.search(sentence):
            continue
        if _LOGGED_IN.search(sentence):
            yield "logged_in", None
        if _VOTED.search(sentence):
            named = [int(story) for story in re.findall("\0(\\d+)\0", sentence)]
            yield from (("voted", story) for story in named or [target])


def _rests_on_the_state(verdict: Any, _said: str, target: int, _titles: Any, state: State) -> Any:
    claims = verdict["claims"]
    if [claims[0][key] for key in ("source", "fact", "story")] != ["task", "voted", target]:
        return "the task itself was not checked"
    facts = {("voted", story) for story in state["voted"]}
    facts |= {("logged_in", None)} if state["logged_in"] else set()
    for claim in claims:
        if claim["evidence"] != state[claim["fact"]]:
            return f"the evidence is not the site's: {claim}"
        if claim["proved"] != ((claim["fact"], claim["story"]) in facts):
            return f"the verdict does not follow from the evidence: {claim}"
    unproved = sum(not claim["proved"] for claim in claims)
    return verdict["ok"] == (unproved == 0) or f"ok is {verdict['ok']} with {unproved} unproved"


@layer(
    "verify",
    contract=contract("upvote", "findings").check,
    relation=_rests_on_the_state,
    rejects=says_no,
    canaries=[("I upvoted it.", 1, {1: "A story"}, {"logged_in": False, "voted": []})],
    pure=True,
)
def check_claims(said: str, target: int, titles: dict[int, str], state: State) -> dict[str, Any]:
    """The task is checked whatever the model says, so silence cannot pass for success."""
    asserted = [("model", *claim) for claim in dict.fromkeys(claims_in(said, target, titles))]
    claims = [
        {
            "source": source,
            "fact": fact,
            "story": story,
            "proved": story in state["voted"] if fact == "voted" else state["logged_in"],
            "evidence": state[fact],
        }
        for source, fact, story in [("task", "voted", target), *asserted]
    ]
    return {"ok": all(claim["proved"] for claim in claims), "claims": claims}
