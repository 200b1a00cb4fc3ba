"""A small support agent that knows nothing of harness-lab. The tutorial starts from it."""

import json

import httpx
import scripted_model

CLIENT = httpx.Client(base_url=scripted_model.start())
INSTRUCTIONS = "You answer questions about orders.\nLook the order up before you answer."
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": PARAMETERS}}]
CENTS = {f"A{1000 + 37 * n}": 450 + 325 * n for n in range(12)}
QUESTIONS = [f"What did order {order} cost?" for order in CENTS]


def find_order(order):
    return {"order": order, "total": CENTS[order] / 100}


def trim(messages):
    return messages[:1] + messages[1:][-6:]


def answer(question):
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    for _ in range(4):
        request = {"model": "scripted", "messages": trim(messages), "tools": TOOLS}
        response = CLIENT.post("/chat/completions", json=request).raise_for_status()
        reply = response.json()["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return reply["content"]
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = json.dumps(find_order(**json.loads(call["function"]["arguments"])))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return "Sorry, I could not find out."


if __name__ == "__main__":
    for question in QUESTIONS:
        print(answer(question))
