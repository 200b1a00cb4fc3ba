import re
from types import SimpleNamespace

import anthropic
import openai
import pytest
from checks.chat import (
    SYSTEM,
    assistant,
    call,
    completion,
    exchange,
    result,
    system,
    tool_result,
    tool_use,
    user,
)
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import convert_to_messages

import harness_lab as hl
from harness_lab import checks

OPENING = [system(), user("Find it")]
PARALLEL = assistant("Looking.", call("a"), call("b"))


def item(call_id, kind="function_call"):
    return {"type": kind, "call_id": call_id, "name": "f", "arguments": "{}", "output": "x"}


HEALTHY = {
    "text with calls": [*OPENING, assistant("Looking.", call()), result()],
    "null content": [*OPENING, *exchange()],
    "results in another order": [*OPENING, PARALLEL, result("b"), result("a", "other")],
    "an id used again": [*OPENING, *exchange(), *exchange(content="more", arguments={"q": 2})],
    "empty ids": [*OPENING, assistant(None, call(""), call("")), result(""), result("")],
    "a result that begins with Error": [*OPENING, *exchange(content="Error: none found")],
    "braces in user data": [system(), user('Why {{"a": 1}}, {name} and {% if %}?')],
    "an image": [user([{"type": "image_url", "image_url": {"url": "data:,"}}])],
    "Anthropic": {
        "system": SYSTEM,
        "messages": [user("Hi"), tool_use("a", "b"), tool_result("b", "a")],
    },
    "Anthropic, running": [
        user("Go"),
        tool_use("a"),
        tool_result("a", status="running"),
        assistant("Wait"),
        tool_result("a"),
    ],
    "Responses": {
        "input": [
            user("Go"),
            item("a"),
            item("b"),
            *(item(i, "function_call_output") for i in "ab"),
        ]
    },
    "LangChain": convert_to_messages([*OPENING, *exchange()]),
}
ON_MESSAGES = [
    checks.well_formed,
    checks.calls_paired,
    checks.stored_calls_paired,
    checks.instructions_kept,
    checks.latest_turn_kept,
    checks.no_error_as_summary,
    checks.past_calls_kept,
    checks.no_template_residue,
    checks.no_masks_left,
    checks.arguments_parse,
    checks.within_budget(200),
    checks.facts_kept("Find it"),
]


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_messages_pass_every_check(name):
    step = hl.layer("context", step="same", contract=ON_MESSAGES)(lambda messages: messages)
    assert hl.run(step, HEALTHY[name]).findings == ()


@pytest.mark.parametrize(
    "check",
    [c for c in ON_MESSAGES if c.rule not in ("no_template_residue", "no_masks_left")],
    ids=repr,
)
def test_no_output_fails(check):
    assert isinstance(check(None, OPENING), str)


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([*OPENING, result()], "at $[2]: result 'a' has no call"),
        ([*OPENING, *exchange(), result()], "at $[4]: result 'a' has no call"),
        ([*OPENING, PARALLEL, result("a")], "at $[2]: call 'b' has no result"),
        ([*OPENING, PARALLEL, user("Wait"), result()], "at $[3]: call 'a' has no result"),
        (
            [assistant(None, call(), call()), result(), result()],
            "at $[0]: two calls have the id 'a'",
        ),
        ([user("Go"), tool_result("a")], "at $[1]: result 'a' has no call"),
        ([tool_use("a"), user("Wait")], "at $[1]: call 'a' has no result"),
        ([item("a"), user("Wait")], "at $[1]: call 'a' has no result"),
        (convert_to_messages([user("Go"), result()]), "at $[1]: result 'a' has no call"),
    ],
)
def test_unpaired_calls(messages, reason):
    assert checks.calls_paired(messages) == reason


PIECES = [user("Hi"), assistant("Hi"), PARALLEL, *exchange("a"), *exchange("b"), tool_result("a")]


@given(st.lists(st.sampled_from(PIECES), max_size=6))
def test_the_quick_path_for_dicts_agrees_with_the_general_one(messages):
    objects = [SimpleNamespace(**message) for message in messages]
    assert checks.calls_paired(messages) == checks.calls_paired(objects)


