"""`hl.attach`'s refusals, the `steps` command and the examples."""

import json
import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from attach.shops import SHOPS
from langgraph.graph import MessagesState, StateGraph

import harness_lab as hl
from harness_lab.adapters.attached.frameworks import FRAMEWORKS

EXAMPLES = ("langgraph_agent", "pydantic_ai_agent", "openai_agents_agent")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"layers": {"prise": "tool"}}, "did you mean 'price'"),
        ({"layers": ["price"]}, "layers maps"),
        ({"run": "streamed"}, "did you mean 'stream'"),
        ({"answers": len}, "unknown keyword 'answers'"),
    ],
)
@pytest.mark.parametrize("framework", SHOPS)
def test_a_misspelt_name_is_refused(framework, keywords, words):
    with pytest.raises(hl.UsageError, match=words):
        SHOPS[framework]().bench(**keywords)


@pytest.mark.parametrize("framework", SHOPS)
def test_layers_moves_a_step(framework):
    bench = SHOPS[framework]().bench(layers={"price": "catalogue"})
    assert bench.inject("catalogue", "raise").trial.blamed == "catalogue"


def test_what_is_no_agent_is_refused():
    with pytest.raises(hl.UsageError, match="function or method that runs"):
        hl.attach(object(), cases=["ink"])
    with pytest.raises(hl.UsageError, match="compile"):
        hl.attach(StateGraph(MessagesState), cases=["ink"])


@pytest.mark.parametrize("framework", SHOPS)
def test_a_missing_extra_is_one_line(framework, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    shop = SHOPS[framework]()
    monkeypatch.setattr(metadata, "version", absent)
    with pytest.raises(hl.UsageError, match=rf"pip install .*\[{framework}\]"):
        shop.bench()


@pytest.mark.parametrize("version", ["0.1.9", "30.0.0"])
@pytest.mark.parametrize("framework", SHOPS)
def test_an_untested_version_warns_and_goes_on(framework, version, monkeypatch):
    shop = SHOPS[framework]()
    monkeypatch.setattr(metadata, "version", lambda _: version)
    with pytest.warns(UserWarning, match=f"not tested with .* {version}") as warned:
        bench = shop.bench()

    assert [Path(warning.filename).name for warning in warned] == ["shops.py"]
    assert bench.inject("price", "raise").trial.blamed == "tool"


@pytest.mark.filterwarnings("ignore:hl.attach is not tested")
def test_an_adapter_that_fails_on_an_untested_version_points_to_a_callable(monkeypatch):
    one_line = r"^the adapter failed on pydantic-ai-slim 30.0 .*Attach a callable.*$"
    shop = SHOPS["pydantic-ai"]()
    monkeypatch.setattr(metadata, "version", lambda _: "30.0")
    bench = shop.bench()

    monkeypatch.setattr("harness_lab.adapters.pydantic_ai.request.InstructionPart", object)
    with pytest.raises(hl.UsageError, match=one_line):
        hl.run(bench.entry, "ink")
    del shop.agent._output_validators
    with pytest.raises(hl.UsageError, match=one_line):
        shop.bench()


def test_the_oldest_versions_are_declared_and_tested(root):
    declared = (root / "pyproject.toml").read_text()
    pinned = (root / "constraints-oldest.txt").read_text()
    oldest = {name: first for each in FRAMEWORKS for name, (first, _) in each.tested.items()}
    for distribution, first in {**oldest, "pydantic": "2.12", "click": "8.1"}.items():
        assert f'"{distribution}>={first}' in declared
        assert f"\n{distribution}=={first}." in pinned


@pytest.mark.parametrize("style", ["sync", "async", "stream"])
@pytest.mark.parametrize("framework", SHOPS)
def test_a_list_of_strings_is_a_conversation(framework, style):
    shop = SHOPS[framework]()
    bench = shop.bench(run=style)
    run = hl.run(bench.entry, ["ink", "again?"])
    *_, last_request = (call.args[0] for call in run.trace if call.step == "model")
    said = [(m["role"], m["content"]) for m in last_request if m["role"] != "system"]

    assert not run.diagnosis.detected
    assert [shop.answer(output) for output in run.output] == ["It costs 4.5"] * 2
    assert said[0] == ("user", "ink")
    assert said[-2:] == [("assistant", "It costs 4.5"), ("user", "again?")]
    assert bench.with_cases([["ink", "again?"]]).inject("price", "raise").trial.blamed == "tool"


@pytest.mark.parametrize("framework", SHOPS)
def test_a_function_that_drives_the_agent_gets_a_list_whole(framework):
    bench = SHOPS[framework]().bench(run=lambda agent, given, **_: given)

    assert hl.run(bench.entry, ["a", "b"]).output in (["a", "b"], {"messages": ["a", "b"]})


def test_attaching_one_framework_imports_no_other(root):
    program = (
        "import runpy, sys, harness_lab as hl\n"
        "names = {'langgraph', 'langchain_core', 'pydantic_ai', 'agents'}\n"
        "hl.attach\n"
        "print(sorted(names & set(sys.modules)))\n"
        "runpy.run_path(sys.argv[1])\n"
        "print(sorted(names & set(sys.modules)))\n"
    )
    example = root / "examples" / "pydantic_ai_agent.py"
    printed = subprocess.check_output([sys.executable, "-c", program, example], text=True)
    assert printed.splitlines() == ["[]", "['pydantic_ai']"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_example_runs_and_contracts_help(example, root, capsys):
    runpy.run_path(str(root / "examples" / f"{example}.py"), run_name="__main__")
    bare, contract = (int(line.split()[2]) for line in capsys.readouterr().out.splitlines())
    assert 0 < bare < contract


TARGET = """
from agents import Agent, WebSearchTool, function_tool
from attach.shops import Responses, agents_quote
import harness_lab as hl

@function_tool
def price(item: str) -> float:
    return 4.5

@function_tool
def refund(order: int):
    return "done"

agent = Agent("shop", model=Responses(agents_quote), tools=[price, refund, WebSearchTool()])
bench = hl.attach(agent, cases=["ink", "jam"], checks={"refund": {"contract": str}}, costly=True)
"""


def test_steps_lists_what_was_found_and_what_was_not(cli, tmp_path):
    (tmp_path / "attached_shop.py").write_text(TARGET)
    result = cli("steps", "attached_shop.py", "--json", "steps.json")
    listing = json.loads((tmp_path / "steps.json").read_text())

    assert result.exit_code == 0
    assert "never broken: refund" in result.output
    assert "Not instrumented: tool web_search" in result.output
    steps = {step["step"]: step for step in listing["steps"]}
    assert {name: step["calls"] for name, step in steps.items()} == {
        "history": 4,
        **{f"request:{part}": 4 for part in ("instructions", "tools", "handoffs", "settings")},
        "model": 4,
        "price": 2,
        "refund": 0,
    }
    assert steps["refund"]["checks"] == [{"channel": "contract", "rule": "str"}]
    assert [name for name, step in steps.items() if step["costly"]] == ["model"]
    assert [gap["name"] for gap in listing["not_instrumented"]] == ["tool web_search"]
    assert "Cases run: 0" in cli("steps", "attached_shop.py", "--cases", 0).output


def test_steps_lists_any_bench(cli, tmp_path):
    assert "context.schema.json" in cli("steps", "checkout").output
    (tmp_path / "failing_bench.py").write_text(
        "import harness_lab as hl\nbench = hl.Bench(hl.layer('tool')(lambda n: 1 / n), cases=[0])"
    )
    assert "Case 0 failed" in cli("steps", "failing_bench.py").output
