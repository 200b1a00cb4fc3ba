"""A help desk for the tests to record and edit. Each ticket gets a random code."""

import json
import os
import sys
import time
import uuid
from urllib.request import Request, urlopen

INSTRUCTIONS = """You help the customers of a stationery shop.
Keep each reply short.
Today is {today}, and tickets are kept in {folder}.
"""
TOOLS = [{"type": "function", "function": {"name": "open_ticket", "parameters": {}}}]
QUESTIONS = ["My ink has dried up", "The paper arrived torn"]


def post(path, body):
    headers = {"Authorization": f"Bearer {os.environ['DESK_API_KEY']}"}
    request = Request(os.environ["DESK_URL"] + path, json.dumps(body).encode(), headers)
    with urlopen(request) as reply:
        return json.load(reply)


def open_ticket(topic):
    code = f"T-{uuid.uuid4().hex[:10]}1"
    queue = post("/tickets", {"topic": topic, "urgent": False})["queue"]
    with open("tickets.txt", "a") as tickets:
        tickets.write(f"{code} {topic}\n")
    return {"code": code, "queue": queue}


def answer(question):
    instructions = INSTRUCTIONS.format(today=time.strftime("%Y-%m-%d"), folder=os.getcwd())
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
    while True:
        body = {"model": "m", "messages": messages, "tools": TOOLS}
        reply = post("/v1/chat/completions", body)["choices"][0]["message"]
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            result = json.dumps(open_ticket(**json.loads(call["function"]["arguments"])))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


if __name__ == "__main__":
    for question in sys.argv[1:] or QUESTIONS:
        print(answer(question))
