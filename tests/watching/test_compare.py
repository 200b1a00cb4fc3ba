"""Watch a healthy program, write a bug into it, watch again, and compare."""

import json
import runpy
import sys

import pytest
from watching.recorded import runs_in
from watching.shop_bugs import BUGS, shop_model, write_app

import harness_lab as hl


@pytest.fixture
def watched(model, tmp_path, monkeypatch):
    model.script = shop_model

    def run(name, kind, *flags, bug=None, **options):
        monkeypatch.setattr(sys, "argv", ["shop_app.py", kind, model.url, *flags])
        with hl.watch(tmp_path / name, **options):
            runpy.run_path(str(write_app(tmp_path, bug)))
        return tmp_path / name

    return run


@pytest.mark.parametrize(
    "program",
    ["openai", "anthropic stream", "langgraph stream", "pydantic_ai", "openai_agents stream"],
)
def test_compare_names_the_layer_of_each_bug(cli, watched, tmp_path, program):
    good = watched("good.jsonl", *program.split())
    runs = runs_in(good)
    assert [(len(run.trace.of_layer("model")), run.findings) for run in runs] == [(2, ())] * 5
    assert cli("compare", good, watched("again.jsonl", *program.split())).exit_code == 0
    for layer in BUGS:
        new = watched(f"{layer}.jsonl", *program.split(), bug=layer)
        assert cli("compare", good, new, "--json", "out.json").exit_code == 1
        assert json.loads((tmp_path / "out.json").read_text())["incidents"][0]["layer"] == layer


def test_checks_learned_from_watched_runs_report_a_bug_as_it_happens(cli, watched, model):
    good = watched("good.jsonl", "openai")
    assert cli("diagnose", good).exit_code == 0
    assert cli("learn", good, "-o", "checks.json").exit_code == 0
    found = []
    watched("again.jsonl", "openai", checks="checks.json", on_finding=found.append)
    assert found == []
    watched("new.jsonl", "openai", bug="prompt", checks="checks.json", on_finding=found.append)
    assert {(f.layer, f.step) for f in found} == {("prompt", "request:instructions")}
