"""What holds for any way of cutting a change into edits."""

import ast
from pathlib import Path

from blame.printing import source_of
from hypothesis import given
from hypothesis import strategies as st

from harness_lab.analysis.blame.grouping import LEVELS, by_statement
from harness_lab.analysis.blame.lines import Language, lines_of
from harness_lab.analysis.blame.mixing import Mixer
from harness_lab.analysis.blame.statements import lines_not_run

STATEMENTS = [
    "total += 1",
    "total *= 3  # a comment",
    "if total % 2:\n    total += LIMIT\nelse:\n    total -= 2",
    "for step in range(3):\n    total += step",
    'total += len("""one\n\n# two""")',
    "total = max(\n    total,\n    7,\n)",
]


@st.composite
def programs(draw):
    """Each function calls some that stand before it."""
    text, names = f"LIMIT = {draw(st.integers(1, 3))}\n", []
    for name in draw(st.lists(st.sampled_from(["ant", "bee", "cat", "dog"]), unique=True)):
        calls = [f"total = {other}(total)" for other in sorted(names) if other < name]
        body = draw(st.lists(st.sampled_from(STATEMENTS + calls), max_size=4))
        body.append("return total")
        text += f"\ndef {name}(total):\n" + "".join(
            f"    {x}\n" for s in body for x in s.split("\n")
        )
        names.append(name)
    return (text + f"\nRESULT = [{', '.join(f'{name}(1)' for name in names)}]\n").encode()


def mixer_of(old, new, name="app.py", **options):
    return Mixer(source_of({name: old}, {name: new}).files, **options)


def result_of(content):
    scope = {}
    exec(content, scope)  # noqa: S102
    return scope["RESULT"]


@given(programs(), programs())
def test_with_every_edit_undone_a_program_does_what_it_did(old, new):
    mixer = mixer_of(old, new)

    assert mixer.files_without([]) == {}
    assert result_of(mixer.files_without(mixer.edits).get(Path("app.py"), new)) == result_of(old)


@given(programs(), programs())
def test_each_statement_can_be_undone_alone_with_no_name_missing(old, new):
    mixer = mixer_of(old, new)

    for statement in by_statement(mixer.edits):
        tree = ast.parse(mixer.files_without(statement).get(Path("app.py"), new))
        defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        called = {node.func.id for node in ast.walk(tree) if isinstance(node, ast.Call)}
        assert called - {"len", "max", "range"} <= defined


@given(programs(), programs())
def test_each_level_has_every_edit_once(old, new):
    edits = mixer_of(old, new).edits

    for level in LEVELS:
        grouped = [edit for group in level.groups_of(edits) for edit in group]
        assert (len(grouped), set(grouped)) == (len(edits), set(edits))


TEXTS = st.lists(
    st.sampled_from([b"a", b"b c", b"\n", b"\r\n", b"\xff", b"\xef\xbb\xbf", b"\0", b"#"])
)


@given(TEXTS.map(b"".join), TEXTS.map(b"".join))
def test_any_text_comes_back_byte_for_byte(old, new):
    mixer = mixer_of(old, new, "prompt.md")

    assert mixer.files_without(mixer.edits).get(Path("prompt.md"), new) == old


@given(st.text("'\"`#/*{}$\\\nfa= "), st.sampled_from(Language))
def test_code_is_told_from_strings_without_moving_anything(text, language):
    lines = lines_of(text, language)

    assert "".join(line.text for line in lines) == text
    assert all(len(line.code) == len(line.text) for line in lines)


def test_comments_layout_and_a_byte_order_mark_make_no_edit():
    old = b"import os, sys\ndef f(a):\n    return {'a': a}\n"
    new = b"\xef\xbb\xbfimport sys\r\nimport os\r\n"
    new += b'# Why.\r\ndef f(\r\n  a,\r\n):\r\n  return {"a": a}'

    assert mixer_of(old, new).edits == []


def test_a_line_that_looks_like_a_comment_in_a_prompt_is_an_edit():
    (edit,) = mixer_of(b'P = """\n# Be kind\n"""\n', b'P = """\n# Be curt\n"""\n').edits

    assert edit.at == 2


def test_a_statement_has_run_if_any_of_its_lines_has():
    text = 'def f(a):\n    """Doc."""\n    if a:\n        return """x\n        y"""\n'
    text += "    return (\n        2\n    )\n"

    assert lines_not_run(text, {1, 3, 4}) == {6, 7, 8}
