"""Logs as they are kept, and what the commands say that they read."""

import gzip
import json
import tracemalloc
import warnings
from pathlib import Path

import pytest
from diagnose.chats import anthropic_chat, openai_chat, save

import harness_lab as hl
from harness_lab.chat.logs.conversations import Log, read_conversations
from harness_lab.core.files.reading import read_json_values

LINES = "".join(json.dumps(openai_chat(n), ensure_ascii=False) + "\n" for n in range(3))
NARROW = ["--modes", "contract", "--layers", "tool", "--faults", "empty"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def document(name="out.json"):
    return json.loads(Path(name).read_text())


def with_unknown_block(number=9):
    chat = anthropic_chat(number)
    chat["messages"][1]["content"][1]["type"] = "hologram_use"
    return chat


@pytest.fixture
def kept():
    """A folder and a file: seven runs, a broken line, a run that cannot be read, and no log."""
    Path("logs/old").mkdir(parents=True)
    Path("logs/old/a.jsonl.gz").write_bytes(gzip.compress(LINES.encode("utf-16")))
    Path("logs/README.md").write_text("# Logs\n")
    Path("logs/.DS_Store").write_bytes(b"\0\1")
    save("logs/odd.jsonl", with_unknown_block())
    lines = [json.dumps(openai_chat(number)) for number in range(3, 7)]
    Path("b.jsonl").write_text("\n".join(['{"messages": [{"ro', *lines]))
    return "logs", "b.jsonl", "--skip-bad"


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_packing_encoding_and_joining_change_nothing(pack, encoding):
    Path("log").write_bytes(pack(LINES.replace("\n", "\r\n").encode(encoding)) * 2)
    assert [c.messages for c in read_conversations("log")] == [*map(openai_chat, range(3))] * 2


def test_values_are_whole_across_the_pieces_of_a_file():
    values = [{"n": n, "rows": ["ü" * 50] * (n % 7) ** 4} for n in range(30)]
    texts = [json.dumps(v, indent=v["n"] % 2 or None, ensure_ascii=False) + "\n" for v in values]
    Path("log").write_text("".join(texts), encoding="utf-8")
    lines = [1 + "".join(texts[:n]).count("\n") for n in range(30)]
    assert list(read_json_values("log")) == list(zip(lines, values, strict=True))


@pytest.mark.parametrize(
    "words",
    [
        ["diagnose"],
        ["steps"],
        ["faults"],
        ["sweep", *NARROW],
        ["check", "--update", "--baseline", "base.json", *NARROW],
        ["inject", "--step", "tool", "--mode", "contract"],
        ["hunt", "--trials", "2"],
        ["advise", "--proof-cases", "1", "--faults", "empty"],
    ],
    ids=lambda words: words[0],
)
def test_each_command_says_what_it_read_and_what_not(cli, kept, words):
    shown = " ".join(cli(*words, *kept, "--json", "out.json").output.split())
    assert "Read logs b.jsonl as " in shown and "8 runs, 16 model calls" in shown
    assert all(name in shown for name in ("hologram_use", "b.jsonl, line 1", "README.md"))
    read = document()["read"]
    assert (read["files"], read["runs"], read["tool_calls"], read["skipped_lines"]) == (3, 8, 7, 1)
    assert (read["unknown"], read["not_logs"]) == ({"hologram_use": 1}, ["logs/README.md"])


def test_record_learn_and_compare_leave_out_a_run_that_they_cannot_read(cli, kept):
    assert "Wrote 7 traces" in cli("record", *kept, "-o", "traces.jsonl").output
    learned = cli("learn", *kept, "-o", "checks.json").output
    assert "hologram_use" in learned and "sweep logs b.jsonl --skip-bad --modes" in learned
    words = ["traces.jsonl", "logs", "--new", "b.jsonl", "--skip-bad", "--json", "out.json"]
    assert "hologram_use" in cli("compare", *words).output
    assert (document()["runs"]["new"], document()["incidents"]) == (7, [])
    assert document()["read"]["good"]["formats"] == {"stored traces": 7}


def test_a_run_with_an_unknown_block_is_not_judged(cli, diagnose):
    log = save("odd.jsonl", with_unknown_block(1))
    for found in diagnose(log), diagnose(log, "--against", save("good.jsonl", anthropic_chat(1))):
        assert (found.code, found.first["status"], found.first["findings"]) == (
            3,
            "cannot_judge",
            [],
        )
        assert "hologram_use" in found.first["message"]
    assert cli("sweep", log).exit_code == 3


def test_workers_read_the_same_files(cli, kept):
    result = cli("sweep", *kept, *NARROW, "--workers", 1, "--json", "logs/out.json")
    assert (result.exit_code, len(document("logs/out.json")["cases"])) == (0, 7)
    assert document("logs/out.json")["source"]["more_targets"] == ["b.jsonl"]


def test_a_sweep_resumes_only_while_the_folder_is_the_same(kept):
    def resume():
        bench = hl.load_bench(["logs", "b.jsonl"], skip_bad=True)
        return bench.sweep(modes="contract", faults="empty", journal="logs/j.journal", resume=True)

    assert resume().trials == resume().trials
    save("logs/more.jsonl", openai_chat(7))
    with pytest.raises(hl.UsageError, match="target or checks file"):
        resume()


def test_stored_traces_are_read_as_logs_are(cli, diagnose):
    cli("record", save("log.jsonl", openai_chat()), "-o", "traces.jsonl")
    Path("kept").mkdir()
    Path("kept/a.gz").write_bytes(gzip.compress(b"{\n" + Path("traces.jsonl").read_bytes()))
    Path("kept/b.jsonl").write_text(Path("traces.jsonl").read_text() + '{"for', encoding="utf-16")
    found = diagnose("kept/a.gz", "kept", "--skip-bad")
    assert "as stored traces: 2 runs" in found.text and "Skipped 2 broken lines" in found.text


@pytest.mark.parametrize(
    "broken",
    [
        b'{"messages": [',
        b'{"messages": [{"role": "user", "content": "Z\xc3',
        b'[{"role": "user", "content": "Z\xfcrich"}]',
        b"2025-03-01 12:00 started",
        b'{"level": "info"}',
        b"[" * 200 + b"]" * 200,
    ],
    ids=["cut", "cut in a letter", "latin-1", "text", "other JSON", "deep"],
)
def test_a_broken_line_is_refused_or_counted(broken):
    Path("logs").mkdir()
    Path("logs/a.jsonl").write_bytes((LINES.encode() + broken + b"\n") * 2)
    with pytest.raises(hl.UsageError, match=r"a\.jsonl, line 4"):
        hl.log_bench("logs")
    bench = hl.log_bench("logs", skip_bad=True)
    assert len(bench.cases) == 6 and "Skipped 2 broken lines" in bench.notes[-1]


def test_no_part_of_a_broken_indented_value_is_taken_for_a_run():
    whole = json.dumps({"messages": openai_chat()}, indent=2) + "\n"
    Path("log.json").write_text(whole.replace('"system"', "system") + whole)
    log = Log("log.json", skip_bad=True)
    assert (len(list(log.runs())), log.tally.skipped_lines) == (1, whole.count("\n"))


def test_a_gzip_file_that_was_cut_gives_what_it_has_only_if_asked():
    Path("log.gz").write_bytes(gzip.compress(LINES.encode(), 0)[:-100])
    with pytest.raises(hl.UsageError, match="cut off or damaged"):
        hl.log_bench("log.gz")
    assert len(hl.log_bench("log.gz", skip_bad=True).cases) == 2


@pytest.mark.parametrize("text", [LINES * 1000, '"' + "a" * (2 << 20)], ids=["lines", "one line"])
def test_the_size_limit_holds_after_unpacking_and_before_any_run(monkeypatch, text):
    monkeypatch.setattr("harness_lab.core.files.limits.LARGEST_FILE", 1 << 20)
    Path("log.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(hl.UsageError, match="unpacked: larger than the limit of 1 MiB"):
        next(Log("log.gz", skip_bad=True).runs())


def test_a_format_number_that_a_tool_rewrote_is_named(cli):
    log = save("traces.jsonl", {"format": 1.0, "kind": "trace"})
    assert '"format" cannot be 1.0' in cli("diagnose", log).output


def test_a_checks_file_has_its_own_limit_after_unpacking(cli):
    Path("checks.json.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 65)
    result = cli("diagnose", save("log.jsonl", openai_chat()), "--checks", "checks.json.gz")
    assert "unpacked: larger than the limit of 64 MiB" in result.output


@pytest.mark.parametrize(
    "kept", [gzip.compress(b"{}\n"), "{}\n".encode("utf-16")], ids=["gz", "16"]
)
def test_no_trace_is_added_to_a_file_that_it_would_spoil(kept):
    Path("traces").write_bytes(kept)
    with pytest.raises(hl.UsageError, match="will not write to traces"):
        hl.record(hl.run(str, 1), "traces")
    assert Path("traces").read_bytes() == kept


def test_a_log_is_not_held_in_memory():
    save("log.jsonl", *[[{"role": "user", "content": "word " * 4000}]] * 400)
    log = Log("log.jsonl")
    tracemalloc.start()
    try:
        assert sum(1 for _ in log.runs()) == 400
        assert tracemalloc.get_traced_memory()[1] < Path("log.jsonl").stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_no_output_replaces_a_log_in_a_folder(cli, kept):
    assert "would overwrite" in cli("diagnose", *kept, "--json", "logs/odd.jsonl").output


def test_each_conversation_is_held_to_its_own_tools(diagnose):
    def offering(name, kind):
        schema = {"type": "object", "properties": {"id": {"type": kind}}}
        tool = {"type": "function", "function": {"name": name, "parameters": schema}}
        return {"messages": openai_chat(), "tools": [tool]}

    rows = offering("find", "string"), offering("find", "integer"), offering("list", "string")
    found = diagnose(save("log.jsonl", *rows, openai_chat()))
    assert [each["layer"] for each in found.all] == [None, "model", "model", None]


def test_a_checks_file_that_replaces_a_stock_check_brings_no_warning(chat_checks):
    bench = hl.log_bench(save("log.jsonl", openai_chat()))
    with warnings.catch_warnings(action="error"):
        assert hl.run(bench.entry, bench.cases[0], checks=chat_checks).error is None
