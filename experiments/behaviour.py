"""Stock checks on healthy logs and real loops, and learned checks on harnesses with one bug each.

    python experiments/behaviour.py --logs FOLDER --bugs BUGS

A harness is a file with a `bench` and a set `CULPRIT`, which has its bug under BUG=1. It is learned
on seeds 0 to 39, and each run of seeds 100 to 119 is judged by itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def harness_lab(*words, bug: bool = False) -> None:
    command = [sys.executable, "-m", "harness_lab", *map(str, words)]
    environment = {**os.environ, "BUG": str(int(bug))}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stderr)


def diagnoses(folder: Path, *words, bug: bool = False) -> list[dict]:
    harness_lab("diagnose", *words, "--json", folder / "found.json", bug=bug)
    return json.loads((folder / "found.json").read_text())["diagnoses"]


def faults_in(runs: list[dict]) -> Counter:
    """By layer and rule. A checker's no is no alarm."""
    alarms = (run for run in runs if run["detected"] and run["channel"] != "verdict")
    firsts = (run["findings"][0] for run in alarms if not run["recovered"])
    return Counter((finding["layer"], finding["rule"]) for finding in firsts)


def told(faults: Counter) -> str:
    return ", ".join(f"{layer} by {rule}: {n}" for (layer, rule), n in faults.items()) or "none"


def judge_logs(data: Path, folder: Path) -> None:
    for log in sorted(data.glob("*/*.jsonl")):
        runs = diagnoses(folder, log)
        print(f"{log.stem:18} {len(runs):4} runs, faults: {told(faults_in(runs))}", flush=True)


def judge_bug(harness: Path, folder: Path) -> bool:
    declared = next(line for line in harness.read_text().splitlines() if "CULPRIT =" in line)
    target, checks = f"{harness}:bench", folder / f"{harness.stem}.json"
    harness_lab("learn", target, "-o", checks, "--seed", 0, "--seeds", 40)
    judged = (target, "--checks", checks, "--seed", 100, "--seeds", 20)
    healthy, broken = (faults_in(diagnoses(folder, *judged, bug=bug)) for bug in (False, True))
    right = sum(n for (layer, _), n in broken.items() if f'"{layer}"' in declared)
    named = not healthy and 2 * right > broken.total()
    verdict = "named" if named else "MISSED"
    print(f"{harness.stem:18} {verdict:6} with the bug: {told(broken)}; without: {told(healthy)}")
    return named


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder of folders of .jsonl logs")
    parser.add_argument("--bugs", type=Path, nargs="*", default=[], help="folders of harnesses")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.logs:
            judge_logs(options.logs, Path(scratch))
        for bugs in options.bugs:
            files = [bugs] if bugs.is_file() else sorted(bugs.glob("*.py"))
            named = [judge_bug(harness, Path(scratch)) for harness in files]
            print(f"{bugs.name}: {sum(named)} of {len(named)} named with no false alarm")


if __name__ == "__main__":
    main()
