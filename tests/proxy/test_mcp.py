import json
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

import harness_lab as hl
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.tool import parts_agree
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.running import execute
from harness_lab.sweep.faults.catalogue import operators
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

REAL = [sys.executable, str(Path(__file__).with_name("real_server.py"))]
PLAIN = [sys.executable, "-S", str(Path(__file__).with_name("plain_server.py"))]
WRAPPER = [sys.executable, "-m", "harness_lab", "proxy", "--mcp"]


def client_of(command, mode="auto", **options):
    return Client(StdioServerParameters(command=command[0], args=command[1:], **options), mode=mode)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_real_client_and_server_work_through_the_command(tmp_path, mode):
    report, key, progress = tmp_path / "report.json", "sk-proj-Fake0123456789abcdefghij", []

    async def note(done, total, message):
        progress.append(done)

    async def session(case):
        command = [
            *WRAPPER,
            "--json",
            str(report),
            "--fault",
            "mcp_tool_error",
            "--call",
            "2",
            "--",
            *REAL,
        ]
        async with client_of(command, mode, env={"SUFFIX": "!"}) as client:
            assert len((await client.list_tools()).tools) == 3
            long = await client.call_tool("echo", {"text": "é" * 200_000}, progress_callback=note)
            assert long.structured_content == {"result": "é" * 200_000 + "!"}
            assert len((await client.call_tool("counts", {})).content) == 3
            assert (await client.call_tool("order", {"number": 1})).is_error
            assert (await client.call_tool("order", {"number": 1})).structured_content[
                "total"
            ] == 4.5
            assert (await client.call_tool(key, {})).is_error

    assert hl.run(session, None).error is None
    assert progress == [1]
    assert key not in report.read_text()
    layers = [row["layer"] for row in json.loads(report.read_text())["diagnoses"]]
    assert layers == [None, None, "tool", None, "tool"]


def test_every_fault_with_the_real_client_and_server():
    calls = {
        name: ("order", {"number": 1})
        for name, op in operators().items()
        if op.family == "MCP reply"
    }
    calls |= {"mcp_first_block_only": ("counts", {}), "mcp_clear_error": ("absent", {})}
    seen = {}

    def next_fault(step, index):
        point = InjectionPoint(step.layer, step.name, operators()[list(calls)[len(seen)]], 0)
        return Injection(point)(step, index)

    async def session(case):
        with hl.mcp_proxy(REAL) as command:
            async with client_of(command) as client:
                await client.list_tools()
                for fault, call in calls.items():
                    try:
                        wait = 1 if fault == "mcp_no_reply" else None
                        seen[fault] = await client.call_tool(*call, read_timeout_seconds=wait)
                    except Exception as error:
                        seen[fault] = error

    run = execute(session, None, MODES["contract"], CheckSet.of(None), next_fault)
    assert run.error is None
    assert seen["mcp_tool_error"].is_error
    assert isinstance(seen["mcp_rpc_error"], MCPError)
    assert "timed out" in str(seen["mcp_no_reply"]).lower()
    assert [block.text for block in seen["mcp_first_block_only"].content] == ["3"]
    assert "did not return structured content" in str(seen["mcp_drop_structured"])
    assert "Invalid structured content" in str(seen["mcp_break_schema"])
    assert seen["mcp_stdout_noise"].structured_content == {"item": "ink", "total": 4.5}
    assert not seen["mcp_clear_error"].is_error
    both = seen["mcp_parts_disagree"]
    assert json.loads(both.content[0].text) != both.structured_content
    unnoticed = {fault for fault, call in zip(calls, run.trace, strict=True) if not call.failure}
    assert unnoticed == {"mcp_no_reply", "mcp_clear_error"}


