import json
from pathlib import Path

import pytest

FILES = {
    "broken.py": "import harness_lab\nraise KeyError('API_URL')",
    "bad_schema.py": "import harness_lab as hl\nhl.layer('tool', contract={'type': 'numbr'})",
    "log.jsonl": '[{"role": "user", "content": "hi"}]\n[{"role": \n',
    "newer.json": '{"format": 99}',
}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("swep checkout", "did you mean 'sweep'"),
        ("sweep", "TARGET"),
        ("sweep chekout", "did you mean 'checkout'"),
        ("sweep checkout --modes ful", "did you mean 'full'"),
        ("sweep checkout --layers contxt", "did you mean 'context'"),
        ("sweep checkout --faults corupt", "did you mean 'corrupt'"),
        ("sweep checkout --persistence transent", "did you mean 'transient'"),
        ("sweep checkout --seeds 0", "--seeds"),
        ("sweep checkout --redact (", "pattern"),
        ("sweep checkout --json broken.py/out.json", "broken.py/out.json"),
        ("sweep brokn.py:bench", "did you mean 'broken.py'"),
        ("sweep broken.py:bench", "KeyError: 'API_URL' (broken.py, line 2)"),
        ("sweep bad_schema.py:bench", "invalid schema at $.type"),
        ("sweep no_such_module:bench", "no_such_module"),
        ("sweep log.jsonl", "log.jsonl, line 2"),
        ("sweep absent.jsonl", "absent.jsonl"),
        ("inject checkout --step contxt", "did you mean 'context'"),
        ("inject checkout --step context --path a[", "path"),
        ("check checkout --baseline absent.json", "--update"),
        ("check checkout --baseline newer.json", "newer"),
        ("assemble --inject contxt", "did you mean 'context'"),
        ("assemble --fault crash", "--inject"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(cli, command, complaint):
    for name, text in FILES.items():
        Path(name).write_text(text)
    result = cli(*command.split())
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert complaint in line


@pytest.mark.parametrize(
    ("harness_with", "reason"),
    [({"body": "1 / 0"}, "fails its clean runs"), ({"faults": ["always_pass"]}, "no fault fired")],
)
def test_nothing_to_score_gets_exit_code_3_and_no_score(cli, harness, harness_with, reason):
    result = cli("sweep", harness(**harness_with))
    assert (result.exit_code, reason in result.stderr) == (3, True)
    assert "No fault could be scored" in result.stdout


@pytest.mark.parametrize(
    "command",
    [
        "sweep log.jsonl --json log.jsonl",
        "sweep agent.py:bench --csv ./agent.py",
        "check checkout --baseline kept.json --json kept.json",
        "inject checkout --step tool --checks kept.json --json kept.json",
        "diagnose log.jsonl --json log.jsonl",
        "diagnose checkout --against kept.json --html kept.json",
        "record agent.py:bench -o agent.py",
    ],
)
def test_no_output_replaces_an_input(cli, command):
    inputs = [Path(name) for name in ("log.jsonl", "agent.py", "kept.json")]
    for file in inputs:
        file.write_text("mine")
    result = cli(*command.split())
    assert result.exit_code == 2
    assert "would overwrite" in result.output
    assert {file.read_text() for file in inputs} == {"mine"}


@pytest.mark.parametrize(
    ("place", "key", "value"),
    [
        (lambda results: results["cases"][0], "answer_varies", None),
        (lambda results: results["cases"][0], "varying_steps", [3]),
        (lambda results: results["trials"][0], "blamed", 3),
        (lambda results: results["options"], "modes", None),
        (lambda results: results["source"], "target", 3),
        (lambda results: results, "complete", "false"),
    ],
)
def test_a_results_field_of_the_wrong_type_is_named(cli, harness, place, key, value):
    cli("sweep", harness(), "--modes", "bare", "--json", "results.json")
    results = json.loads(Path("results.json").read_text())
    place(results)[key] = value
    Path("results.json").write_text(json.dumps(results))
    result = cli("report", "results.json")
    assert result.exit_code == 2
    assert f'"{key}" cannot be' in result.output
