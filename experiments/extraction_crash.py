"""The extraction job on generated records, with faults injected and the process killed."""

import argparse
import random
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness_lab.checks.checkset import CheckSet
from harness_lab.demos.extraction.decisions import roll_back
from harness_lab.demos.extraction.generator import generate
from harness_lab.demos.extraction.job import Extraction
from harness_lab.demos.extraction.store import ExtractionStore
from harness_lab.runtime.modes import mode_named
from harness_lab.runtime.recorder import steps_in
from harness_lab.runtime.running import execute, run
from harness_lab.sweep.faults.catalogue import operators_for
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

FAULTY_SHARE = 0.5
KILLS = 3


def texts_of(contracts) -> dict[str, str]:
    return {contract.id: contract.text for contract in contracts}


def injection_sites() -> list:
    with ExtractionStore() as store:
        trace = run(Extraction(store).run, texts_of(generate(30))).trace
    steps = steps_in(trace).values()
    return [(step, op) for step in steps for op in operators_for("all") if op.fits_step(step)]


def work(db: str, count: int, mode: str, life: int) -> None:
    """One life of the job. It prints a line for each record: 1 if a fault struck, else 0."""
    rng, sites = random.Random(life), injection_sites()
    with ExtractionStore(db) as store:
        job = Extraction(store)
        store.open_batch(texts_of(generate(count, seed=1)))
        for record in store.pending():
            fault = None
            if rng.random() < FAULTY_SHARE:
                (step, operator), call = rng.choice(sites), rng.choice((None, 0))
                point = InjectionPoint(step.layer, step.name, operator, rng.getrandbits(32), call)
                fault = Injection(point)
            execute(lambda r: job.process(*r), record, mode_named(mode), CheckSet(), fault)
            print(int(bool(fault and fault.hits)), flush=True)


def live(db: Path, count: int, mode: str, life: int, kill_after: int | None) -> tuple[int, int]:
    """The faults that struck, and the exit code."""
    command = [sys.executable, __file__, f"--records={count}", "--work", db, mode, str(life)]
    faults = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for position, line in enumerate(process.stdout):
            faults += int(line)
            if position == kill_after:
                process.kill()
    return faults, process.returncode


def dump(db: Path) -> list[str]:
    with closing(sqlite3.connect(db)) as connection:
        tables = ('INSERT INTO "contracts"', 'INSERT INTO "records"')
        return [line for line in connection.iterdump() if line.startswith(tables)]


def measure(db: Path, count: int, mode: str) -> dict[str, object]:
    # An earlier batch, with other texts under some of the same ids, gives rollback work to do.
    earlier = texts_of(generate(count // 10, seed=2))
    earlier |= {f"old-{name}": text for name, text in earlier.items()}
    with ExtractionStore(db) as store:
        Extraction(store).run(earlier)
        before = dump(db)
        figures = Counter({"Kills": 0})
        for life in range(KILLS + 10):
            kill_after = count // (KILLS + 2) if life < KILLS else None
            faults, code = live(db, count, mode, life, kill_after)
            pending = store.counts().get("pending", 0)
            figures.update({"Kills": code == -9 and pending > 0, "Faults that struck": faults})
            if not pending:
                break
        figures.update(outcomes(store, count))
        roll_back(store, by="experiment")
    return {**figures, "Rollback exact": dump(db) == before}


def outcomes(store: ExtractionStore, count: int) -> dict[str, int]:
    truth = {made.id: made for made in generate(count, seed=1)}
    statuses = Counter((store.record(name) or {}).get("status") for name in truth)
    writes = Counter(e["record"] for e in store.audit() if e["batch"] == 2 and e["record"])
    rows = [row for row in store.contracts() if row["id"] in truth]
    wrong = [
        row
        for row in rows
        for made in [truth[row["id"]]]
        if row != {"id": made.id, **made.fields} or made.kind in ("risky", "broken")
    ]
    return {
        "Done": len(rows),
        "Queued": statuses["queued"],
        "Lost": count - len(rows) - statuses["queued"],
        "Written twice": sum(times > 1 for times in writes.values()),
        "Stored wrongly": len(wrong),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2000)
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        db, mode, life = options.work
        work(db, options.records, mode, int(life))
        return
    with tempfile.TemporaryDirectory() as folder:
        by_mode = {m: measure(Path(folder, m), options.records, m) for m in ("bare", "contract")}
    print(f"| | {' | '.join(by_mode)} |\n|---|---|---|")
    for name in by_mode["bare"]:
        print(f"| {name} | {' | '.join(str(figures[name]) for figures in by_mode.values())} |")


if __name__ == "__main__":
    main()
