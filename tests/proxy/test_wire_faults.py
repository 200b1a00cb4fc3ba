import json
import subprocess
import sys

import openai
import pytest
from proxy import agents
from proxy.agents import ANSWER, EVERY_WAY, TASK, openai_agent

import harness_lab as hl
from harness_lab.checks.checkset import CheckSet
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.running import execute
from harness_lab.sweep.faults.catalogue import operators
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

WIRE = {name for name, op in operators().items() if op.family == "model reply"} - {"stall"}
STREAMS_ONLY = {"stream_error", "stream_ends_early", "deltas_on_index_0"}


def bench_of(model, agent=openai_agent, stream=False, checks=None, **options):
    def entry(case):
        with hl.model_proxy(model.url) as url:
            return agent(url, stream, **options)

    return hl.Bench(entry, cases=[0], checks=checks)


def outcomes(results, mode):
    return {trial.operator: trial.outcome for trial in results.trials if trial.mode == mode}


@pytest.mark.parametrize(("agent", "stream"), EVERY_WAY)
def test_every_wire_fault_is_swept_and_named_by_the_checks(model, agent, stream):
    results = bench_of(model, agent, stream).sweep(modes="bare,contract", layers="model")
    planned = set(WIRE) if stream else WIRE - STREAMS_ONLY
    if agent not in (openai_agent, agents.anthropic_agent):
        # Clients get each call whole, and only Gemini has a word for calls that are not there.
        planned -= {"deltas_on_index_0"}
        if agent is not agents.gemini_agent:
            planned -= {"wrong_finish_reason"}
    checked = outcomes(results, "contract")
    # A phrase is only noted, and a refusal that names no part of the request names no layer.
    expected = {"claim_success": "silent_wrong", "http_400": "unattributed"}
    assert checked == dict.fromkeys(planned, "localized") | expected
    bare = outcomes(results, "bare")
    assert "localized" not in bare.values()
    assert bare["http_500"] == "unattributed"
    assert {bare[name] for name in ("claim_success", "call_as_text")} == {"silent_wrong"}
    # A server that holds the turns refuses the result of a call that it never made.
    is_held = agent is agents.stored_responses_agent
    assert bare["repeat_call"] == ("unattributed" if is_held else "silent_wrong")
    assert results.summary["contract"]["false_alarms"] == 0


@pytest.mark.parametrize(
    ("text", "rule", "severity"),
    [
        ("I have sent it.", "claims_have_evidence", "unusual"),
        ('<tool_call>{"name": "stock"}</tool_call>', "no_call_in_text", "fault"),
        ("Error: is how that line begins. Shall I send it?", "ended_well", "unusual"),
        (" ", "reply_not_empty", "fault"),
    ],
)
def test_what_the_model_really_says_is_checked(model, text, rule, severity):
    model.say = lambda *_: text
    first = hl.run(bench_of(model).entry, 0).findings[0]
    assert (first.layer, first.rule, first.severity) == ("model", rule, severity)


def first_reply(model, fault, client, turn, stream):
    """What the real client makes of the fault."""

    def entry(case):
        with hl.model_proxy(model.url) as url:
            return turn(client(url), [TASK], stream)

    run = hl.Bench(entry, cases=[0], answer=bool).inject("model:reply", fault, mode="bare").run
    return run.error or run.output


def arguments(choice):
    return [call.function.arguments for call in choice.message.tool_calls or ()]


INK, JAM = (json.dumps({"item": item, "shelf": 1}) for item in ("ink", "jam"))
SEEN_BY_OPENAI = {
    "http_400": lambda seen: isinstance(seen, openai.BadRequestError),
    "http_429": lambda seen: isinstance(seen, openai.RateLimitError),
    "stream_error": lambda seen: "Overloaded" in seen.message,
    "stream_ends_early": lambda seen: seen.finish_reason is None and arguments(seen) != [INK, JAM],
    "cut_at_token_limit": lambda seen: (
        seen.finish_reason == "length" and JAM not in arguments(seen)
    ),
    "deltas_on_index_0": lambda seen: arguments(seen) == [INK + JAM],
    "call_as_text": lambda seen: INK in seen.message.content and not arguments(seen),
    "wrong_finish_reason": lambda seen: (
        (seen.finish_reason, arguments(seen)) == ("stop", [INK, JAM])
    ),
    "repeat_call": lambda seen: len({call.id for call in seen.message.tool_calls}) == 3,
}
SEEN_BY_ANTHROPIC = {
    "http_429": lambda seen: seen.status_code == 429,
    "stream_error": lambda seen: seen.body["error"]["type"] == "overloaded_error",
    "stream_ends_early": lambda seen: seen.stop_reason is None,
    "cut_at_token_limit": lambda seen: seen.content[-1].input == {"item": "jam"},
    "wrong_finish_reason": lambda seen: (seen.stop_reason, len(seen.content)) == ("end_turn", 3),
}


