"""The extraction job as a bench."""

import random
from typing import Any

from harness_lab.core.records.check import Blame, run_check
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import brief
from harness_lab.demos.extraction.generator import KINDS, make_contract
from harness_lab.demos.extraction.job import Extraction
from harness_lab.demos.extraction.replies import known_flag, respelled
from harness_lab.demos.extraction.store import ExtractionStore
from harness_lab.sweep.bench import Bench
from harness_lab.workflow.chat import Model


def make_batch(seed: int) -> dict[str, str]:
    """One text of each kind, in an order that depends on the seed."""
    rng = random.Random(seed)
    kinds = enumerate(rng.sample(KINDS, len(KINDS)), 1)
    made = [make_contract(f"doc-{position}", kind, rng) for position, kind in kinds]
    return {contract.id: contract.text for contract in made}


@run_check("model")
def flags_are_known(run: Run) -> bool | Blame:
    """On the whole run, because an unknown flag must become 0 and not stop its record."""
    for call in run.trace.of_step("extract"):
        if call.succeeded and known_flag(flag := respelled(call.output)["exception"]) is None:
            return Blame(f"the exception flag is {brief(flag)}", call)
    return True


def extraction_bench(model: Model | None = None) -> Bench:
    def work(texts: dict[str, str]) -> dict[str, Any]:
        with ExtractionStore() as store:
            Extraction(store, model).run(texts)
            return {"contracts": store.contracts(), "queued": [r["id"] for r in store.queue()]}

    return Bench(work, cases=make_batch, checks=flags_are_known, allow_effects=True)
