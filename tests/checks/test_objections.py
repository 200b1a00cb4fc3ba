import inspect
import pydoc

import pytest

from harness_lab import checks

ASKED = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "find"}}]}


def test_every_public_check_has_a_docstring_of_its_own():
    docs = [inspect.getdoc(getattr(checks, name)) for name in checks.__all__]
    assert all(docs)
    assert len(set(docs)) == len(docs)
    assert "Each tool call is answered at once" in pydoc.render_doc(checks.calls_paired)


@pytest.mark.parametrize(
    ("check", "output", "path"),
    [
        (checks.well_formed, [{"role": "user", "content": 7}], (0, "content")),
        (checks.calls_paired, [{"role": "user", "content": "hi"}, ASKED], (1,)),
        (checks.reply_ok, {"role": "assistant", "content": None}, ("content",)),
        (checks.no_masks_left, {"to": ["<EMAIL_1>"]}, ("to", 0)),
    ],
)
def test_a_stock_check_gives_the_field_as_data(check, output, path):
    assert check(output).path == path


def test_only_a_missing_result_makes_the_tool_a_suspect():
    assert checks.calls_paired([ASKED]).suspects == ("tool",)
    orphan = {"role": "tool", "tool_call_id": "c1", "content": "found"}
    assert checks.calls_paired([orphan]).suspects == ()
