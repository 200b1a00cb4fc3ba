import contextlib
import itertools

import pytest

import harness_lab as hl

MODES = ["bare", "contract", "full", "hardened"]


@hl.layer("tool", contract=int)
def fetch(case):
    return 1 // case if isinstance(case, int) else case


@hl.layer("context")
def fetch_and_add(case):
    return fetch(case) + 1


@hl.layer("verify", rejects=lambda verdict: not verdict["pass"])
def judge(verdict):
    return verdict


def blame(entry, case, mode):
    found = hl.run(entry, case, mode=mode).diagnosis
    return found.detected, found.layer, found.channel


def test_outside_a_run_a_step_is_a_plain_call():
    assert fetch("unchecked") == "unchecked"
    assert fetch.__name__ == "fetch"


def test_a_failure_is_returned_and_not_raised():
    run = hl.run(fetch, 0)
    assert isinstance(run.error, ZeroDivisionError)
    assert run.output is None


def test_bare_blames_where_the_exception_came_from_and_contract_the_broken_step():
    assert blame(fetch_and_add, "x", "bare") == (True, "context", "traceback")
    assert blame(fetch_and_add, "x", "contract") == (True, "tool", "contract")


@pytest.mark.parametrize("mode", MODES)
def test_the_innermost_step_is_blamed_through_wrapping(mode):
    @hl.layer("context")
    def wrap(case):
        try:
            return fetch(case)
        except ZeroDivisionError as error:
            raise RuntimeError("lookup failed") from error

    assert blame(fetch_and_add, 0, mode) == (True, "tool", "traceback")
    assert blame(wrap, 0, mode) == (True, "tool", "traceback")


def test_a_swallowed_failure_is_unnoticed_only_in_bare():
    def swallow(case):
        with contextlib.suppress(Exception):
            return fetch(case)

    assert blame(swallow, 0, "bare") == (False, None, None)
    assert blame(swallow, 0, "contract") == (True, "tool", "traceback")
    assert blame(swallow, "x", "contract") == (True, "tool", "contract")


def test_a_crash_outside_every_step_names_no_layer():
    assert blame(lambda case: fetch(case)["key"], 1, "contract") == (True, None, "traceback")


def test_a_checkers_no_names_no_layer_and_an_unreadable_verdict_is_no_signal():
    found = hl.run(judge, {"pass": False}, mode="bare").diagnosis
    assert (found.layer, found.channel, found.surfaced_in) == (None, "verdict", "verify")
    assert blame(judge, None, "contract") == (False, None, None)


def retry(cases):
    for case in cases:
        with contextlib.suppress(hl.Violation):
            return fetch(case)
    return None


def test_a_retry_recovers_and_is_reported_only_if_nothing_else_is():
    found = hl.run(retry, ["x", 1]).diagnosis
    assert (found.layer, found.call, found.recovered) == ("tool", 0, True)
    assert hl.run(retry, ["x", "y"]).diagnosis.recovered is False
    later = hl.run(lambda cases: judge({"pass": not retry(cases)}), ["x", 1]).diagnosis
    assert (later.channel, later.recovered) == ("verdict", False)


@pytest.mark.parametrize("mode", MODES)
def test_a_declared_exception_is_control_flow_all_the_way_out(mode):
    @hl.layer("tool", raises=KeyError)
    def ask(case):
        raise KeyError(case)

    run = hl.run(hl.layer("context", step="outer")(lambda case: ask(case)), 1, mode=mode)
    assert isinstance(run.error, KeyError)
    assert run.diagnosis.detected is False


def wrong_double():
    return hl.layer("tool", step="double", reference=lambda n: n + n)(lambda n: n * 3)


def test_full_replays_only_once_something_is_noticed_and_hardened_always():
    double = wrong_double()
    assert blame(double, 1, "full") == (False, None, None)
    assert blame(double, 1, "hardened") == (True, "tool", "replay")
    assert blame(lambda n: judge({"pass": double(n) == 2}), 1, "full") == (True, "tool", "replay")


def test_replay_blames_the_first_difference_even_when_a_later_step_crashed():
    double = wrong_double()
    crash = hl.layer("guardrail", step="crash")(lambda n: 1 / (n - 3))
    found = hl.run(lambda n: crash(double(n)), 1, mode="full").diagnosis
    assert (found.layer, found.channel, found.surfaced_in) == ("tool", "replay", "guardrail")


def test_replay_leaves_out_calls_after_the_first_failure():
    double = wrong_double()
    found = hl.run(lambda n: (retry(["x"]), double(n)), 1, mode="hardened").diagnosis
    assert (found.step, found.channel) == ("fetch", "contract")


@pytest.mark.parametrize(
    ("output", "reference", "detected"),
    [
        (0.1 + 0.2, lambda _: 0.3, False),
        (float("nan"), lambda _: float("nan"), False),
        (1.0, lambda _: 1 / 0, False),
        (1.0, lambda _: 1.000001, True),
        (1, lambda _: True, True),
    ],
)
def test_what_counts_as_a_difference(output, reference, detected):
    step = hl.layer("tool", reference=reference)(lambda _: output)
    assert blame(step, 0, "hardened")[0] is detected


def test_a_pure_step_that_disagrees_with_itself_is_not_blamed():
    ticks = itertools.count()
    assert blame(hl.layer("model", pure=True)(lambda _: next(ticks)), 0, "hardened")[0] is False


@pytest.mark.parametrize("mode", MODES)
def test_a_step_that_is_not_pure_runs_once_also_inside_a_pure_one(mode):
    sent = []

    @hl.layer("tool")
    def send(text):
        sent.append(text)
        return len(sent)

    @hl.layer("context", pure=True)
    def notify(text):
        return [send(text), send(text)]

    run = hl.run(lambda text: judge({"pass": not notify(text)}), "hi", mode=mode)
    assert sent == ["hi", "hi"]
    assert run.diagnosis.channel == "verdict"


def test_a_new_call_to_a_step_that_is_not_pure_abandons_the_replay():
    sent = []
    send = hl.layer("tool", step="send")(sent.append)

    def reference(text):
        with contextlib.suppress(BaseException):
            send("something else")
        return "different"

    notify = hl.layer("context", step="notify", reference=reference)(lambda text: send(text))
    assert blame(notify, "hi", "hardened")[0] is False
    assert sent == ["hi"]


def test_a_nested_step_that_works_by_mutation_causes_no_false_alarm():
    append = hl.layer("tool", step="append")(lambda rows: rows.append(1))

    @hl.layer("context", pure=True)
    def build(_):
        rows = []
        append(rows)
        return rows

    assert blame(build, 0, "hardened")[0] is False


class Limit:
    def __init__(self, most):
        self.most = most

    @hl.layer("guardrail", rejects=lambda allowed: not allowed, canaries=[(100,)])
    def allows(self, amount):
        return fetch(1) and amount <= self.most


def test_canaries_get_the_recorded_self_and_stay_out_of_the_trace():
    assert blame(Limit(10).allows, 1, "hardened")[0] is False
    assert blame(Limit(1000).allows, 1, "full")[0] is False
    run = hl.run(Limit(1000).allows, 1, mode="hardened")
    assert (run.diagnosis.layer, run.diagnosis.channel) == ("guardrail", "canary")
    assert [call.step for call in run.trace] == ["allows", "fetch"]
