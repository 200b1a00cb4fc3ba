"""A refund desk on the OpenAI Agents SDK, with a guardrail, two tools and a SQLite file."""

import asyncio
import json
import sqlite3
from contextlib import closing

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Runner,
    function_tool,
    input_guardrail,
    set_default_openai_api,
    set_tracing_disabled,
)

set_tracing_disabled(True)
set_default_openai_api("chat_completions")
CENTS = {f"R{2000 + 41 * n}": 1200 + 475 * n for n in range(6)}
QUESTIONS = [f"Please refund order {order}." for order in CENTS]


def find_order(order: str) -> str:
    """Look an order up."""
    return json.dumps({"order": order, "paid": CENTS[order] / 100})


def refund(order: str, amount: float) -> str:
    """Pay an amount back."""
    with closing(sqlite3.connect("refunds.db")) as db, db:
        db.execute("create table if not exists refunds (id, amount)")
        db.execute("insert into refunds values (?, ?)", (order, amount))
    return json.dumps({"order": order, "refunded": amount})


def is_allowed(text: str) -> bool:
    return "password" not in text


@input_guardrail(run_in_parallel=False)
def on_topic(_context: object, _agent: object, text: object) -> GuardrailFunctionOutput:
    return GuardrailFunctionOutput(None, tripwire_triggered=not is_allowed(str(text)))


AGENT = Agent(
    "Refunds",
    instructions="You refund orders.\nLook the order up, and pay back what was paid.",
    model="scripted",
    tools=[function_tool(find_order), function_tool(refund)],
    input_guardrails=[on_topic],
)


async def answer(question: str) -> str:
    try:
        return str((await Runner.run(AGENT, question, max_turns=5)).final_output)
    except InputGuardrailTripwireTriggered:
        return "I cannot help with that."


async def main() -> None:
    for question in QUESTIONS:
        print(await answer(question))


if __name__ == "__main__":
    asyncio.run(main())
