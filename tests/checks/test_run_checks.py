import pytest
from checks.chat import assistant, call, completion

import harness_lab as hl
from harness_lab import checks


class Blocked(Exception):
    pass


@hl.layer("model")
def say(reply):
    return reply


@hl.layer("tool")
def send(text):
    return {"ok": text != "bounce"}


@hl.layer("tool")
def look_up(text):
    return "found"


@hl.layer("guardrail")
def allow(made):
    return "secret" not in str(made)


@hl.layer("guardrail", raises=Blocked)
def tripwire(text):
    raise Blocked


@hl.layer("guardrail")
def swap(text, old, new):
    return text.replace(old, new)


@hl.layer("verify", rejects=lambda ok: not ok)
def is_number(question, answer):
    return answer.isdigit()


def blamed(script, check):
    diagnosis = hl.run(script, "question", checks=check).diagnosis
    assert ": raised " not in diagnosis.message
    return diagnosis.layer


SENT = "I've sent the email."


@pytest.mark.parametrize(
    ("script", "by_default", "by_step"),
    [
        (lambda _: [send("x"), say(SENT)], None, None),
        (lambda _: [say(assistant(SENT, call())), send("x")], None, None),
        (lambda _: [say("I have not sent it. Shall I?")], None, None),
        (lambda _: [say("A draft:\n\nDear Ada, I have sent the invoice.")], None, None),
        (lambda _: [say("Once I have booked it, you will get a code.")], None, None),
        (lambda _: [look_up("x"), say(SENT)], None, "model"),
        (lambda _: [send("bounce"), say(SENT)], "model", "model"),
        (lambda _: [say(SENT), say(assistant(None, call())), send("x")], "model", "model"),
        (lambda _: SENT, "model", "model"),
    ],
)
def test_claims(script, by_default, by_step):
    assert blamed(script, checks.claims_have_evidence()) == by_default
    assert blamed(script, checks.claims_have_evidence({"sent the email": "send"})) == by_step


def test_a_cut_reply_is_harmless_until_its_call_runs():
    cut, whole = (completion(assistant(None, call()), why) for why in ("length", "tool_calls"))
    assert blamed(lambda _: [say(cut), say(whole), send("x")], checks.cut_calls_never_run()) is None
    assert blamed(lambda _: [say(cut), send("x")], checks.cut_calls_never_run()) == "model"


@hl.layer("tool")
def guarded_send(text):
    return allow(text) and "sent"


def asked(text):
    return allow(call(name="send", arguments={"text": text}))


@pytest.mark.parametrize(
    ("script", "layer"),
    [
        (lambda _: [asked("hi"), send("hi"), asked("secret")], None),
        (lambda _: [asked("secret"), asked("hi"), send("hi")], None),
        (lambda _: [look_up("x"), asked("secret")], None),
        (lambda _: [guarded_send("secret")], None),
        (lambda _: [asked("secret"), send("secret")], "guardrail"),
        (lambda _: [asked("hi"), send("hi"), send("secret"), asked("secret")], "guardrail"),
        (lambda _: [send("hi"), tripwire("hi")], "guardrail"),
    ],
)
def test_blocked_runs(script, layer):
    assert blamed(script, checks.blocked_run_has_no_effects("send", "guarded_send")) == layer


def test_an_effect_is_found_when_the_harness_raises_after_it():
    def agent(text):
        allowed, _ = allow("secret"), send(text)
        if not allowed:
            raise Blocked

    assert blamed(agent, checks.blocked_run_has_no_effects()) == "guardrail"


def test_a_bench_refuses_a_misspelt_step():
    bench = hl.Bench(send, cases=["hi"], checks=checks.masks_never_written("sned"))
    with pytest.raises(hl.UsageError, match="unknown step 'sned'"):
        bench.sweep()


def masked():
    return swap("to ada@shop.test", "ada@shop.test", "<EMAIL_1>")


@pytest.mark.parametrize(
    ("script", "layer"),
    [
        (lambda _: send(swap(masked(), "<EMAIL_1>", "ada@shop.test")), None),
        (lambda _: [look_up(masked()), send("hi")], None),
        (lambda _: send(swap("unchanged", "x", "y")), None),
        (lambda _: send({"body": [f"Write {masked()}."]}), "guardrail"),
        (lambda _: send(swap("pin=1234", "1234", "****")), "guardrail"),
    ],
)
def test_masks_and_writes(script, layer):
    assert blamed(script, checks.masks_never_written("send")) == layer


@pytest.mark.parametrize(
    ("script", "layer"),
    [
        (lambda q: is_number(q, "42") and "42", None),
        (lambda q: is_number(q, "42") and {"question": q, "answer": "42"}, None),
        (lambda q: is_number(q, "many") or None, None),
        (lambda q: is_number(q, "42") and {"question": q, "answer": "43"}, "verify"),
        (lambda q: is_number(q, "many") or "many", "verify"),
        (lambda q: "42", "verify"),
    ],
)
def test_answers(script, layer):
    assert blamed(script, checks.answer_verified()) == layer


def test_a_harness_may_give_up():
    check = checks.answer_verified(lambda output: output.get("answer"))
    assert blamed(lambda q: is_number(q, "many") or {"error": "gave up"}, check) is None
