"""Spans and traces that other tools exported. Their tool calls were counted in the files."""

import json
import re

import pytest
from diagnose.chats import save

from harness_lab.chat.logs.conversations import read_log

TOOL_CALLS = {
    "any-agent-spans": 2,
    "genai-sdk-spans": 5,
    "jaeger": 0,
    "langfuse": 1,
    "openinference-spans": 4,
    "tempo-otlp": 1,
}
FLAT_CALL = re.compile(r"(llm\.input_messages|gen_ai\.prompt)\.2\.")


@pytest.fixture
def formats(conversations):
    folder = conversations.parent / "formats"
    if not folder.is_dir():
        pytest.skip("no real exports beside the real conversations")
    return folder


def without_a_call(value):
    """Takes the first call out of every request that has one."""
    if isinstance(value, list):
        kept = (v for v in value if not (isinstance(v, dict) and FLAT_CALL.match(v.get("key", ""))))
        return list(map(without_a_call, kept))
    if not isinstance(value, dict):
        return value
    kept = {key: without_a_call(v) for key, v in value.items() if not FLAT_CALL.match(key)}
    for key, at in (("gen_ai.input.messages", 2), ("input", 1)):
        if isinstance(kept.get(key), str) and isinstance(listed := json.loads(kept[key]), list):
            kept[key] = json.dumps(listed[:at] + listed[at + 1 :])
    return kept


@pytest.mark.parametrize("name", TOOL_CALLS)
def test_each_export_is_healthy_until_a_call_is_taken_out(diagnose, formats, name):
    path = formats / f"{name}.json"
    assert sum(run.tool_calls for run in read_log(path)) == TOOL_CALLS[name]
    assert {found["detected"] for found in diagnose(str(path)).all} == {False}
    # These two hold no request with a call in it.
    if name not in ("any-agent-spans", "jaeger"):
        damaged = save("damaged.json", without_a_call(json.loads(path.read_text())))
        assert {found["layer"] for found in diagnose(damaged).all} == {"context"}


def test_real_instrumentations(diagnose, formats):
    paths = sorted((formats / "spans").glob("*.json"))
    assert paths
    for path in paths:
        expected = (1, "context") if "orphan" in path.name else (0, None)
        found = diagnose(str(path))
        assert (found.code, found.first["layer"]) == (
            (3, None) if "default" in path.name else expected
        ), path.name