@pytest.mark.parametrize("keyword", ["contract", "relation"])
def test_a_check_fits_either_keyword_and_any_signature(keyword):
    class Memory:
        def __init__(self):
            self.messages = OPENING

        @hl.layer("context", **{keyword: checks.instructions_kept})
        def window(self, size):
            return self.messages[-size:]

    @hl.layer("context", **{keyword: checks.instructions_kept})
    def request(model, *, system, messages):
        return {"model": model, "system": system[:20], "messages": messages}

    assert not hl.run(Memory().window, 2).diagnosis.detected
    for entry in (Memory().window, lambda _: request("m", system=SYSTEM, messages=[user("Hi")])):
        diagnosis = hl.run(entry, 1).diagnosis
        assert (diagnosis.layer, diagnosis.channel) == ("context", "relation")
        assert "instructions are gone" in diagnosis.message


def test_a_check_with_nothing_to_compare_says_so():
    assert "found no list of messages" in checks.instructions_kept(OPENING, "a question")


def test_misuse_is_refused_when_declared():
    with pytest.raises(hl.UsageError, match="call it first"):
        hl.layer("context", contract=checks.within_budget)
    with pytest.raises(hl.UsageError, match="call it first"):
        hl.run(str, 1, checks=checks.answer_verified)
    with pytest.raises(hl.UsageError, match="whole run"):
        hl.layer("verify", contract=checks.answer_verified())
    with pytest.raises(hl.UsageError, match="one step"):
        hl.run(str, 1, checks=checks.calls_paired)


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (checks.within_budget, 0),
        (checks.instructions_present, " "),
        (checks.facts_kept, ["a"]),
        (checks.arguments_fit, [{"description": "no name"}]),
        (checks.arguments_fit, {"search": {"type": "objekt"}}),
        (checks.claims_have_evidence, {"(": "send"}),
        (checks.claims_have_evidence, "sent"),
        (checks.answer_verified, "answer"),
        (checks.masks_never_written, ["write"]),
    ],
)
def test_bad_arguments_are_refused(make, argument):
    with pytest.raises(hl.UsageError):
        make(argument)


@pytest.mark.parametrize(
    ("leading", "kept"),
    [
        ([system(f"Today is Monday.\n{SYSTEM}\nBe brief.")], True),
        ([system("Be brief."), system()], True),
        ([user(f"{SYSTEM}\n\nHello")], True),
        ([system(SYSTEM.replace(". ", ".\n"))], True),
        ([system(SYSTEM.replace("help@shop.test", "<EMAIL_1>").replace("100", "***"))], True),
        ([system(SYSTEM[:60])], False),
        ([system(SYSTEM[25:])], False),
        ([system(SYSTEM.replace("Never refund more than 100 dollars. ", ""))], False),
        ([system("You are a pirate.")], False),
        ([system("")], False),
    ],
)
def test_instructions_may_be_extended_or_redacted_but_not_cut(leading, kept):
    assert (checks.instructions_kept([*leading, user("Find it")], OPENING) is True) == kept


def test_a_later_system_message_may_go_or_be_replaced():
    assert checks.instructions_kept(OPENING, [*OPENING, system("Two turns left")]) is True
    summarized = [system(), system("Summary: one"), user("Go")]
    assert checks.instructions_kept([system(), system("All new"), user("Go")], summarized) is True
    assert checks.instructions_kept([system(), user("Go")], summarized) is not True


TALK = [system(), user("Change my address"), assistant("To what?"), user("ada@shop.test")]


@pytest.mark.parametrize(
    ("output", "history", "kept"),
    [
        ([system(), TALK[-1]], TALK, True),
        ([system(), user("<EMAIL_1>")], TALK, True),
        ([system(), user("Context: none\nada@shop.test")], TALK, True),
        ([*TALK[:-1], user("9f86d0")], TALK, True),
        ([system(), user("Summary: a new address"), *exchange()], [*TALK, *exchange()], True),
        ([system(), *exchange()], [*TALK, *exchange()], False),
        ([system(), user("Summary: a new address")], TALK, False),
        (TALK[:-1], TALK, False),
        ([user("yes"), assistant("Sure?")], [user("yes"), assistant("Sure?"), user("yes")], False),
        ([tool_use("a"), tool_result("a")], [user("Go"), tool_use("a"), tool_result("a")], False),
    ],
)
def test_latest_turn(output, history, kept):
    assert (checks.latest_turn_kept(output, history) is True) == kept


