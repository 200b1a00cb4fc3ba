"""A scripted model on loopback that speaks OpenAI's chat API, and words each reply anew."""

import json
import random
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]
Script = Callable[[list[Message], list[str]], Message]

_OPENINGS = ("Right.", "Sure.", "Here you are.", "Of course.", "Very well.", "Understood.")
_ENDINGS = ("Anything else?", "Hope that helps.", "Just ask if you need more.", "That is all.")


def saying(text: str) -> Message:
    worded = f"{random.choice(_OPENINGS)} {text} {random.choice(_ENDINGS)}"
    return {"role": "assistant", "content": worded}


def calling(tool: str, **arguments: Any) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@contextmanager
def serving(script: Script) -> Iterator[str]:
    """Gives the base URL. The script gets the messages, and the names of the tools on offer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tools = [tool["function"]["name"] for tool in asked.get("tools", ())]
            body = json.dumps(_completion(script(asked["messages"], tools), asked["model"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _completion(message: Message, model: str) -> dict[str, Any]:
    ending = "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": f"chatcmpl-{secrets.token_hex(8)}",
        "object": "chat.completion",
        "created": 1_750_000_000,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": 40, "completion_tokens": 12, "total_tokens": 52},
    }
