"""No eight characters in a row of a secret reach an output, whatever an operator did to it."""

import json
import random
import string
from pathlib import Path

import pytest

from harness_lab.core.records.step import Step
from harness_lab.core.values.describe import brief
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets import redacting as secrets
from harness_lab.recorder.secrets.scrubbing import json_scrubber
from harness_lab.sweep.faults.catalogue import operators
from harness_lab.sweep.faults.damage import apply_operator
from harness_lab.sweep.faults.model import FaultContext

_rng = random.Random(12)


def made_up(alphabet=string.ascii_letters + string.digits, length=40):
    return "".join(_rng.choices(alphabet, k=length - 1)) + "7"


PREFIXES = ("sk-proj-", "sk-ant-api03-", "sk_live_", "AIza", "ghp_", "hf_", "xoxb-", "glpat-")
FORMS = [
    *(f"my key is {prefix}%s ok" for prefix in PREFIXES),
    *("eyJhbGciOiJIUzI1NiJ9.%s.c2lnbmF0dXJl", "Authorization: Bearer %s", "DB_PASSWORD=%s"),
    *("postgres://app:%s@db/prod", "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----"),
]
HELD = [(form % (secret := made_up()), secret) for form in FORMS]
HELD += [("AKIA" + (secret := made_up(string.ascii_uppercase, 16)), secret)]
HELD += [({name: (secret := made_up())}, secret) for name in ("password", "access_token")]

BENCH = """
import json, pathlib, harness_lab as hl
HELD = json.loads(pathlib.Path(__file__).with_name("held.txt").read_text())
@hl.layer("tool")
def read(n): return HELD[n % 3 :: 3]
@hl.layer("context")
def pick(values): return values
def entry(n): return pick(read(n))
bench = hl.Bench(entry, cases=[0, 1, 2])
many = hl.Bench(entry, cases=list(range(12)))
@hl.layer("tool", contract=dict[str, int])
def settings(n): return HELD[-1]
failing = hl.Bench(settings, cases=[0])
"""


def leaked(text, held=HELD):
    return [s for _, s in held if any(s[at : at + 8] in text for at in range(len(s) - 7))]


@pytest.mark.parametrize(("value", "secret"), HELD, ids=range(len(HELD)))
def test_every_operator_on_every_shape(value, secret):
    text = value if isinstance(value, str) else json.dumps(value)
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": text}}
    chat = [
        *({"role": role, "content": text} for role in ("system", "user")),
        {"role": "assistant", "content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": text},
    ]
    step, acted = Step("tool", "read", lambda: None, True), set()
    for operator in (each for each in operators().values() if not each.skips_body):
        for seed, output in enumerate([value, json.dumps({"out": value}), chat, chat[2]] * 2):
            secrets._withheld = secrets.Pieces()
            if damage := apply_operator(operator, output, FaultContext(step, seed, (), {}, ())):
                acted.add(operator.name)
                stored = json.dumps(json_scrubber()(to_plain(damage.value)))
                assert not leaked(stored + brief(damage.value), [(value, secret)]), operator.name
    assert len(acted) > 15


@pytest.mark.parametrize(
    "command",
    [
        "sweep held.py:bench --modes contract --json r.json --html r.html --csv r.csv",
        "sweep held.py:bench --modes contract --workers 2 --json r.json --html r.html",
        "check held.py:bench --modes contract --update --baseline b --junit j.xml --markdown m.md",
        "inject held.py:bench --step read --fault template_residue --json r.json",
        "faults held.py:bench --json r.json",
        "hunt held.py:bench --trials 30 -o test_found.py",
        "advise held.py:many --json r.json",
        "learn held.py:many -o checks.json",
        "record held.py:failing -o t.jsonl",
        "diagnose held.py:failing --json d.json --html d.html",
    ],
    ids=lambda command: command.split()[0],
)
def test_every_kind_of_output(cli, command):
    Path("held.py").write_text(BENCH)
    Path("held.txt").write_text(json.dumps([value for value, _ in HELD]))
    done = cli(*command.split())
    assert done.exit_code in (0, 1), done.output
    written = [file for file in Path().iterdir() if file.is_file() and file.stem != "held"]
    assert written
    assert not leaked(done.output)
    assert not {file.name: found for file in written if (found := leaked(file.read_text()))}
