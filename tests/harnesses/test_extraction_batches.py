import json
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness_lab.core.errors import UsageError
from harness_lab.demos.documents import read_documents
from harness_lab.demos.extraction.scripted import scripted_model


def sql(statement):
    with closing(sqlite3.connect("contracts.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def tables():
    return sql("SELECT * FROM contracts"), sql("SELECT * FROM records")


@pytest.fixture
def extraction(cli):
    return lambda *words: cli("extraction", *words)


@pytest.fixture
def batch(extraction):
    def run(*options, **prices):
        rows = [{"id": name, "text": f"The price is EUR {n}."} for name, n in prices.items()]
        Path("in.json").write_text(json.dumps(rows))
        return extraction("run", "in.json", *options)

    return run


def test_2000_records_survive_faults_and_kills(root, tmp_path):
    measure = runpy.run_path(str(root / "experiments" / "extraction_crash.py"))["measure"]
    figures = measure(tmp_path / "crash.db", 2000, "bare")
    assert (figures["Kills"], figures["Lost"], figures["Written twice"]) == (3, 0, 0)
    assert figures["Faults that struck"] > 200
    assert figures["Done"] > 1400
    assert figures["Rollback exact"]


def test_running_again_changes_nothing(batch):
    assert "2 done, 1 queued" in batch(a=1, b=2, c=0).output
    before = tables(), sql("SELECT * FROM audit")
    assert "Worked on 0 records" in batch(a=1, b=2, c=0).output
    assert (tables(), sql("SELECT * FROM audit")) == before
    assert "Worked on 1 records" in batch("--retry-queued", a=1, b=2, c=0).output


def test_a_server_that_refuses_stops_the_batch_and_queues_nothing(batch, serve):
    refusing, healthy = serve(lambda _: (401, "bad key")), serve(scripted_model)
    assert batch("--model-url", refusing.url, a=1, b=2).exit_code == 2
    assert sql("SELECT DISTINCT status FROM records") == [("pending",)]
    assert "2 done" in batch("--model-url", healthy.url, a=1, b=2).output
    assert len(sql("SELECT * FROM batches")) == 1


def test_a_person_corrects_a_draft_within_the_rules(batch, extraction):
    batch(a=0, b=-1)
    assert "the amount is not above 0" in extraction("queue").output
    assert "The price is EUR 0." in extraction("show", "a").output
    for bad in ("date=2024-01-01", "amount=1,5", "amount=nan", "amount=inf", "amonut=1"):
        assert extraction("approve", "a", "--set", bad).exit_code == 2
    name = "x'); DROP TABLE contracts; --"
    extraction("approve", "a", "--set", "amount=9.5", "--set", f"parties={name}", "--by", "clerk")
    extraction("reject", "b", "--note", "a credit note")
    assert sql("SELECT id, amount, parties FROM contracts") == [("a", 9.5, json.dumps([name]))]
    assert extraction("queue").output == "No records.\n"
    assert extraction("reject", "a").exit_code == 2
    assert all(word in extraction("audit").output for word in ("clerk", "a credit note"))


def test_rollback_restores_each_batch_exactly(batch, extraction):
    batch(a=1, b=2, c=0)
    sql("ALTER TABLE contracts ADD COLUMN owner TEXT")
    sql("UPDATE contracts SET owner = 'legal', remark = 'typed in' WHERE id = 'b'")
    first = tables()
    batch(a=10.25, b=0, c=3, d=4)
    assert "amount: 1 -> 10.25" in extraction("audit", "a").output
    assert extraction("rollback", "--batch", 1).exit_code == 2
    assert extraction("rollback").exit_code == 0
    assert tables() == first
    assert "1 of batch 1's records changed since (b)" in extraction("rollback").output


@pytest.mark.parametrize("later", ["decision", "sql", "batch"])
def test_rollback_never_loses_later_work_silently(batch, extraction, later):
    batch(a=1, b=0)
    {
        "decision": lambda: extraction("approve", "b", "--set", "amount=777"),
        "sql": lambda: sql("UPDATE contracts SET amount = 777"),
        "batch": lambda: batch(a=777),
    }[later]()
    batch(unrelated=5)
    before = tables()
    refused = extraction("rollback", "--batch", 1)
    assert (refused.exit_code, tables()) == (2, before)
    assert "given up" in extraction("rollback", "--batch", 1, "--force").output
    assert sql("SELECT id FROM contracts") == [("unrelated",)]
    assert sql("SELECT 1 FROM audit WHERE action = 'rolled back' AND before LIKE '%777%'")


def test_lines_a_list_and_a_folder_read_alike(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'\xef\xbb\xbf{"id": 1, "text": "x", "more": 2}\r\n\r\n')
    (tmp_path / "a.json").write_text('[{"id": "1", "text": "x"}, {"id": "1", "text": "x"}]')
    (tmp_path / "1.txt").write_text("x\n")
    for source in (tmp_path / "a.jsonl", tmp_path / "a.json", tmp_path / "1.txt", tmp_path):
        assert read_documents(source) == {"1": "x"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no texts"),
        ('{"id": "a", "text": "x"}\n{"id": "b"}', "line 2: expected"),
        ('{"id": "a", "text": "x"}\n{"id": "a", "text": "y"}', "line 2: the id 'a' was used"),
        ('{"id": "a", "text": "\\ud800"}', "surrogate"),
        (json.dumps({"id": "a", "text": "x" * 100_001}), "longer than"),
    ],
    ids=range(5),
)
def test_bad_input_is_refused_whole(tmp_path, content, message):
    (tmp_path / "in.jsonl").write_text(content)
    with pytest.raises(UsageError, match=message):
        read_documents(tmp_path / "in.jsonl")
