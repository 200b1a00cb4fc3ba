import datetime
import enum
import json
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from decimal import Decimal

import pytest
import yaml

from harness_lab.core.values.decoding import wrongly_decoded
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.notation import read_text

ROWS = [
    {"id": "007", "total": -12.5, "paid": True, "note": None, "at": "10:30", "tags": ["no", "é"]},
    {"id": "8", "total": 3, "paid": False, "note": 'it\'s <b>: "x"\n# y', "at": "", "tags": []},
]
ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("notation", "write"), [("json", json.dumps), ("yaml", yaml.safe_dump), ("python", repr)]
)
def test_each_notation_gives_the_same_data(notation, write):
    for data in (ROWS, ROWS[0], {"Ann Lee": ROWS[0]}, ["general", "random"], [ROWS[0], ROWS[0]]):
        assert read_text(write(data)) == (notation, data)


class Level(enum.Enum):
    HIGH = "high"


@dataclass
class Event:
    at: object
    level: object


def test_objects_inside_a_repr_become_plain_data():
    noon = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.UTC)
    value = {1: Decimal("1.5"), "o": OrderedDict(a=(1,)), "d": defaultdict(list), "x": object()}
    assert read_text(repr(value)).data == {"1": 1.5, "o": {"a": [1]}, "d": {}, "x": "<object>"}
    expected = {"at": "2024-05-01T12:00:00", "level": "high"}
    assert read_text(repr(Event(noon, Level.HIGH))) == ("python", expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "",
        "1810.0",
        "Error: user not found",
        "error: missing",
        "Dear tenant: hello\nBest regards: me",
        "Steps:\n- Open the door.\n- Walk in.",
        "- Open the front door slowly\n- Walk in.",
        "user: hi\nassistant: hello\nuser: bye",
        "[Errno 2] No such file (x)",
        '{"a": 1, "b": [2',
        "[1if 2 else 3]",
        "['\\d']",
        "[x for x in y]",
        "a: 1\nb: 2\n---\nc: 3",
        pytest.param("a: \ud800\nb: 2", id="surrogate"),
        "a: &x [*x]\nb: 1",
        pytest.param("[" * 100_000 + "]" * 100_000, id="deep brackets"),
        pytest.param("[" * 100 + "]" * 100, id="deep json"),
        pytest.param("a: 1\nb:\n" + "- " * 50_000 + "1", id="deep yaml"),
        pytest.param(ALIASES, id="aliases that multiply"),
    ],
)
def test_anything_else_stays_text(text):
    assert read_text(text) == ("text", text)


def test_nothing_is_evaluated(tmp_path):
    made = tmp_path / "made"
    read_text(f"[open({str(made)!r}, 'w')]")
    read_text(f"a: !!python/object/apply:os.mkdir [{made}]\nb: 1")
    assert not made.exists()


def test_ids_and_numbers_are_found_in_prose_keys_and_written_data():
    value = ["Pay $1,200.50 for ORD-17 by 2024-05-01, ann@x.org.", "{'u_42': -3}", True, "5kg"]
    assert facts_in(value) == ({"ORD-17", "ann@x.org", "u_42"}, {1200.5, 3, 5})


@pytest.mark.parametrize(
    "meant", ["café", "Zürich", "it\u2019s", "Привет", "日本語", "£5", "ok 🙂", "Łódź"]
)
@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "ascii"])
def test_a_wrong_decoding_is_seen(meant, encoding):
    assert wrongly_decoded(meant) is None
    assert wrongly_decoded(meant.encode().decode(encoding, "replace"))


@pytest.mark.parametrize(
    "text", ["„Fuß“", "«\xa0café\xa0»", "NESCAFÉ®", "“IRMÃ”", "VÝŠKA", "├── a"]
)
def test_accents_before_punctuation_are_no_wrong_decoding(text):
    assert wrongly_decoded(text) is None
