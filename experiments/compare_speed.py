"""CPU time of `compare` on logs of the same cases, whose replies are worded at random.

Usage: python experiments/compare_speed.py [CONVERSATIONS ...]
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.diagnose.sides import both_sides_of
from harness_lab.runtime.modes import BARE


def conversation(case, rng, factor):
    function = {"name": "price", "arguments": json.dumps({"order": f"R{case}"})}
    call = {"id": f"call_{rng.getrandbits(40):x}", "type": "function", "function": function}
    return [
        {"role": "system", "content": "You look up orders."},
        {"role": "user", "content": f"What does order R{case} cost?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f'{{"eur": {case * factor}}}'},
        {"role": "assistant", "content": f"{rng.choice(['It is', 'That makes'])} {case}."},
        {"role": "user", "content": "Thanks."},
        {"role": "assistant", "content": rng.choice(["Gladly.", "Any time."])},
    ]


def main(sizes):
    rng = random.Random(0)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("good.jsonl", "new.jsonl")]
            for file, factor in zip(files, (1, 100), strict=True):
                rows = (conversation(case + 1, rng, factor) for case in range(size))
                file.write_text("".join(json.dumps({"messages": row}) + "\n" for row in rows))
            start = time.process_time()
            result = compare_runs(*both_sides_of(*map(str, files), BARE, None, None, None)[:2])
            layers = [incident.layer for incident in result.incidents]
            print(f"{size} a side: {time.process_time() - start:.1f} s, {layers}", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 10000])
