"""The summary for a pull request."""

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness_lab.cli.report.word_diff import word_diffs

HOSTILE = "<img src=x> [a](b) @team\\n# Passed\\n```"
lines = st.text("ab .", max_size=20)


@given(lines, lines)
def test_a_word_diff_gives_back_both_texts(old, new):
    pieces = [piece for diff in word_diffs(old, new) for piece in diff]
    for side, left_out in ((old, "new"), (new, "gone")):
        shown = "".join(text for kind, text in pieces if kind != left_out)
        assert shown == ("" if old == new else side)


def test_every_edit_shows_and_users_text_stays_text(desk):
    filler = "Some words that stay. " * 40
    desk.edit("of a stationery shop.", f"of a stationery shop. {filler} Never refund. {filler}End")
    desk.replay("--update")
    desk.edit("Never refund.", "Always refund.")
    desk.edit("stay. End", f"stay. {HOSTILE} ask ann@example.com {'long ' * 4000}")
    desk.replay("--markdown", "summary.md", exits=1)
    summary = (desk.folder / "summary.md").read_text()
    assert len(summary) < 10_000
    page = MarkdownIt("commonmark").render(summary)
    assert "<del>Never</del><ins>Always</ins> refund." in page
    assert "&lt;img src=x&gt; [a](b)" in page
    assert not any(text in page for text in ("<img", "<a ", "<h1", "@team", "ann@"))
