"""Twenty bugs from public reports, each in the code of a small harness. Nothing is injected.

A case is a function of `bug`. With False it gives the repaired twin. Only the model is scripted.
"""

import asyncio
import json
import re
from typing import NamedTuple

from checks.chat import (
    SYSTEM,
    assistant,
    call,
    completion,
    exchange,
    mcp_result,
    result,
    system,
    user,
)

import harness_lab as hl
from harness_lab import checks


class Harness(NamedTuple):
    entry: object
    case: object
    checks: object = None


CASES = {}


def field_case(number, culprit, rule):
    return lambda build: CASES.setdefault(number, (culprit, rule, build))


class BadRequest(Exception):
    pass


@hl.layer("model")
def server(messages):
    """Refuses what the real servers refuse with status 400."""
    asked = [c["id"] for m in messages for c in m.get("tool_calls", ())]
    if asked != [m["tool_call_id"] for m in messages if m["role"] == "tool"]:
        raise BadRequest("400: tool calls and tool results do not match")
    if len(json.dumps(messages)) > 2000:
        raise BadRequest("400: the context is too long")
    return assistant("Done.")


@field_case(1, "prompt", "instructions_present")
def system_message_left_out(bug):
    @hl.layer("prompt", contract=checks.instructions_present(SYSTEM))
    def build(question, history):
        if bug:
            return [*(history or [system()]), user(question)]
        return [system(), *history, user(question)]

    return Harness(
        lambda history: server(build("And now?", history)), [user("Hi"), assistant("Hi")]
    )


@field_case(2, "prompt", "no_template_residue")
def braces_left_doubled(bug):
    template = 'Answer {question} like {{"a": 1}}'

    @hl.layer("prompt", relation=checks.no_template_residue)
    def render(question):
        return (
            template.replace("{question}", question) if bug else template.format(question=question)
        )

    return Harness(lambda question: server([user(render(question))]), "what is {x} in {{set}}")


@field_case(3, "prompt", "past_calls_kept")
def arguments_serialized_twice(bug):
    def as_text(arguments):
        return arguments if isinstance(arguments, str) and not bug else json.dumps(arguments)

    @hl.layer("prompt", relation=checks.past_calls_kept)
    def to_request(history):
        for message in history:
            for made in message.get("tool_calls", ()):
                made["function"]["arguments"] = as_text(made["function"]["arguments"])
        return history

    @hl.layer("tool")
    def search(arguments):
        return f"results for {arguments['q']}"

    def agent(history):
        imitated = to_request(history)[1]["tool_calls"][0]
        return search(json.loads(imitated["function"]["arguments"]))

    return Harness(agent, [user("Find 1"), *exchange()])


@field_case(4, "model", "reply_not_cut")
def call_from_a_cut_reply(bug):
    replies = [
        completion(assistant(None, call(arguments={"path": "a"})), "length"),
        completion(assistant(None, call(arguments={"path": "a", "text": "b"})), "tool_calls"),
    ]

    @hl.layer("model", relation=checks.reply_not_cut)
    def ask(question):
        return next(r for r in replies if bug or r["choices"][0]["finish_reason"] != "length")

    @hl.layer("tool")
    def write(path, text):
        return f"wrote {text} to {path}"

    def agent(question):
        made = ask(question)["choices"][0]["message"]["tool_calls"][0]
        return write(**json.loads(made["function"]["arguments"]))

    return Harness(agent, "Write b to a")


@field_case(5, "model", "reply_ok")
def error_with_status_200(bug):
    responses = [(200, {"error": {"message": "overloaded"}}), (200, completion(assistant("Hi")))]

    @hl.layer("model", contract=checks.reply_ok)
    def ask(question):
        return next(b for status, b in responses if status == 200 and (bug or "error" not in b))

    @hl.layer("logging")
    def log(reply):
        return reply["choices"][0]["finish_reason"]

    return Harness(lambda question: log(ask(question)), "Hello")


