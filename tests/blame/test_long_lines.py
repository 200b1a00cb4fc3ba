from harness_lab.cli.report.culprit_text import _from_where_they_differ


def test_the_edit_of_a_long_line_is_brought_onto_the_screen():
    opening = "with client.chat.completions.stream(model=model, " + "option=1, " * 8
    shown = _from_where_they_differ([f"- {opening}turns[-12:])", f"+ {opening}turns[-4:])"])
    assert [line[:5] for line in shown] == ["- ...", "+ ..."]
    assert [line[-12:] for line in shown] == ["turns[-12:])", " turns[-4:])"]
    assert max(map(len, shown)) < 60
