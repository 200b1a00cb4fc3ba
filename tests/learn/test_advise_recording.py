"""From a recording to advice to a gate, with no bench."""

import shlex
import shutil
import sys


def test_advice_from_a_recording_is_what_a_gate_then_holds(cli, root):
    for name in ("agent.py", "scripted_model.py"):
        shutil.copy(root / "examples" / "shop" / name, name)
    program, faults = ["--", sys.executable, "agent.py"], ["--faults", "drop_tool,drop_setting"]
    assert cli("watch", "-o", "a.jsonl", *program).exit_code == 0

    swept = cli("sweep", "a.jsonl", *faults, *program)
    assert " sent to the model: of 12 faults, 12 reached the model" in swept.stdout
    advised = cli(*shlex.split(swept.stdout.splitlines()[-1])[1:])
    assert "Closes 3: " in advised.stdout, advised.output

    gate = ["check", "a.jsonl", *faults, "--baseline", "baseline.json"]
    assert cli(*gate, "--checks", "advice.json", "--update", *program).exit_code == 0
    without = cli(*gate, *program)
    assert without.exit_code == 1
    assert "localized 12/12 -> 0/12" in without.output
