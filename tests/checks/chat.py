"""Builders of chat messages."""

import json

SYSTEM = "You are a support agent. Never refund more than 100 dollars. Escalate to help@shop.test."


def system(text=SYSTEM):
    return {"role": "system", "content": text}


def user(content):
    return {"role": "user", "content": content}


def call(call_id="a", name="search", arguments=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {"q": 1})
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def assistant(content=None, *calls):
    message = {"role": "assistant", "content": content}
    return {**message, "tool_calls": list(calls)} if calls else message


def result(call_id="a", content="found"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def exchange(call_id="a", content="found", **of_call):
    return [assistant(None, call(call_id, **of_call)), result(call_id, content)]


def completion(message, finish_reason="stop"):
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def mcp_result(*texts, **others):
    return {"content": [{"type": "text", "text": text} for text in texts], **others}


def tool_use(*call_ids):
    blocks = [{"type": "tool_use", "id": i, "name": "search", "input": {"q": 1}} for i in call_ids]
    return {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *blocks]}


def tool_result(*call_ids, **others):
    block = {"type": "tool_result", "content": "found", **others}
    return user([{**block, "tool_use_id": call_id} for call_id in call_ids])
