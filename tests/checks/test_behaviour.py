import asyncio
import json

import pytest

import harness_lab as hl
from harness_lab import checks
from harness_lab.adapters.proxy.watch import Standalone
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.behaviour import behaviour_checks
from harness_lab.core.records.step import Step

OPENING = [
    {"role": "system", "content": "You look after exports."},
    {"role": "user", "content": "Please export last month's invoices."},
]
DONE = {"role": "assistant", "content": "The export is ready for you."}


def exchanges(*uses):
    """Each use is (tool, result), or the text of a user's turn."""
    messages = []
    for at, use in enumerate(uses):
        if isinstance(use, str):
            messages += [
                {"role": "assistant", "content": "Well?"},
                {"role": "user", "content": use},
            ]
            continue
        call = {"id": f"c{at}", "type": "function", "function": {"name": use[0], "arguments": "{}"}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": use[1]})
    return messages


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture
def found(cli, tmp_path):
    def first_finding(messages, *options, **keys):
        log = write(tmp_path / "log.jsonl", [{"messages": messages, **keys}])
        cli("diagnose", log, "--json", str(tmp_path / "found.json"), *options)
        findings = json.loads((tmp_path / "found.json").read_text())["diagnoses"][0]["findings"]
        return [(f["layer"], f["rule"], f["severity"]) for f in findings[:1]]

    return first_finding


WAIT, LOOK = ("status", "pending"), ("look", "nothing")
LOOP = [("model", "no_loop", "fault")]
REPEATS = {
    "five alike": ([WAIT] * 5, LOOP),
    "a cycle": ([WAIT, LOOK] * 4, LOOP),
    "four alike": ([WAIT] * 4, []),
    "the user asks again": ([WAIT, WAIT, WAIT, "And now?", WAIT, WAIT, WAIT], []),
    "progress": ([("status", f"{n}0%") for n in range(8)], []),
    "polling": ([*[WAIT] * 6, ("status", "done")], [("model", "no_loop", "unusual")]),
}


@pytest.mark.parametrize(("uses", "expected"), REPEATS.values(), ids=REPEATS)
def test_a_loop_in_a_log_needs_no_learning(found, uses, expected):
    assert found([*OPENING, *exchanges(*uses), DONE]) == expected


@pytest.mark.parametrize("last", ["pending", "done"])
def test_learn_allows_polling_and_no_other_loop(cli, found, tmp_path, last):
    polling = [*exchanges(*[WAIT] * 6, ("status", last)), DONE]
    rows = [{"messages": [*OPENING, *polling], "task": task} for task in range(8)]
    learned = str(tmp_path / "checks.json")
    cli("learn", write(tmp_path / "good.jsonl", rows), "-o", learned)
    assert found([*OPENING, *polling], "--checks", learned) == []
    assert found([*OPENING, *exchanges(*[LOOK] * 5), DONE], "--checks", learned) == LOOP


def test_a_single_request_shows_the_loop_in_it():
    model = hl.layer("model", step="model")(lambda messages: DONE)
    looping = [*OPENING, *exchanges(*[WAIT] * 5)]
    assert hl.run(model, looping, checks=behaviour_checks()).diagnosis.layer == "model"
    allowed = [checks.no_loop("tool:status"), behaviour_checks()]
    with pytest.warns(UserWarning, match="applied to nothing"):
        assert not hl.run(model, looping, checks=allowed).findings


def test_a_turn_stored_twice_is_not_a_user_who_repeats_one(found):
    thanks = [{"role": "user", "content": "Thank you so very much for that!"}, DONE]
    doubled = [("context", "turns_stored_once", "fault")]
    assert found([*OPENING, DONE, OPENING[1], DONE, *thanks]) == doubled
    assert found([*OPENING, DONE, DONE, *thanks]) == doubled
    short = {"role": "assistant", "content": "Done."}
    assert found([*OPENING, short, short, *thanks]) == doubled
    assert found([*OPENING, DONE, *thanks, *thanks, *thanks]) == []
    assert found([*OPENING, DONE, thanks[0], *thanks]) == []


@pytest.mark.parametrize(
    ("call_id", "is_doubled"),
    [("call_8f3a61c07be2", True), ("call_0", False), ("functions.status:0", False)],
)
def test_a_call_that_comes_again_with_an_id_that_no_model_repeats(found, call_id, is_doubled):
    once = json.loads(json.dumps(exchanges(WAIT)).replace('"c0"', json.dumps(call_id)))
    expected = [("context", "turns_stored_once", "fault")] if is_doubled else []
    assert found([*OPENING, *once, *once, DONE]) == expected


def test_a_tool_that_decodes_wrongly_is_not_one_that_quotes_such_text(found):
    assert found([*OPENING, *exchanges(("read", "ZÃ¼rich")), DONE])[0][:2] == (
        "tool",
        "text_decoded",
    )
    assert found([*OPENING, *exchanges(("read", "ZÃ¼rich should be Zürich")), DONE]) == []


def test_a_run_that_ended_in_an_error(found):
    error = {"role": "assistant", "content": "openai.RateLimitError: Error code: 429"}
    assert found([*OPENING, error]) == [("model", "ended_well", "unusual")]
    assert found([*OPENING, DONE], error="Too many steps") == [(None, "ended_well", "fault")]
    assert found([*OPENING, DONE], error="step " * 99) == [(None, "ended_well", "fault")]
    for no_error in (0.25, False, "None", {"message": None}):
        assert found([*OPENING, DONE], error=no_error) == []
    assert found([*OPENING, *exchanges(("run", error["content"])), error]) == []


def test_a_tool_that_was_never_offered(found):
    tools = [{"type": "function", "function": {"name": "status", "parameters": {}}}]
    assert found([*OPENING, *exchanges(LOOK), DONE], tools=tools)[0][0] == "model"
    assert found([*OPENING, *exchanges(WAIT), DONE], tools=tools) == []


def test_a_loop_in_a_clean_run_fails_the_gate(cli, tmp_path, monkeypatch):
    talks = [[*OPENING, *exchanges(*[WAIT] * times), DONE] for times in (1, 5)]
    log = write(tmp_path / "log.jsonl", [{"messages": talk} for talk in talks])
    baseline = tmp_path / "baseline.json"
    check = ("check", log, "--baseline", str(baseline), "--modes", "contract", "--layers", "tool")
    with monkeypatch.context() as before_the_check_existed:
        before_the_check_existed.setattr("harness_lab.checks.loops._ROUNDS", {})
        cli(*check, "--update")
    assert cli(*check).exit_code == 1


def test_a_proxy_on_its_own_sees_the_loop_in_a_request():
    async def fetch(request):
        return DONE

    async def pass_on(messages):
        async with watching() as watch:
            await watch.cross(Step("model", "reply", fetch, True), {"messages": messages})

    blamed = []
    watching = Standalone(lambda _, diagnosis, fault: blamed.append(diagnosis.layer), CheckSet())
    for times in (4, 5):
        asyncio.run(pass_on([*OPENING, *exchanges(*[WAIT] * times)]))
    assert blamed == [None, "model"]
