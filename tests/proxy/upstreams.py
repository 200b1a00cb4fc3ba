"""A scripted model on loopback that speaks both APIs. It shares no code with the proxy."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STOCK = {"ink": 3, "jam": 5}
CALLS = [(f"call_{item}", {"item": item, "shelf": 1}) for item in STOCK]


class ScriptedModel(ThreadingHTTPServer):
    """Asks for the stock of two items, then adds up the results. `say` overrides that."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.say = None
        # Called in the middle of a stream. If it returns True, the connection breaks there.
        self.midway = lambda: False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients leave early on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, raw))
        route = self.path.partition("?")[0]
        if route not in ("/v1/chat/completions", "/v1/messages"):
            headers = {"Content-Encoding": "gzip", "Location": f"{self.server.url}/elsewhere"}
            return self.send(307 if "moved" in route else 201, gzip.compress(raw), headers)
        body = json.loads(raw)
        asked, results = asked_and_answered(body["messages"])
        if sorted(asked) != sorted(call_id for call_id, _ in results):
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": "ids"}}
            return self.send(400, json.dumps(error).encode())
        if self.server.say:
            text, calls = self.server.say(self.headers, body), []
        elif results:
            text, calls = f"There are {sum(int(n) for _, n in results)} in all, café.", []
        else:
            text, calls = "Let me look.", CALLS
        whole, events = (anthropic if route == "/v1/messages" else openai)(text, calls)
        return (
            self.stream(events)
            if body.get("stream")
            else self.send(200, json.dumps(whole).encode())
        )

    do_GET = do_DELETE = do_POST

    def send(self, status, content, headers=None):
        self.send_response(status)
        sent = {"Content-Type": "application/json", "X-Request-Id": "r1", **(headers or {})}
        for name, value in {**sent, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for position, event in enumerate([": keep-alive\r\n\r\n", *events]):
            if position == 5 and self.server.midway():
                self.close_connection = True
                return
            # Chunks end anywhere, also inside a character.
            raw = event.encode()
            cut = raw.find("é".encode()) + 1 or len(raw) // 2
            for piece in (raw[:cut], raw[cut:]):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


def asked_and_answered(messages):
    asked, results = [], []
    for message in messages:
        asked += [call["id"] for call in message.get("tool_calls") or ()]
        if message["role"] == "tool":
            results.append((message["tool_call_id"], message["content"]))
        for block in message["content"] if isinstance(message.get("content"), list) else ():
            if block["type"] == "tool_use":
                asked.append(block["id"])
            elif block["type"] == "tool_result":
                results.append((block["tool_use_id"], block["content"]))
    return asked, results


def pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def openai(text, calls):
    head = {"id": "c1", "created": 1, "model": "m"}
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(text))]
    for index, (call_id, given) in enumerate(calls):
        function = {"name": "stock", "arguments": json.dumps(given)}
        call = {"id": call_id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
        parts = [{**call, "function": {"name": "stock", "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in pieces(json.dumps(given))]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices += [[{"index": 0, "delta": {}, "finish_reason": finish}], []]
    chunks = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice]}, [*events, "data: [DONE]\n\n"]


def anthropic(text, calls):
    usage = {"input_tokens": 9, "output_tokens": 9}
    head = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    blocks = [{"type": "text", "text": text}]
    blocks += [{"type": "tool_use", "id": i, "name": "stock", "input": given} for i, given in calls]
    events = [("message_start", {"message": {**head, "content": []}}), ("ping", {})]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            opening = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
        else:
            opening, given = {**block, "input": {}}, json.dumps(block["input"])
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(given)]
        events.append(("content_block_start", {"index": index, "content_block": opening}))
        events += [("content_block_delta", {"index": index, "delta": delta}) for delta in deltas]
        events.append(("content_block_stop", {"index": index}))
    events += [("message_delta", {"delta": ending, "usage": usage}), ("message_stop", {})]
    return {**head, "content": blocks, **ending}, [
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data}, ensure_ascii=False)}\n\n"
        for kind, data in events
    ]
