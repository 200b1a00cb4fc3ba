"""One program under other names, or written another way, has the same diagnosis and outcomes."""

import asyncio
import contextlib
import random
import textwrap

import pytest

import harness_lab as hl

NAMES = [
    *("attempt", "retries", "timeout", "feedback", "errors", "request_id", "model", "seed", "self"),
    *("page", "item", "guard", "summarize", "prompt", "validate", "retry", "history", "duration"),
]

PROGRAM = """
@hl.layer("context", contract=str)
def {prepare}({what}):
    return f"/{{{what}}}"

@hl.layer({layer!r}, contract=int)
{kind}def {ask}({what}, {number}):
    return len({what}) * 7 + 1 // ({number} >= FAILURES)

{kind}def entry(case):
    url, found, done = {prepare}(case), [], False
{body}
    return found
"""

# Each with whether a success would have ended the asking.
BODIES = {
    "return": (True, "for n in range(3):\n try: return ASK\n except Exception: pass"),
    "assign": (True, "for n in range(3):\n try: r = ASK; return r\n except Exception: continue"),
    "else": (True, "for n in range(3):\n try: r = ASK\n except Exception: pass\n else: return r"),
    "break": (True, "for n in range(3):\n with suppress(Exception):\n  found = ASK\n  break"),
    "bare": (True, "for n in range(3):\n try: ASK; break\n except Exception: pass"),
    "while": (True, "n = 0\nwhile n < 3:\n try: found = [ASK]; break\n except Exception: n += 1"),
    "finally": (
        True,
        "for n in range(3):\n try: return ASK\n except Exception: pass\n finally: done = True",
    ),
    "pages": (False, "for n in range(3):\n with suppress(Exception): found.append(ASK)"),
    "dropped": (False, "for n in range(3):\n try: ASK\n except Exception: pass"),
    "search": (
        False,
        "for n in range(3):\n try:\n  if (r := ASK) < 0: return r\n except Exception: pass",
    ),
    "in turn": (False, "for n in range(2):\n with suppress(Exception): ASK\nn = 2\nfound = ASK"),
    "copied": (
        False,
        "for n in range(2):\n try: ASK; continue\n except Exception: pass\n finally: n = 2; ASK",
    ),
}


def program(body, seed, *, failures, layer="tool", is_async=False):
    """The entry, and the role of each of its steps by name."""
    prepare, ask, what, number = random.Random(seed).sample(NAMES, 4)
    call = f"{'await ' if is_async else ''}{ask}(url, n)"
    source = PROGRAM.format(
        prepare=prepare,
        ask=ask,
        what=what,
        number=number,
        layer=layer,
        kind="async " if is_async else "",
        body=textwrap.indent(BODIES[body][1].replace("ASK", call), "    "),
    )
    names = {"hl": hl, "suppress": contextlib.suppress, "FAILURES": failures, "__name__": "shop"}
    exec(compile(source, "shop.py", "exec"), names)  # noqa: S102
    return names["entry"], {prepare: "prepare", ask: "ask"}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_failure_is_recovered_only_if_success_would_have_ended_the_asking(body, is_async):
    for seed in range(20):
        layer = ["tool", "model"][seed % 2]
        failures = 1 + seed // 2 % 2
        entry, roles = program(body, seed, failures=failures, layer=layer, is_async=is_async)
        found = hl.run(entry, "ink").diagnosis
        assert (found.layer, roles[found.step], found.call) == (layer, "ask", 0)
        assert found.recovered is BODIES[body][0], seed


def test_a_retry_after_a_real_wait_is_recovered():
    @hl.layer("tool")
    async def ask(host):
        await asyncio.sleep(0)
        return {"b": 1}[host]

    async def entry(hosts):
        for host in hosts:
            with contextlib.suppress(KeyError):
                return await ask(host)
        return None

    assert hl.run(entry, ["a", "b"]).diagnosis.recovered


@pytest.mark.parametrize("body", ["assign", "pages"])
def test_renaming_steps_and_parameters_changes_no_outcome(body):
    def outcomes(seed):
        entry, roles = program(body, seed, failures=0)
        results = hl.Bench(entry, cases=["ink"]).sweep(
            modes="contract", faults=["raise", "no_output"], persistence="both"
        )
        return [(roles[t.step], t.operator, t.outcome, t.blamed) for t in results.trials]

    first, *others = map(outcomes, range(8))
    assert "localized" in {outcome for _, _, outcome, _ in first}
    assert others == [first] * 7
