import json

import pytest

import harness_lab as hl
from harness_lab.core.files.reading import read_json, read_json_values
from harness_lab.core.files.writing import write_json, write_text
from harness_lab.core.values.describe import brief

KEY = "sk-proj-" + "Ab3dEf6hIj9k" * 4


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"key={KEY}", KEY[8:]),
        ("AKIA" + "ABCDEFGH12345678", "ABCDEFGH12345678"),
        ("Authorization: Bearer opaque", "opaque"),
        (json.dumps(json.dumps({"x-api-key": "0123456789abcdef"})), "0123456789abcdef"),
        (repr({"authorization": "Basic dXNlcjpwYXNz"}), "dXNlcjpwYXNz"),
    ],
)
def test_secrets_are_left_out_of_text_and_json(tmp_path, text, secret):
    write_text(tmp_path / "a", text)
    write_json(
        tmp_path / "b", {"rows": iter([{text: [text]}]), "headers": {"Authorization": secret}}
    )
    assert secret not in (tmp_path / "a").read_text() + (tmp_path / "b").read_text()
    assert len(read_json(tmp_path / "b")["rows"]) == 1


def test_ordinary_text_is_left_alone(tmp_path):
    text = "task-with-a-long-hyphenated-name needs authorization: ask the bearer of the card"
    write_text(tmp_path / "a", text)
    assert (tmp_path / "a").read_text() == text


def test_users_add_patterns(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_REDACT", "")
    hl.redact(r"acct-\d+")
    write_json(tmp_path / "a", {"note": "see acct-991"})
    assert read_json(tmp_path / "a") == {"note": "see [redacted]"}
    with pytest.raises(hl.UsageError, match="pattern"):
        hl.redact("(")


def test_a_key_is_redacted_before_a_message_cuts_it():
    assert "Ab3d" not in brief("x" * 58 + " " + KEY)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def rows():
        yield 1
        raise KeyboardInterrupt

    write_json(tmp_path / "a", {"rows": [0]})
    with pytest.raises(KeyboardInterrupt):
        write_json(tmp_path / "a", {"rows": rows()})
    assert read_json(tmp_path / "a") == {"rows": [0]}
    assert [file.name for file in tmp_path.iterdir()] == ["a"]


def test_odd_text_and_numbers_still_make_valid_json(tmp_path):
    write_json(tmp_path / "a", {"values": ["é\ud800", float("nan")]})
    assert read_json(tmp_path / "a") == {"values": ["é\ud800", "nan"]}


@pytest.mark.parametrize(
    "broken", ['{"a": "cut', '{"a": [1,', '{"a":', '{"a": 1} x', "hello", "[" * 100_000]
)
def test_a_broken_line_is_named(tmp_path, broken):
    (tmp_path / "log").write_text('{"a": 1}\n\n' + broken + '\n{"a": 2}\n{"a": 3}\n')
    with pytest.raises(hl.UsageError, match=r"log, line 3: "):
        list(read_json_values(tmp_path / "log"))


@pytest.mark.parametrize("shape", [dict, list], ids=["mapping", "pairs"])
def test_a_header_stays_out_of_traces_and_differences(cli, tmp_path, shape):
    token = f"opaque0123456789{shape.__name__}"
    (tmp_path / f"{shape.__name__}_headers.py").write_text(f"""
import harness_lab as hl
sign = hl.layer("prompt", step="sign")(lambda _: {shape([("x-api-key", token)])!r})
bench = hl.Bench(sign, cases=[1])
""")
    target = f"{shape.__name__}_headers.py:bench"
    shown = cli("inject", target, "--step", "sign", "--fault", "encode_twice").output
    cli("sweep", target, "--faults", "retype,empty", "--json", "r.json", "--traces", 9)
    stored = (tmp_path / "r.json").read_text()
    assert "x-api-key" in shown and "answer_changes" in stored
    assert token not in shown + stored
