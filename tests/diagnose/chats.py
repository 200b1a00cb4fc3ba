"""A small support conversation in each dialect."""

import json
from pathlib import Path

RULES = "You look up orders for a bakery in Zürich."


def order(number):
    return {"id": f"order-{number}", "total": 10.5 + number, "items": ["rye", "spelt"]}


def openai_chat(number=1):
    arguments = json.dumps({"id": f"order-{number}"})
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": arguments}}
    return [
        {"role": "system", "content": RULES},
        {"role": "user", "content": f"Where is order-{number}?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {
            "role": "tool",
            "tool_call_id": "c1",
            "name": "find",
            "content": json.dumps(order(number)),
        },
        {"role": "assistant", "content": "It is on its way."},
    ]


def anthropic_chat(number=1):
    use = {"type": "tool_use", "id": "c1", "name": "find", "input": {"id": f"order-{number}"}}
    text = [{"type": "text", "text": json.dumps(order(number))}]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": text}
    return {
        "system": [{"type": "text", "text": RULES}],
        "messages": [
            {"role": "user", "content": f"Where is order-{number}?"},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look."}, use]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": [{"type": "text", "text": "It is on its way."}]},
        ],
    }


def save(name, *values):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return name
