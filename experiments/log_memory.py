"""The peak memory of `diagnose` on a log in JSON Lines, and on the same log ten times over."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    lines = parser.parse_args().log.read_bytes().rstrip() + b"\n"
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            file = Path(folder, "log.jsonl")
            with file.open("wb") as out:
                out.writelines([lines] * copies)
            words = [sys.executable, "-m", "harness_lab", "diagnose", str(file)]
            _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
            runs, megabytes = copies * lines.count(b"\n"), file.stat().st_size / 1e6
            print(
                f"{runs} runs, {megabytes:.1f} MB: peak {usage.ru_maxrss / 1000:.1f} MB, "
                f"{usage.ru_utime:.1f} s of CPU, exit {os.waitstatus_to_exitcode(status)}"
            )


if __name__ == "__main__":
    main()
