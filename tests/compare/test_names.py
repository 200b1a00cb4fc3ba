"""Reports name agents, tools and runs as their user knows them."""

import json
import re
from pathlib import Path

import pytest
from compare.recordings import Program

from harness_lab.cli.report.step_titles import nth_call

MADE_UP = re.compile(r"side\d|@code|(tool|model|request):\w|call \d")


class Team(Program):
    """After each conversation, a writer sums it up."""

    writer = None

    def converse(self, case):
        printed = super().converse(case)
        messages = [
            {"role": "system", "content": self.bug("brief", "Write it up.")},
            {"role": "user", "content": printed},
        ]
        self.ask(messages, {"role": "assistant", "content": f"Report {case}"})
        del self.lines[-1]["request"]["tools"]
        self.lines[-1]["agent"] = self.writer
        return printed


@pytest.mark.parametrize(
    ("writer", "named"), [("Writer", "Writer"), (None, 'the agent told "Write it up."')]
)
def test_no_report_has_a_name_that_we_made_up(cli, monkeypatch, writer, named):
    def bug(place, value):
        return {"brief": "Write it up. In French.", "number": 0}.get(place, value)

    monkeypatch.setattr(Team, "writer", writer)
    for name, team in (("good.jsonl", Team()), ("new.jsonl", Team(bug=bug))):
        Path(name).write_text("".join(f"{json.dumps(line)}\n" for line in team.lines))
    compared = cli("compare", "good.jsonl", "new.jsonl", "--html=c.html", "--markdown=c.md").output
    diagnosed = cli("diagnose", "new.jsonl", "--against=good.jsonl").output
    for said in (compared, diagnosed):
        assert "tool look_up" in said
        assert "Where is parcel 101" in said
        assert named.removesuffix('."') in " ".join(said.split())
    page = Path("c.html").read_text().partition("<main>")[2].partition("</main>")[0]
    for text in (compared, diagnosed, page, Path("c.md").read_text()):
        assert MADE_UP.search(text) is None, text

    assert "tool:look_up" in cli("compare", "good.jsonl", "new.jsonl", "--verbose").output
    ignoring = cli("compare", "good.jsonl", "new.jsonl", "--ignore=look_up").output
    assert "the output of tool look_up" not in ignoring


def test_calls_are_counted_from_one():
    assert [nth_call(index) for index in (0, 1, 2, 10, 20)] == [
        "",
        "2nd call",
        "3rd call",
        "11th call",
        "21st call",
    ]
