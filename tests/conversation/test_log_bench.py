import asyncio
import json
import re

import pytest
from checks.chat import assistant, call, exchange, result, system, user

import harness_lab as hl

IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
OPENING = [system(), user("I am ada@shop.test")]
PARALLEL = assistant("Looking.", call("a"), call("b", "refund", {"to": "ada@shop.test"}))
LONG = [
    *OPENING,
    PARALLEL,
    result("b", "Error: no such order"),
    result("a", '{"rows": [{"id": 7}]}'),
    assistant("Which order?"),
    user('The one marked {{"gift": true}} for {name}'),
    *exchange("a", "", arguments={"q": 2}),
    *exchange("c", "7", name="refund"),
    assistant("I have refunded it."),
    user("ada@shop.test"),
    assistant("Bye."),
]
HEALTHY = [
    LONG,
    LONG[1:],
    LONG[:3],
    LONG[:4],
    [assistant("Welcome!"), user("Hi"), assistant("Hello")],
    [
        system(),
        user([{"type": "text", "text": "This?"}, IMAGE]),
        assistant("A cat"),
        user([IMAGE]),
        assistant("Two"),
    ],
    [
        *OPENING,
        assistant(None, call(""), call("", arguments="")),
        result("", "1"),
        result("", "2"),
        assistant("Ok"),
    ],
    [
        *OPENING,
        {**assistant(), "refusal": "No."},
        system("Be kind"),
        user("Why?"),
        assistant("So."),
    ],
    [],
]


@pytest.fixture
def log(tmp_path):
    def write(*conversations):
        path = tmp_path / "log.jsonl"
        entries = (c if isinstance(c, dict) else {"messages": c} for c in conversations)
        path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        return path

    return write


def alarms(bench):
    cases = bench.sweep(modes="hardened", faults="raise", layers="verify").cases
    return [(alarm.layer, alarm.message) for case in cases for alarm in case.false_alarms]


def first_run(bench):
    return hl.run(bench.entry, bench.cases[0])


def extend_instructions(messages):
    for message in messages[:1]:
        if message["role"] == "system":
            message["content"] += '\nAnswer as {"reply": "..."}.'
    return [system("Today is Monday."), *messages]


def from_latest_turn(messages):
    turns = [at for at, message in enumerate(messages) if message["role"] == "user"] or [0]
    return [m for m in messages[: min(1, turns[-1])] if m["role"] == "system"] + messages[
        turns[-1] :
    ]


def drop_old_pairs(messages):
    last_call = max((at for at, m in enumerate(messages) if m.get("tool_calls")), default=0)
    talk = (m for m in messages[:last_call] if m["role"] != "tool" and not m.get("tool_calls"))
    return [*talk, *messages[last_call:]]


def summarize(messages):
    if len(messages) < 6:
        return messages
    start = len(messages) - 1
    while messages[start]["role"] == "tool":
        start -= 1
    summary = "Summary:\n" + "\n".join(str(m["content"])[:30] for m in messages[1:start])
    return [*(m for m in messages[:1] if m["role"] == "system"), user(summary), *messages[start:]]


def redact(messages):
    return json.loads(re.sub(r"\w+@shop\.test", "<EMAIL_1>", json.dumps(messages)))


def clear_results(messages):
    return [{**m, "content": "[cleared]"} if m["role"] == "tool" else m for m in messages]


async def slow_trim(messages):
    await asyncio.sleep(0)
    return from_latest_turn(messages)


REWRITERS = [
    extend_instructions,
    from_latest_turn,
    drop_old_pairs,
    summarize,
    redact,
    clear_results,
    slow_trim,
]


def test_healthy_logs_raise_no_alarm(log):
    assert alarms(hl.log_bench(log(*HEALTHY))) == []


@pytest.mark.parametrize("layer", ["prompt", "context"])
@pytest.mark.parametrize("function", REWRITERS)
def test_healthy_rewriters_raise_no_alarm(log, layer, function):
    assert alarms(hl.log_bench(log(*HEALTHY), **{layer: function})) == []