@pytest.mark.parametrize(
    ("summary", "healthy"),
    [
        ("The user met an error: no such order.", True),
        ("So far:\nError: order 17 is not known", True),
        ("So far:\nError: order ** is not known", True),
        ("Error generating summary: status 429", False),
        ("Here is a summary of the conversation to date:\n\nError code: 500", False),
        ("Summary: RateLimitError: slow down", False),
    ],
)
def test_a_summary_may_quote_an_error_but_not_be_one(summary, healthy):
    history = [*TALK, *exchange(content="Error: order 17 is not known")]
    assert (checks.no_error_as_summary([system(), user(summary)], history) is True) == healthy


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ('{"n":1,"to":"ada@shop.test"}', True),
        ({"to": "<EMAIL_1>", "n": 1}, True),
        ({"to": "ada@shop.test", "n": "1"}, False),
        ({"to": "ada@shop.test", "n": 2}, False),
        ("{'to': 'ada@shop.test', 'n': 1}", False),
        ("{}", False),
    ],
)
def test_past_calls(arguments, kept):
    history = exchange(arguments={"to": "ada@shop.test", "n": 1})
    assert (checks.past_calls_kept(exchange(arguments=arguments), history) is True) == kept


def test_results_may_be_cleared_but_not_swapped():
    history = [PARALLEL, result("a", "[cleared]"), result("b", "two")]
    assert checks.past_calls_kept([*history[:2], result("b", "[cleared]")], history) is True
    swapped = [PARALLEL, result("a", "two"), result("b", "[cleared]")]
    assert "changed places" in checks.past_calls_kept(swapped, history)


@pytest.mark.parametrize("text", ["Hi {name}", "Hi {{ name }}", "Hi ${user.name}", "{% if x %}"])
def test_residue_unless_it_came_in_as_data(text):
    assert "template residue" in checks.no_template_residue(text, "a question")
    assert checks.no_template_residue(f"Q: {text}", {"question": text}) is True


@pytest.mark.parametrize("text", ['{"a": {"b": {}}}', "GET /users/{id}", r"\frac{ab}{cd}"])
def test_braces_that_are_no_residue(text):
    assert checks.no_template_residue(text, "a question") is True


def test_a_template_among_the_arguments_is_not_data():
    @hl.layer("prompt", relation=checks.no_template_residue)
    def render(template, values):
        return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)

    assert hl.run(lambda values: render("Hi {name}", values), {}).diagnosis.layer == "prompt"
    assert not hl.run(lambda v: render("Hi {name}", v), {"name": "{{x}}"}).diagnosis.detected
    assert (
        checks.no_template_residue('Say hi as {{"a": 1}}', 'Say {word} as {{"a": 1}}') is not True
    )


def test_the_budget_counts_anthropic_blocks_and_takes_a_counter():
    request = {"system": "s" * 40, "messages": [tool_use("a"), tool_result("a", content="r" * 400)]}
    assert checks.within_budget(100)(request) == "115 tokens, over the budget of 100"
    assert checks.within_budget(2, count=len)(OPENING) is True


def test_replies_as_the_sdks_give_them():
    def from_openai(message, finish_reason):
        return openai.types.chat.ChatCompletion.construct(**completion(message, finish_reason))

    def from_anthropic(stop_reason):
        return anthropic.types.Message.construct(**tool_use("a"), stop_reason=stop_reason)

    fits = checks.arguments_fit([{"name": "search", "input_schema": {"required": ["q"]}}])
    for reply in (from_openai(PARALLEL, "tool_calls"), from_anthropic("tool_use")):
        assert [check(reply) for check in (checks.reply_ok, checks.reply_not_cut, fits)] == [
            True
        ] * 3
    for reply in (from_openai(PARALLEL, "length"), from_anthropic("max_tokens")):
        assert "cut at the token limit" in checks.reply_not_cut(reply)
    assert checks.reply_not_cut(from_openai(assistant("A long"), "length")) is True
    assert "cut at" in checks.reply_not_cut(PARALLEL, completion(PARALLEL, "length"))
    assert "required" in fits(assistant(None, call(arguments={"p": 1})))
    assert "no tool 'find'" in fits(assistant(None, call(name="find")))


@pytest.mark.parametrize(
    "reply",
    [None, "<html>", {"choices": []}, assistant(), assistant(None, call(), call()), user("Hi")],
)
def test_broken_replies(reply):
    assert isinstance(checks.reply_ok(reply), str)
