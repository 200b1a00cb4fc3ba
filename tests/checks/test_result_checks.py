import pytest
from checks.chat import assistant, mcp_result
from mcp.types import CallToolResult

import harness_lab as hl
from harness_lab import checks

DENIED = mcp_result("Error: denied", isError=True)
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("output", "raw", "kept"),
    [
        ("2", mcp_result("2"), True),
        ("Error: is the first word", mcp_result("Error: is the first word", isError=False), True),
        ({"status": "error"}, DENIED, True),
        ("The tool failed. Error: denied", DENIED, True),
        ({"ok": False}, CallToolResult.model_validate(DENIED), True),
        ("Error: denied", DENIED, False),
        ({"status": "success"}, CallToolResult.model_validate(DENIED), False),
        ({"is_error": True}, mcp_result("Error: is the first word"), False),
        ("fine", "no result in here", False),
    ],
)
def test_status(output, raw, kept):
    assert (checks.status_kept(output, raw) is True) == kept


@pytest.mark.parametrize(
    ("output", "raw", "kept"),
    [
        ("one\ntwo", mcp_result("one", "two"), True),
        ('["a\\nb", "c"]', mcp_result("a\nb", "c"), True),
        ([{"n": 1}, {"n": 2}], mcp_result('{"n": 1}', '{"n": 2}'), True),
        ("2", mcp_result("2", structuredContent={"result": 2}), True),
        ({"result": 2}, mcp_result("2", structuredContent={"result": 2}), True),
        ({"n": 2}, mcp_result("There are two", structuredContent={"n": 2}), True),
        ("[image]", {"content": [IMAGE]}, True),
        ("ink, jam", [{"name": "ink", "qty": 1}, {"name": "jam", "qty": 1}], True),
        ("1 ink", [{"name": "ink", "qty": 1}, {"name": "jam", "qty": 1}], False),
        ("12", mcp_result("12", "2"), False),
        ("a chart", {"content": [{"type": "text", "text": "a chart"}, IMAGE]}, False),
        ("fine", "no result in here", False),
    ],
)
def test_items(output, raw, kept):
    assert (checks.items_kept(output, raw) is True) == kept


def test_the_result_may_come_from_a_nested_step():
    @hl.layer("server")
    def request(name):
        return DENIED

    @hl.layer("tool", relation=[checks.items_kept, checks.status_kept])
    def adapter(name):
        return request(name)["content"][0]["text"]

    assert "a failure came out as a success" in hl.run(adapter, "delete").diagnosis.message


@pytest.mark.parametrize(
    "verdict",
    [True, False, None, "PASS", "undecided", {"pass": None}, (False, "why"), {"verdict": "fail"}],
)
def test_clear_verdicts(verdict):
    assert checks.verdict_clear(verdict) is True


@pytest.mark.parametrize("verdict", ["It looks fine to me", "", {}, 0.7, {"pass": "maybe"}])
def test_unclear_verdicts(verdict):
    assert isinstance(checks.verdict_clear(verdict), str)


@pytest.mark.parametrize(
    ("verdict", "reply", "follows"),
    [
        (False, '{"correct": false}', True),
        (False, "That is not correct.", True),
        (False, "No.", True),
        (True, assistant("VERDICT: PASS"), True),
        (False, "Score: 2/10", True),
        (None, "I have no idea", True),
        (False, "I have no idea", False),
        (False, "", False),
        (False, '```json\n{"correct": true}\n```', False),
        (True, '{"correct": false}', False),
    ],
)
def test_a_verdict_follows_the_judge(verdict, reply, follows):
    assert (checks.verdict_follows_judge(verdict, reply) is True) == follows