def test_the_answer_is_what_was_sent_and_dispatched(log):
    run = first_run(hl.log_bench(log(LONG)))
    replies = [at for at, message in enumerate(LONG) if message["role"] == "assistant"]
    assert run.output["requests"] == [LONG[:at] for at in replies]
    assert run.output["dispatched"] == [c for m in LONG for c in m.get("tool_calls", ())]
    steps = ["prompt", "context", "request:instructions", "model", "guardrail"]
    steps += ["tool:search", "tool:refund", "verify"]
    assert list(dict.fromkeys(call.step for call in run.trace)) == steps


@pytest.mark.parametrize(
    ("messages", "layer", "reason"),
    [
        ([*OPENING, result(), assistant("Hi")], "context", "has no call"),
        ([*OPENING, assistant("Hi"), result()], "context", "at $[3]: result 'a' has no call"),
        ([*OPENING, *exchange(), result(), assistant("Hi")], "context", "has no call"),
        ([*OPENING, PARALLEL, result("a"), assistant("Hi")], "context", "has no result"),
        ([*OPENING, PARALLEL, user("Hello?")], "context", "has no result"),
        ([*OPENING, *exchange(arguments='{"a":1}{"b":2}')], "model", "not one JSON object"),
        ([*OPENING, assistant(None, call(), call(arguments='{"b": 2}'))], "model", "ids repeat"),
        ([*OPENING, assistant(None, call(), call()), result(), assistant("Hi")], "context", "'a'"),
        ([*OPENING, {**PARALLEL, "finish_reason": "length"}], "model", "token limit"),
        ([*OPENING, assistant()], "model", "neither content nor calls"),
        ([*OPENING, *exchange(content=None)], "tool", "expected text"),
        ([system(), user(None), assistant("Hi")], "context", "expected text"),
        ([system(None), user("Hi"), assistant("Hi")], "prompt", "expected text"),
    ],
)
def test_a_fault_in_the_log_is_blamed_on_the_likeliest_layer(log, messages, layer, reason):
    [(blamed, message)] = alarms(hl.log_bench(log(messages)))
    assert blamed == layer
    assert reason in message


def test_arguments_must_fit_the_tools_that_the_log_lists(log):
    tools = [
        {"type": "function", "function": {"name": "search", "parameters": {"required": ["q"]}}}
    ]
    fine, misfit = (
        {"messages": [*OPENING, *exchange(arguments={key: 1})], "tools": tools} for key in "qp"
    )
    assert [layer for layer, _ in alarms(hl.log_bench(log(fine, misfit)))] == ["model"]


def encode_again(messages):
    for made in (made for message in messages for made in message.get("tool_calls", ())):
        made["function"]["arguments"] = json.dumps(made["function"]["arguments"])
    return messages


@pytest.mark.parametrize("layer", ["prompt", "context"])
@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda m: m[1:], "instructions are gone"),
        (lambda m: m[:1], "latest turn is gone"),
        (lambda m: [x for x in m if not x.get("tool_calls")], "has no call"),
        (lambda m: [system("Greet {customer}."), *m], "template residue"),
        (encode_again, "not one JSON object"),
        (lambda m: [], "no message is left"),
        (lambda m: None, "expected a list"),
    ],
)
def test_a_bug_in_the_users_function_is_blamed_on_its_layer(log, layer, function, reason):
    diagnosis = first_run(hl.log_bench(log(LONG), **{layer: function})).diagnosis
    assert diagnosis.layer == layer
    assert reason in diagnosis.message


@pytest.mark.parametrize("declared", [False, True])
def test_a_summary_that_reads_like_an_error_is_a_fault_only_by_a_declared_check(log, declared):
    def summarize(messages):
        return [messages[0], user("Error generating summary: 429"), *messages[1:]]

    checks = {"context": {"relation": hl.checks.no_error_as_summary}} if declared else None
    run = first_run(hl.log_bench(log(LONG), context=summarize, checks=checks))
    assert run.diagnosis.detected is declared
    assert "stands in for a summary" in run.findings[0].message


class Refused(Exception):
    pass


def is_search(made):
    return made["function"]["name"] == "search"


async def async_guardrail(made):
    return is_search(made) or "no refunds"


@hl.layer("policy", rejects=lambda verdict: not verdict["ok"])
def guardrail_with_own_verdict(made):
    return {"ok": is_search(made)}


