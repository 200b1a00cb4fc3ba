"""Small agents on plain HTTP, with their scripted model behind a mock transport."""

import json

import httpx

PRICES = {f"item{number}": number * 1.25 + 1 for number in range(30)}
QUESTIONS = [f"What is the price of {item}" for item in PRICES]
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "price", "parameters": SCHEMA}}]
RULES = "You work in a shop. Look up each price, and never guess."
JUDGES = False


def _reply(request):
    body = json.loads(request.content)
    last, finish = body["messages"][-1], "stop"
    item = last["content"].split()[-1]
    if last["content"].startswith("Judge"):
        said = {"content": "fine"}
    elif "{" in last["content"]:
        result = json.loads(last["content"].split("Observation: ")[-1])
        said = {"content": f"That is {result['price']}."}
    elif "tools" in body:
        function = {"name": "price", "arguments": json.dumps({"item": item})}
        call = {"id": f"call_{item}", "type": "function", "function": function}
        said, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
    else:
        said = {"content": f"Thought: I must look.\nAction: price\nAction Input: {item}"}
    choice = {"message": {"role": "assistant", **said}, "finish_reason": finish}
    return httpx.Response(200, json={"choices": [choice]})


_client = httpx.Client(transport=httpx.MockTransport(_reply))


def _complete(rules, history, **more):
    body = {"model": "m", "messages": [{"role": "system", "content": rules}, *history], **more}
    answer = _client.post("http://127.0.0.1/v1/chat/completions", json=body)
    return answer.json()["choices"][0]["message"]


def price(item):
    return json.dumps({"item": item, "price": PRICES[item]}, separators=(",", ":"))


def remembered(history):
    return history


def verify(answer):
    return bool(answer)


def checked(answer):
    return answer if verify(answer) else "I cannot say."


def with_calls(question):
    history = [{"role": "user", "content": question}]
    while calls := (reply := _complete(RULES, remembered(history), tools=TOOLS)).get("tool_calls"):
        result = price(**json.loads(calls[0]["function"]["arguments"]))
        history += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
    if JUDGES:
        _complete("You judge answers.", [{"role": "user", "content": f"Judge this: {question}"}])
    return checked(reply["content"])


def in_text(question):
    history = [{"role": "user", "content": question}]
    while "Action:" in (reply := _complete(RULES, history))["content"]:
        result = price(reply["content"].split()[-1])
        history += [reply, {"role": "user", "content": f"Observation: {result}"}]
    return reply["content"]


def in_one_text(question):
    prompt = question
    while "Action:" in (said := _complete(RULES, [{"role": "user", "content": prompt}])["content"]):
        prompt += f"\n{said}\nObservation: {price(said.split()[-1])}"
    return said


def with_a_person(question, then):
    history = [{"role": "user", "content": question}]
    history += [{"role": "assistant", "content": "Which one?"}, {"role": "user", "content": then}]
    return _complete(RULES, history, tools=TOOLS)