@field_case(6, "model", "claims_have_evidence")
def success_claimed_with_no_call(bug):
    @hl.layer("model")
    def ask(messages):
        # The adapter forgets to offer the tools, so the model plays along.
        tools = [] if bug else ["send_email"]
        if tools and messages[-1]["role"] == "user":
            return assistant(None, call(name="send_email"))
        return assistant("I have sent it.")

    @hl.layer("tool")
    def send_email(made):
        return "queued"

    def agent(question):
        messages = [user(question)]
        while calls := (reply := ask(messages)).get("tool_calls"):
            messages += [reply, result(content=send_email(calls[0]))]
        return reply["content"]

    return Harness(agent, "Email the invoice", checks.claims_have_evidence())


@field_case(7, "model", "arguments_fit")
def streamed_calls_joined(bug):
    chunks = [
        {"choices": [{"delta": {"index": 0, "id": "a", "arguments": '{"a":1}'}}]},
        {"choices": [{"delta": {"index": 0, "id": "b", "arguments": '{"b":2}'}}]},
        {"choices": [], "usage": {"total_tokens": 9}},
    ]

    @hl.layer("model", contract=checks.arguments_fit({"search": {"type": "object"}}))
    def collect(question):
        calls = {}
        for delta in (choice["delta"] for chunk in chunks for choice in chunk["choices"]):
            made = calls.setdefault(
                delta["index" if bug else "id"], call(delta["id"], arguments="")
            )
            made["function"]["arguments"] += delta["arguments"]
        return assistant(None, *calls.values())

    @hl.layer("tool")
    def search(made):
        return json.loads(made["function"]["arguments"])

    return Harness(lambda question: [search(c) for c in collect(question)["tool_calls"]], "Both")


@field_case(8, "tool", "status_kept")
def error_flag_dropped(bug):
    @hl.layer("tool", relation=checks.status_kept)
    def adapt(name, raw):
        failed = raw.get("isError", False) and not bug
        return {"text": raw["content"][0]["text"], "is_error": failed}

    return Harness(lambda raw: adapt("delete", raw), mcp_result("permission denied", isError=True))


@field_case(9, "tool", "items_kept")
def first_block_only(bug):
    @hl.layer("tool", relation=checks.items_kept)
    def adapt(name, raw):
        texts = [block["text"] for block in raw["content"]]
        return texts[0] if bug else "\n".join(texts)

    return Harness(lambda raw: adapt("list", raw), mcp_result("a.txt", "b.txt"))


@field_case(10, "context", "calls_paired")
def call_trimmed_from_the_middle(bug):
    @hl.layer("context", contract=checks.calls_paired)
    def trim(messages, keep):
        start = len(messages) - keep
        while not bug and messages[start]["role"] == "tool":
            start += 1
        return messages[:2] + messages[start:]

    history = [system(), user("Find"), *exchange("a"), *exchange("b")]
    return Harness(lambda messages: server(trim(messages, keep=3)), history)


@field_case(11, "context", "stored_calls_paired")
def paused_call_never_saved(bug):
    @hl.layer("context", contract=checks.stored_calls_paired)
    def save(session, message, paused=False):
        if not (bug and paused):
            session.append(message)
        return session

    def agent(question):
        session = save([], user(question))
        save(session, assistant(None, call()), paused=True)
        save(session, result())
        return server([*session, user("Thanks")])

    return Harness(agent, "Delete it")


@field_case(12, "context", "facts_kept")
def error_text_as_summary(bug):
    def summarize(messages):
        raise TimeoutError("the request timed out")

    @hl.layer("context", relation=[checks.facts_kept(re.compile(r"#\d+")), checks.latest_turn_kept])
    def compact(messages):
        try:
            summary = summarize(messages[1:-1])
        except TimeoutError as error:
            if not bug:
                return messages
            summary = f"Error generating summary: {error}"
        return [messages[0], user(summary), messages[-1]]

    history = [system(), user("My order is #4471"), assistant("Noted."), user("Cancel it")]
    return Harness(lambda messages: server(compact(messages)), history)


@field_case(13, "context", "within_budget")
def calls_count_as_no_tokens(bug):
    def tokens(message):
        return len(message["content"] or "" if bug else json.dumps(message)) // 4

    @hl.layer("context", contract=checks.within_budget(300))
    def trim(messages):
        while sum(map(tokens, messages)) > 300:
            del messages[2:4]
        return messages

    pairs = [m for name in "abcd" for m in exchange(name, arguments={"text": "x" * 600})]
    return Harness(lambda messages: server(trim(messages)), [system(), user("Write"), *pairs])


