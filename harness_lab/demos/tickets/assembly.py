"""The tickets harness as a bench."""

import random
from typing import Any, NamedTuple

from harness_lab.core.files.reading import read_json
from harness_lab.demos.tickets.examples import FIXED, OPEN_ENDED
from harness_lab.demos.tickets.references import transition_chooser
from harness_lab.demos.tickets.triage import DEFAULT_TABLE, Triage
from harness_lab.sweep.bench import Bench
from harness_lab.workflow.chat import Model
from harness_lab.workflow.store import Store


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
