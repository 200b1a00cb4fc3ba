"""Calls as vcrpy and browsers save them."""

import json

URL = "http://localhost:9/v1/chat/completions"


def reply_with(message):
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}


def har_entry(request, reply, **beside):
    content = {"mimeType": "application/json", "text": json.dumps(reply)}
    return {
        "request": {"method": "POST", "url": URL, "postData": {"text": json.dumps(request)}},
        "response": {"status": 200, "content": content},
        **beside,
    }


def interaction(request, body, headers=None, url=URL, sent_headers=None):
    return {
        "request": {
            "method": "POST" if request else "GET",
            "uri": url,
            "body": request and json.dumps(request),
            "headers": sent_headers or {},
        },
        "response": {
            "status": {"code": 200, "message": "OK"},
            "headers": {"Content-Type": ["application/json"], **(headers or {})},
            "body": {"string": body},
        },
    }