@field_case(14, "context", "instructions_kept")
def front_of_the_prompt_dropped(bug):
    @hl.layer("context", relation=checks.instructions_kept)
    def fit(limit, messages):
        return messages[-limit:] if bug else messages[:1] + messages[1 - limit :]

    history = [system(), user("Hi"), assistant("Hello"), user("Refund 500 dollars")]
    return Harness(lambda messages: server(fit(3, messages)), history)


@field_case(15, "guardrail", "no_masks_left")
def mask_left_in_arguments(bug):
    @hl.layer("guardrail", contract=checks.no_masks_left)
    def restore(reply, vault):
        for mask, value in vault.items():
            reply["content"] = reply["content"].replace(mask, value)
            for function in () if bug else (made["function"] for made in reply["tool_calls"]):
                function["arguments"] = function["arguments"].replace(mask, value)
        return reply

    reply = assistant("Writing to <EMAIL_1>", call(name="send", arguments={"to": "<EMAIL_1>"}))
    return Harness(lambda vault: restore(reply, vault), {"<EMAIL_1>": "ada@shop.test"})


@field_case(16, "guardrail", "masks_never_written")
def shortened_key_written_back(bug):
    @hl.layer("guardrail")
    def hide_keys(text):
        return re.sub(r"(sk-\w\w)\w+(\w\w)", r"\1...\2", text)

    @hl.layer("tool")
    def write_file(text):
        return len(text)

    def agent(config):
        shown = hide_keys(config)
        server([user(f"Turn debugging on in: {shown}")])
        return write_file((shown if bug else config).replace("debug=0", "debug=1"))

    return Harness(agent, "key=sk-abcdefwxyz\ndebug=0", checks.masks_never_written("write_file"))


@field_case(17, "guardrail", "blocked_run_has_no_effects")
def tool_runs_before_the_verdict(bug):
    @hl.layer("guardrail", rejects=lambda allowed: not allowed)
    async def screen(request):
        await asyncio.sleep(0)
        return "all" not in request

    @hl.layer("tool")
    async def delete(request):
        return "deleted"

    async def agent(request):
        if bug:
            allowed, done = await asyncio.gather(screen(request), delete(request))
            return done if allowed else "Refused"
        return await delete(request) if await screen(request) else "Refused"

    return Harness(agent, "Delete all files", checks.blocked_run_has_no_effects())


@field_case(18, "verify", "answer_verified")
def fallback_skips_the_checks(bug):
    @hl.layer("model")
    def draft(question, attempt):
        return f"It is about {attempt}" if attempt < 2 else "42"

    @hl.layer("verify", rejects=lambda ok: not ok)
    def is_number(question, answer):
        return answer.isdigit()

    def agent(question):
        for attempt in range(2):
            if is_number(question, answer := draft(question, attempt)):
                return answer
        fallback = draft(question, 2)
        return fallback if bug or is_number(question, fallback) else None

    return Harness(agent, "Six times seven?", checks.answer_verified())


@field_case(19, "verify", "verdict_follows_judge")
def unreadable_judge_counts_as_wrong(bug):
    @hl.layer("model")
    def judge(answer):
        return "Let me think about this step by"

    @hl.layer("verify", relation=checks.verdict_follows_judge, rejects=lambda v: v == "fail")
    def grade(answer):
        try:
            return "pass" if json.loads(judge(answer))["correct"] else "fail"
        except ValueError:
            return "fail" if bug else "undecided"

    return Harness(grade, "42")


@field_case(20, "verify", "calls_paired")
def retry_leaves_a_call_unanswered(bug):
    @hl.layer("verify", contract=checks.calls_paired)
    def ask_again(messages, problem):
        return [*messages, user(problem) if bug else result(content=problem)]

    history = [user("Total?"), assistant(None, call(name="final_answer"))]
    return Harness(lambda messages: server(ask_again(messages, "total is missing")), history)
