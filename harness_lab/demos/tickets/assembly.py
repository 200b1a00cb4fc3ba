"""The tickets harness as a bench, with invented tickets that are model-labelled.

It translates each condition into a JSON Schema and lets a validator decide, where the workflow
walks the context itself. It knows the tests that the default table uses.
"""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

from harness_lab.checks.rules.schema import Schema
from harness_lab.core.files.reading import read_json
from harness_lab.demos.tickets.triage import DEFAULT_TABLE, Triage
from harness_lab.sweep.bench import Bench
from harness_lab.workflow.chat import Model
from harness_lab.workflow.conditions import Context
from harness_lab.workflow.store import Store


class Example(NamedTuple):
    team: str
    priority: str
    text: str


# Requests of a known kind, which the default table gives to the rules.
FIXED = [
    Example(*example)
    for example in (
        ("billing", "normal", "Please send a copy of last month's invoice for our records."),
        ("billing", "normal", "We'd like a refund for the unused week of March, when convenient."),
        ("billing", "normal", "The address on our invoice is old. Can you correct it next time?"),
        ("billing", "high", "We are being charged every hour and the card is near its limit."),
        ("billing", "high", "Each payment from our customers fails. We're losing sales right now."),
        ("technical", "normal", "The help page shows a small error in one chart's label."),
        ("technical", "normal", "The app crashes if I rotate the tablet, but it starts again."),
        ("technical", "high", "The service is down & all our orders have stopped."),
        ("technical", "high", "Total outage since 09:00, and the warehouse can't ship anything."),
        ("account", "normal", "How do I change my password? There's no hurry."),
        ("account", "normal", "Could the login page remember my language?"),
        ("account", "high", "Nobody at the company can log in, so no work is being done."),
        ("account", "high", "Our only admin is locked out and we cannot run today's payroll."),
    )
]

# Requests that it gives to the planner.
OPEN_ENDED = [
    Example(*example)
    for example in (
        ("general", "normal", "Do you have a guide for teams that are moving from paper forms?"),
        ("general", "normal", "We'd love to feature your product in our R&D newsletter."),
        ("general", "normal", "Is this thing any good?"),
        ("general", "normal", "Where will your spring workshop be held this year?"),
        ("billing", "normal", "What would it cost to move from the monthly to the yearly plan?"),
        ("billing", "high", "Money is leaving our bank to you right now, again and again."),
        ("technical", "normal", "Reports feel a little slow on Mondays. Any advice on that?"),
        ("technical", "high", "Our records vanish as we type them. We're losing data right now."),
        ("technical", "high", "The tills stopped syncing, and the shop has had to close."),
        ("account", "normal", "A colleague joins next month. What's the best way to add a seat?"),
        ("account", "high", "A former contractor still has access and is deleting our files."),
    )
]


def transition_chooser(rows: list[dict[str, Any]]) -> Callable[[str, Context], Any]:
    guarded = [(row, Schema(_as_schema(row.get("condition")))) for row in rows]

    def choose(state: str, context: Context) -> Any:
        fitting = (
            r for r, guard in guarded if r["state"] == state and not guard.objection(context)
        )
        row = next(fitting)
        return {"next": row["next"], "action": row.get("action")}

    return choose


def _as_schema(condition: Any) -> Any:
    match condition:
        case None:
            return True
        case {"equals": value}:
            schema = {"const": value}
        case {"mentions": words}:
            any_of = "|".join(words).replace(" ", r"\s+")
            schema = {"pattern": rf"(?i)(^|[^\w])({any_of})($|[^\w])"}
        case _:
            raise ValueError(f"no translation for {condition}")
    for key in reversed(condition["field"].split(".")):
        schema = {"required": [key], "properties": {key: schema}}
    return schema


class Shift(NamedTuple):
    """Tickets by id, and what the person on duty says to each escalation."""

    tickets: dict[str, str]
    approves: bool


def make_shift(seed: int) -> Shift:
    """Two fixed tickets, one of them urgent, and two open-ended ones."""
    rng = random.Random(seed)
    chosen = [rng.choice([e for e in FIXED if e.priority == p]) for p in ("normal", "high")]
    chosen += rng.sample(OPEN_ENDED, 2)
    rng.shuffle(chosen)
    ids = rng.sample(range(1000, 10_000), len(chosen))
    return Shift({f"T-{n}": e.text for n, e in zip(ids, chosen, strict=True)}, seed % 2 == 0)


def tickets_bench(model: Model | None = None) -> Bench:
    def work(shift: Shift) -> list[dict[str, Any]]:
        with Store() as store:
            triage = Triage(store, model)
            triage.file(shift.tickets)
            for ticket in shift.tickets:
                if triage.start(ticket).status == "waiting":
                    triage.decide(ticket, shift.approves, by="duty-lead")
            return triage.outcomes()

    chooser = transition_chooser(read_json(DEFAULT_TABLE)["transitions"])
    return Bench(
        work,
        cases=make_shift,
        checks={"choose_transition": {"reference": chooser}},
        allow_effects=True,
    )
