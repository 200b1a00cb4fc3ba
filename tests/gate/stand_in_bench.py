"""A graph with a stand-in `history` step, and a shop whose greeting varies.

Release 0.1.0 wrote `samples/baseline-1-stand-in.json` and `baseline-1-varying.json` from these.
"""

import itertools

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

import harness_lab as hl
from harness_lab import checks

GREETINGS = itertools.cycle(["Hello", "Hi there", "Good day", "Welcome", "Dear customer"])


class Model(BaseChatModel):
    _llm_type = "scripted"

    def _generate(self, messages, *args, **options):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Noted."))])


def chat(state):
    return {"messages": [Model().invoke([("system", "Be brief."), *state["messages"]])]}


def is_noted(reply):
    return "Noted." in str(reply)


def graph(model_checks=(is_noted,)):
    compiled = StateGraph(MessagesState).add_node(chat).add_edge(START, "chat").compile()
    declared = {
        "chat:history": {"contract": checks.instructions_kept},
        "chat:model": {"contract": list(model_checks)},
    }
    bench = hl.attach(
        compiled,
        cases=["Where is order 7?"],
        checks=declared,
        answer=lambda state: state["messages"][-1].text,
    )
    bench.faults = (
        hl.Fault("chat:history", "drop_system_message"),
        hl.Fault("chat:model", "mask_string", path="$.content"),
    )
    return bench


def shop(contract=dict):
    find = hl.layer("tool", step="find", contract=contract)(lambda n: {"total": 20.5 + n})

    def answer(n):
        return f"{next(GREETINGS)}, that is {(find(n) or {}).get('total')}."

    return hl.Bench(answer, cases=list(range(12)), faults=["no_output", "change_number"])
