"""A scripted model on loopback that speaks OpenAI's chat API, so that no API key is needed."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply_to(messages):
    """Looks up the order that the user names, and then repeats its total, as a model would."""
    text = json.dumps(messages)
    if total := re.search(r"total\W+([\d.]+)", text):
        return {"role": "assistant", "content": f"It cost {total[1]} euros."}
    if (order := re.search(r"A\d{4}", text)) and '"tool_call_id"' not in text:
        function = {"name": "find_order", "arguments": json.dumps({"order": order[0]})}
        call = {"id": f"call_{order[0]}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"role": "assistant", "content": "I do not know."}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = reply_to(request.get("messages"))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": reason}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def start():
    """Serves until the process ends, and gives the base URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