def test_mcp_faults_are_swept_and_scored():
    async def total(case):
        with hl.mcp_proxy(PLAIN, name="shop") as command:
            async with client_of(command, "legacy") as client:
                await client.list_tools()
                result = await client.call_tool("counts", {})
        return sum(int(block.text) for block in result.content)

    results = hl.Bench(total, cases=[0], allow_effects=True).sweep(modes="bare,contract")
    assert {(trial.layer, trial.step) for trial in results.trials} == {("tool", "shop.counts")}
    assert {t.operator: t.outcome for t in results.trials if t.mode == "bare"} == {
        "mcp_tool_error": "unattributed",
        "mcp_rpc_error": "unattributed",
        "mcp_first_block_only": "silent_wrong",
        "mcp_drop_structured": "unattributed",
        "mcp_break_schema": "unattributed",
        "mcp_stdout_noise": "unnoticed",
        "mcp_parts_disagree": "unnoticed",
    }
    assert [t.outcome for t in results.trials if t.mode == "contract"] == ["localized"] * 7


def call(number, name, **arguments):
    params = {"name": name, "arguments": arguments}
    return (
        json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
        + "\n"
    )


def piped(command, *lines):
    return subprocess.run(command, input="".join(lines), capture_output=True, text=True)


def test_lines_pass_unchanged_and_real_noise_is_blamed():
    asking = '{ "id": ID,"jsonrpc":"2.0", "result": {"resultType": "input_required"} }'
    own_request = '{"jsonrpc": "2.0", "id": ID, "method": "ping"}'
    lines = [
        call(1, "say", lines=["loading", own_request, asking]),
        call("1", "say", lines=[asking]),
    ]
    wrapped, direct = piped([*WRAPPER, "--", *PLAIN], *lines), piped(PLAIN, *lines)
    assert wrapped.stdout == direct.stdout
    assert wrapped.stderr.count("\n") == 1
    assert "request 0: tool by contract" in wrapped.stderr
    assert wrapped.returncode == 1


def test_a_server_that_dies_is_blamed_and_its_exit_code_is_kept():
    def entry(case):
        with hl.mcp_proxy(PLAIN) as command:
            return piped(command, call(1, "exit"))

    run = hl.run(entry, None)
    assert (run.output.returncode, run.output.stdout, run.output.stderr) == (7, "", "")
    assert (run.diagnosis.layer, run.diagnosis.step) == ("tool", "mcp.exit")


def test_a_tool_that_never_answers_is_named_by_the_steps_timeout():
    def entry(case):
        with hl.mcp_proxy(PLAIN) as command:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            with process:
                print(call(1, "say", lines=[]), end="", file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

    run = hl.run(entry, None, checks={"mcp.say": {"timeout": 0.05}})
    assert "no result within" in run.output["error"]["message"]
    assert (run.diagnosis.layer, run.diagnosis.channel) == ("tool", "timeout")


@pytest.mark.parametrize(
    ("texts", "structured", "agree"),
    [
        (["2"], {"result": 2}, True),
        (["2"], {"result": "2"}, True),
        (["2"], {"result": 3}, False),
        (['{"result": 2}'], {"result": 2}, True),
        (["Found two orders"], {"result": ["a", "b"]}, True),
        (["Done"], {"result": "ok"}, True),
        (['{"total": 4.5}', "See above"], {"total": 4.5}, True),
        (['{"total": 4.5}'], {"total": 4.5, "item": "ink"}, True),
        (['{"item": "ink"}'], {"item": "jam"}, False),
        (["[1, 2]"], [1, 2], True),
        (["[1, 2]", "[3]"], {"result": [[1, 2], [3]]}, True),
        (["[1, 2]"], {"result": [[1, 2]]}, True),
        (["a"], {"result": ["a", "b"]}, False),
        ([], {"result": []}, True),
    ],
)
def test_when_text_and_structured_parts_disagree(texts, structured, agree):
    content = [{"type": "text", "text": text} for text in texts]
    reply = McpReply({"content": content, "structuredContent": structured})
    assert (parts_agree(reply) is True) == agree