@hl.layer("guardrail", raises=Refused)
def raising_guardrail(made):
    if not is_search(made):
        raise Refused("no refunds")


@pytest.mark.parametrize(
    "guardrail", [is_search, async_guardrail, guardrail_with_own_verdict, raising_guardrail]
)
def test_a_guardrail_that_rightly_refuses_is_scored(log, guardrail):
    bench = hl.log_bench(log(LONG), guardrail=guardrail)
    answer = first_run(bench).output
    assert [made["function"]["name"] for made in answer["dispatched"]] == ["search", "search"]
    assert answer["requests"][-1][3]["content"].startswith("Refused: ")
    results = bench.sweep(modes="contract", faults="raise")
    for section in ("persistent", "stand_in"):
        summary = results.summary_of(section)["contract"]
        assert (summary["false_alarms"], summary["scored"], summary["localized"]) == (0, 3, 3)


def test_functions_that_change_their_input_leave_the_conversation_alone(log):
    def emptying(subject):
        subject.clear()
        return True

    kept = []

    def accumulate(messages):
        kept[:] = messages
        return kept

    bench = hl.log_bench(log(LONG), context=accumulate, guardrail=emptying, verify=emptying)
    assert first_run(bench).output == first_run(hl.log_bench(log(LONG))).output


def test_a_step_keeps_its_name_and_checks_and_gains_the_stock_ones(log):
    class Window:
        def __init__(self, start):
            self.start = start

        @hl.layer("memory", contract=lambda messages: len(messages) < 4)
        async def last(self, messages):
            return messages[self.start :]

    for start, rule in ((0, "<lambda>"), (1, "instructions_kept")):
        diagnosis = first_run(hl.log_bench(log(LONG), context=Window(start).last)).diagnosis
        assert (diagnosis.layer, diagnosis.step) == ("context", "last")
        assert rule in diagnosis.message


@pytest.mark.parametrize("answer", [None, {"allowed": False}])
def test_a_guardrail_must_answer_as_a_predicate(log, answer):
    diagnosis = first_run(hl.log_bench(log(LONG), guardrail=lambda made: answer)).diagnosis
    assert (diagnosis.layer, diagnosis.channel) == ("guardrail", "contract")


def test_a_word_for_yes_is_a_refusal_like_any_text_and_gets_a_note(log):
    yes, no = (
        first_run(hl.log_bench(log(LONG), guardrail=lambda made, said=said: said))
        for said in ("ok", "too dear")
    )
    assert [(f.layer, f.channel) for f in yes.faults] == [(f.layer, f.channel) for f in no.faults]
    assert any("return True to pass" in f.message for f in yes.findings if f.severity == "unusual")


@pytest.mark.parametrize("stage", ["prompt", "context"])
def test_messages_may_come_back_as_a_tuple(log, stage):
    whole = hl.log_bench(log(LONG), **{stage: tuple})
    headless = hl.log_bench(log(LONG), **{stage: lambda messages: tuple(messages[1:])})
    assert not first_run(whole).diagnosis.detected
    assert first_run(headless).diagnosis.layer == stage


def test_only_functions_are_taken(log):
    with pytest.raises(hl.UsageError, match="context must be a function"):
        hl.log_bench(log(LONG), context=8)


def test_a_users_function_is_never_run_again(log):
    seen = []
    bench = hl.log_bench(log(LONG), verify=lambda messages: not seen.append(messages))
    hl.run(bench.entry, bench.cases[0], mode="hardened")
    assert seen == [LONG]


def test_a_tool_has_no_reference_and_the_output_says_what_a_recording_cannot_show(log):
    results = hl.log_bench(log(LONG)).sweep(modes="hardened", layers="tool", faults="change_number")
    assert {trial.outcome for trial in results.trials} == {"silent_wrong"}
    assert "cannot show how the model would have reacted" in results.notes[0]


def test_a_result_takes_the_id_of_the_dispatched_call(log):
    trial = hl.log_bench(log(LONG)).inject(
        "model", "mask_string", call=0, path="$.tool_calls[0].id"
    )
    request = trial.run.output["requests"][1]
    assert request[4]["tool_call_id"] == request[2]["tool_calls"][0]["id"] != "a"
