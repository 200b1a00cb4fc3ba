"""The CPU time and memory of `harness-lab learn` on some logs, and on several times as many."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_ID = re.compile(r"(?<=[a-z]_)\d{4,}")


def as_other_customers(text: str, copy: int) -> str:
    """Shifts the digits of every user and payment id, so that no copy is a mere repeat."""

    def shifted(match: re.Match) -> str:
        digits = match.group()
        return str((int(digits) + 1013 * copy) % 10 ** len(digits)).zfill(len(digits))

    return _ID.sub(shifted, text)


def cost_of(log: Path) -> tuple[float, float, dict]:
    checks = log.with_name("checks.json")
    command = [sys.executable, "-m", "harness_lab", "learn", str(log), "-o", str(checks)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("learn failed")
    learned_from = json.loads(checks.read_text())["learned_from"]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, learned_from


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", help=".jsonl conversation logs")
    parser.add_argument("--copies", type=int, default=10)
    options = parser.parse_args()
    text = "".join(file.read_text() for file in options.logs)
    print("| Conversations | Tasks | Log | CPU time | Ratio | Peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    first = None
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        for copies in (1, options.copies):
            log.write_text("".join(as_other_customers(text, copy) for copy in range(copies)))
            seconds, memory, source = cost_of(log)
            first = first or seconds
            print(
                f"| {source['runs']} | {source['cases']} | {log.stat().st_size / 1e6:.0f} MB "
                f"| {seconds:.1f} s | {seconds / first:.1f} | {memory:.0f} MiB |"
            )


if __name__ == "__main__":
    main()
