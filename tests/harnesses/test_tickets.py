import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness_lab.demos.tickets.scripted import scripted_model
from harness_lab.demos.tickets.triage import Triage
from harness_lab.workflow import Store
from harness_lab.workflow.asking import reply_with

TICKETS = {
    "T-1": "The service is down and all our orders have stopped.",
    "T-2": "Please send last month's invoice.",
    "T-3": "Is this any good?",
}


@pytest.fixture
def tickets(cli):
    lines = [json.dumps({"id": name, "text": text}) for name, text in TICKETS.items()]
    Path("in.jsonl").write_text("\n".join(lines))
    return lambda *words: cli("tickets", *words)


def listed(tickets):
    tickets("list", "--json", "list.json")
    rows = json.loads(Path("list.json").read_text())["tickets"]
    return {row["id"]: (row["status"], row["team"], row["priority"], row["told"]) for row in rows}


def test_fixed_work_goes_to_the_rules_and_the_rest_to_the_planner(tickets):
    assert tickets("run", "in.jsonl").exit_code == 0
    assert listed(tickets) == {
        "T-1": ("waiting", "technical", "high", ["technical"]),
        "T-2": ("done", "billing", "normal", ["billing"]),
        "T-3": ("done", "general", "normal", ["customer"]),
    }
    assert " plan " in tickets("log", "T-3").output
    assert " plan " not in tickets("log", "T-2").output
    log = tickets("log").output
    tickets("run", "in.jsonl")
    assert tickets("log").output == log


def test_another_process_approves_and_resumes(tickets):
    tickets("run", "in.jsonl")
    assert "T-1" in tickets("queue").output
    approve = [sys.executable, "-m", "harness_lab", "tickets", "approve", "T-1", "--by", "lead"]
    subprocess.run(approve, check=True, capture_output=True)
    assert listed(tickets)["T-1"] == ("done", "technical", "high", ["on-call", "technical"])
    assert "by lead" in tickets("log", "T-1").output


def test_a_rejection_lowers_the_priority_and_a_rollback_takes_that_back(tickets):
    tickets("run", "in.jsonl")
    before = listed(tickets)
    tickets("reject", "T-1")
    assert listed(tickets)["T-1"] == ("done", "technical", "normal", ["technical"])
    tickets("rollback", "T-1")
    assert listed(tickets) == before


def test_a_new_branch_needs_no_code_and_stays_with_its_ticket(tickets):
    table = json.loads(tickets("table").output)
    table["states"].append({"name": "sign_off", "kind": "review"})
    rule = {"field": "ticket.text", "mentions": ["invoice"]}
    table["transitions"][:0] = [
        {"state": "read", "condition": rule, "next": "sign_off"},
        {"state": "sign_off", "next": "judge"},
    ]
    Path("table.json").write_text(json.dumps(table))
    assert "T-2: waiting at sign_off" in tickets("run", "in.jsonl", "--table", "table.json").output
    Path("table.json").unlink()
    assert tickets("approve", "T-2").output == "T-2: done\n"


def test_a_ticket_filed_with_a_real_model_is_never_finished_by_the_script(tickets, serve):
    broken, healthy = serve(lambda _: reply_with("no idea")), serve(scripted_model)
    tickets("run", "in.jsonl", "--model-url", broken.url, "--model", "small")
    assert {row[0] for row in listed(tickets).values()} == {"held"}
    result = tickets("approve", "T-2")
    assert (result.exit_code, "filed with the model 'small'" in result.output) == (2, True)
    assert tickets("resume", "--model-url", healthy.url).output == "T-2: done\n"


@pytest.mark.parametrize("changes", [{"ticket": "T-2"}, {"team": "on-call"}])
def test_a_plan_beyond_its_ticket_or_its_rights_falls_back(changes):
    def model(request):
        reply = json.loads(scripted_model(request)["message"]["content"])
        if "actions" in reply:
            reply["actions"][1]["arguments"].update(changes)
        return reply_with(reply)

    with Store() as store:
        triage = Triage(store, model)
        triage.file(TICKETS)
        job = triage.start("T-1", "planner")
        assert (job.status, job.context["plan"]["followed"]) == ("waiting", False)
        assert store.rows("SELECT ticket, recipient FROM outbox") == [
            {"ticket": "T-1", "recipient": "technical"}
        ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["approve", "T-2"], "nothing to decide"),
        (["approve", "T-9"], "unknown job 'T-9'"),
        (["run", "changed.jsonl"], "filed before, with another text"),
        (["run", "in.jsonl", "--model", "small"], "needs --model-url"),
        (["queue", "--db", "absent.db"], "no workflow database"),
        (["queue", "--db", "in.jsonl"], "not a database"),
    ],
)
def test_bad_requests_get_one_line(tickets, words, message):
    tickets("run", "in.jsonl")
    Path("changed.jsonl").write_text('{"id": "T-1", "text": "other"}')
    result = tickets(*words)
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert message in result.output