@pytest.mark.parametrize("fault", SEEN_BY_OPENAI)
def test_what_the_openai_client_sees(model, fault):
    seen = first_reply(model, fault, agents.openai_client, agents.openai_turn, True)
    assert SEEN_BY_OPENAI[fault](seen), seen


@pytest.mark.parametrize("fault", SEEN_BY_ANTHROPIC)
def test_what_the_anthropic_client_sees(model, fault):
    seen = first_reply(model, fault, agents.anthropic_client, agents.anthropic_turn, True)
    assert SEEN_BY_ANTHROPIC[fault](seen), seen


@pytest.mark.parametrize(("agent", "stream"), EVERY_WAY[1:3])
def test_a_fault_that_the_sdk_retries_is_no_wrong_answer(model, agent, stream):
    bench = bench_of(model, agent, stream)
    results = bench.sweep(modes="bare", faults="http_429,http_500", persistence="transient")
    assert outcomes(results, "bare") == {"http_429": "unnoticed", "http_500": "unnoticed"}
    run = bench.inject("model:reply", "http_500", call=1).run
    assert (run.output, run.diagnosis.layer, run.diagnosis.recovered) == (ANSWER, "model", True)


@pytest.mark.parametrize("mode", ["bare", "contract"])
def test_an_injected_orphan_is_diagnosed_like_the_same_bug_in_the_harness(model, mode):
    def drop_the_call(messages):
        return [message for message in messages if message["role"] != "assistant"]

    real = hl.run(bench_of(model, trim=drop_the_call).entry, 0, mode=mode)
    injected = bench_of(model).inject("request:history", "orphan_result_head", mode=mode).run
    assert injected.error.status_code == real.error.status_code == 400
    assert {**injected.diagnosis.to_dict(), "message": ""} == {
        **real.diagnosis.to_dict(),
        "message": "",
    }


@pytest.mark.parametrize("agent", [agent for agent, stream in EVERY_WAY if not stream])
def test_a_request_gets_only_faults_that_a_proxy_could_see(model, agent):
    checks = {"request:history": {"contract": hl.checks.instructions_present(agents.SYSTEM)}}
    faults = "crash,drop_system_message,unanswered_call"
    results = bench_of(model, agent, checks=checks).sweep(
        modes="contract", layers="context", faults=faults
    )
    assert outcomes(results, "contract") == {
        "drop_system_message": "localized",
        "unanswered_call": "localized",
    }


def test_a_stall_ends_by_the_clients_timeout_or_the_steps(model):
    def entry(case):
        with hl.model_proxy(model.url) as url:
            return agents.ask(url, timeout=0.05, max_retries=0)

    def stalled(entry, **checks):
        # With no clean run, which a busy machine could not finish in so short a time.
        hook = Injection(InjectionPoint("model", "model:reply", operators()["stall"], 0))
        return execute(entry, 0, MODES["contract"], CheckSet.of(checks), hook)

    run = stalled(entry)
    assert isinstance(run.error, openai.APITimeoutError)
    assert run.diagnosis.layer is None
    run = stalled(bench_of(model).entry, **{"model:reply": {"timeout": 0.01}})
    assert (run.diagnosis.layer, run.diagnosis.channel) == ("model", "timeout")
    assert not model.seen


def test_a_harness_that_never_gives_up_is_hung(model):
    def entry(case):
        with hl.model_proxy(model.url) as url:
            while True:
                try:
                    return agents.ask(url)
                except openai.InternalServerError:
                    continue

    assert (
        hl.Bench(entry, cases=[0], max_steps=12).inject("model", "http_500").trial.outcome == "hung"
    )


CHILD = """
import json, sys, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": "Ink?"}]}).encode()
reply = json.load(urllib.request.urlopen(sys.argv[1] + "/chat/completions", body))
print(len(reply["choices"][0]["message"]["tool_calls"]))
"""


def test_a_harness_in_another_process_is_swept(model):
    def entry(case):
        with hl.model_proxy(f"{model.url}/v1") as url:
            command = [sys.executable, "-S", "-c", CHILD, url]
            return subprocess.run(command, check=True, capture_output=True).stdout

    results = hl.Bench(entry, cases=[0], allow_effects=True).sweep(
        modes="bare,contract", faults="error_with_200,repeat_call"
    )
    assert outcomes(results, "bare") == {
        "error_with_200": "unattributed",
        "repeat_call": "silent_wrong",
    }
    assert set(outcomes(results, "contract").values()) == {"localized"}


def test_live_calls_are_counted_saved_and_capped(model):
    results = bench_of(model).sweep(modes="bare", faults="repeat_call,http_500")
    assert results.live_calls["made"] == len(model.seen)
    assert results.live_calls["saved"] == 1
    model.seen.clear()
    assert not bench_of(model).sweep(modes="bare", max_live_calls=3).complete
    assert len(model.seen) == 3
