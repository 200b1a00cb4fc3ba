import json

import pytest

import harness_lab as hl
from harness_lab.demos.extraction.assembly import flags_are_known
from harness_lab.demos.extraction.generator import generate
from harness_lab.demos.extraction.grounding import ungrounded
from harness_lab.demos.extraction.job import Extraction
from harness_lab.demos.extraction.store import ExtractionStore
from harness_lab.workflow.asking import reply_with

CLAUSE = "As an exception, payment may be late."
TEXT = (
    f"Contract No. C-7 between Mock Mills Ltd and Fake Freight Inc. EUR 1250, in 12 days. {CLAUSE}"
)
FIELDS = {
    "number": "C-7",
    "parties": ["Mock Mills Ltd", "Fake Freight Inc"],
    "date": None,
    "exception": 0,
    "remark": None,
    "currency": "EUR",
    "amount": 1250,
}
FLAGGED = {**FIELDS, "exception": 1, "remark": CLAUSE}


def extract(*replies, text=TEXT, mode="bare", **options):
    """The model gives the replies in turn, and then the last one again."""
    requests = []

    def model(request):
        requests.append(request)
        return reply_with(replies[min(len(requests), len(replies)) - 1])

    with ExtractionStore() as store:
        job = Extraction(store, model, **options)
        run = hl.run(job.run, {"a": text}, mode=mode, checks=flags_are_known)
        assert run.error is None
        return {**store.record("a"), "row": store.contract("a"), "run": run}, requests


def test_the_format_and_the_spelling_of_keys_are_forgiven():
    reply = """Here you go: ```json
    {'Contract No.': 'C-7', Parties: ["Mock Mills Ltd", "Fake Freight Inc"], "Total_Amount": 1250,
     "currencyCode": "EUR", "date": None, "Exception Flag": false, "remarks": null, "x": 1,}```"""
    record, requests = extract(reply)
    assert (record["row"], len(requests)) == ({"id": "a", **FIELDS}, 1)


@pytest.mark.parametrize("mode", ["bare", "contract"])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (json.dumps(FIELDS)[:-3], "cut off"),
        ({**FIELDS, "amount": 12}, "amount 12 is not in the text"),
        ({**FIELDS, "amount": "1250"}, "schema"),
        ({**FIELDS, "amount": None}, "amount is null"),
        ({**FIELDS, "date": "2024-01-01"}, "not in the text"),
        ({**FIELDS, "currency": "USD"}, "not in the text"),
        ({**FIELDS, "number": "C"}, "not in the text"),
        ({**FIELDS, "parties": ["Mock Mills", "Fake Freight Inc"]}, "not a whole name"),
        ({**FIELDS, "parties": ["Mock Mills Ltd"]}, "lacks a company"),
        ({**FIELDS, "Amount": 12}, "given twice"),
    ],
)
def test_a_bad_reply_gets_two_repairs_and_then_a_person(bad, reason, mode):
    record, requests = extract(bad, mode=mode)
    assert (record["status"], record["row"], len(requests)) == ("queued", None, 3)
    assert reason in record["reason"]
    record, requests = extract(bad, bad, FIELDS, mode=mode)
    assert record["row"] == {"id": "a", **FIELDS}
    assert reason in requests[1]["messages"][0]["content"]
    assert [len(request["messages"]) for request in requests] == [4, 4, 4], "no history"


@pytest.mark.parametrize("changes", [{"amount": 0}, {"amount": -5}, {"date": "2023-02-29"}])
def test_a_broken_rule_goes_to_the_queue_at_once(changes):
    record, requests = extract({**FIELDS, **changes})
    assert (record["status"], len(requests)) == ("queued", 1)


@pytest.mark.parametrize("mode", ["bare", "contract"])
@pytest.mark.parametrize("flag", ["maybe", 2, None])
def test_an_unknown_flag_becomes_0_with_a_remark(flag, mode):
    record, requests = extract({**FLAGGED, "exception": flag}, mode=mode)
    assert (record["row"]["exception"], len(requests)) == (0, 1)
    assert record["row"]["remark"] == f"unknown exception flag {flag!r}, set to 0; {CLAUSE}"
    assert record["run"].diagnosis.layer == ("model" if mode == "contract" else None)


@pytest.mark.parametrize(
    ("level", "risk", "threshold", "status"),
    [
        ("medium", 0.59, 0.6, "done"),
        ("high", 0.6, 0.6, "queued"),
        ("high", 0.6, 0.7, "done"),
        ("high", 0.1, 0.6, "queued"),
    ],
)
def test_a_flagged_record_gets_one_review_and_code_decides(level, risk, threshold, status):
    review = {"clause": CLAUSE, "level": level, "risk": risk}
    record, requests = extract(FLAGGED, review, threshold=threshold)
    assert (record["status"], len(requests)) == (status, 2)
    assert [message["role"] for message in requests[1]["messages"]] == ["system", "user"]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("for $1,250.50 on the 3rd day of March, 2024", {"amount": 1250.5, "date": "2024-03-03"}),
        ("for 1.250,50 dollars on 31.01.2024", {"amount": 1250.5, "date": "2024-01-31"}),
        ("for USD 1 250 on Sept. 5, 2024", {"amount": 1250, "date": "2024-09-05"}),
        ("for US$1.5 million on 01/02/2024", {"amount": 1_500_000, "date": "2024-01-02"}),
        ("by MOCK\nMILLS and Others, 5 USD", {"amount": 5, "parties": ["Mock Mills"]}),
    ],
)
def test_usual_ways_to_write_a_value_count_as_given(text, fields):
    assert not list(ungrounded({**dict.fromkeys(FIELDS), "currency": "USD", **fields}, text))


def test_generated_contracts_come_out_as_they_were_written():
    made = list(generate(150))
    with ExtractionStore() as store:
        Extraction(store).run({contract.id: contract.text for contract in made})
        sound = [c for c in made if c.kind not in ("risky", "broken")]
        assert store.contracts() == [{"id": c.id, **c.fields} for c in sound]
        assert len(store.queue()) == len(made) - len(sound) > 0
