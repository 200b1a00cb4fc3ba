"""A scripted model on loopback that speaks the four APIs. It shares no code with the product."""

import gzip
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STOCK = {"ink": 3, "jam": 5}
CALLS = [(f"call_{item}", "stock", {"item": item, "shelf": 1}) for item in STOCK]


def count_stock(_body, results):
    if results:
        return f"There are {sum(int(n) for _, n in results)} in all, café.", []
    return "Let me look.", CALLS


class ScriptedModel(ThreadingHTTPServer):
    """Asks for the stock of two items, then adds up the results. `say` overrides the text.

    `script(body, results)` replaces it all: it gives a text, and calls as (id, tool, arguments).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.say = None
        self.script = count_stock
        # The calls that each stored response left waiting.
        self.stored = {}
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
        is_gemini = re.search(r":(streamG|g)enerateContent$", route)
        api = gemini if is_gemini else APIS.get(route)
        if api is None:
            headers = {"Content-Encoding": "gzip", "Location": f"{self.server.url}/elsewhere"}
            return self.send(307 if "moved" in route else 201, gzip.compress(raw), headers)
        body = json.loads(raw)
        asked, results = asked_and_answered(body)
        asked += self.server.stored.get(body.get("previous_response_id"), [])
        if sorted(asked) != sorted(call_id for call_id, _ in results):
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": "ids"}}
            return self.send(400, json.dumps(error).encode())
        if self.server.say:
            text, calls = self.server.say(self.headers, body), []
        else:
            text, calls = self.server.script(body, results)
        if api is responses:
            name = f"resp_{zlib.crc32(raw)}"
            self.server.stored[name] = [call[0] for call in calls]
            whole, events = responses(text, calls, name)
        else:
            whole, events = api(text, calls)
        if "streamGenerate" in route and "alt=sse" not in self.path:
            elements = [f"{',' if at else '['}{e[6:-2]}" for at, e in enumerate(events)]
            return self.stream([*elements, "]"], "application/json")
        if body.get("stream") or "streamGenerate" in route:
            return self.stream(events if is_gemini else [": keep-alive\r\n\r\n", *events])
        return self.send(200, json.dumps(whole).encode())

    do_GET = do_DELETE = do_POST

    def send(self, status, content, headers=None):
        self.send_response(status)
        sent = {"Content-Type": "application/json", "X-Request-Id": "r1", **(headers or {})}
        for name, value in {**sent, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def stream(self, events, content_type="text/event-stream; charset=utf-8"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for position, event in enumerate(events):
            if position == len(events) // 2 + 1 and self.server.midway():
                self.close_connection = True
                return
            # Chunks end anywhere, also inside a character.
            raw = event.encode()
            cut = raw.find("é".encode()) + 1 or len(raw) // 2
            for piece in filter(None, (raw[:cut], raw[cut:])):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


def asked_and_answered(body):
    """The ids of the calls, and the results with theirs. Gemini pairs them by the tool's name."""
    asked, results = [], []
    for part in (part for content in body.get("contents", ()) for part in content["parts"]):
        if call := part.get("functionCall"):
            asked.append(call["name"])
        elif result := part.get("functionResponse"):
            results.append((result["name"], result["response"].get("result", result["response"])))
    for item in body["input"] if isinstance(body.get("input"), list) else ():
        if item.get("type") == "function_call":
            asked.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            results.append((item["call_id"], item["output"]))
    for message in body.get("messages", ()):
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
    usage = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(text))]
    for index, (call_id, name, given) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(given)}
        call = {"id": call_id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
        parts = [{**call, "function": {"name": name, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in pieces(json.dumps(given))]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices += [[{"index": 0, "delta": {}, "finish_reason": finish}], []]
    chunks = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "data: [DONE]\n\n"]


def anthropic(text, calls):
    usage = {"input_tokens": 9, "output_tokens": 9}
    head = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    blocks = [{"type": "text", "text": text}]
    blocks += [{"type": "tool_use", "id": i, "name": n, "input": given} for i, n, given in calls]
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


def responses(text, calls, name):
    head = {"id": name, "object": "response", "created_at": 1, "model": "m", "tools": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "error": None}
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    items = [{"type": "reasoning", "id": "rs_1", "summary": []}, {**said, "content": [part]}]
    for call_id, tool, given in calls:
        call = {"call_id": call_id, "name": tool, "arguments": json.dumps(given)}
        items.append({"type": "function_call", "id": f"fc_{call_id}", **call})
    whole = {**head, "status": "completed", "output": items}
    events = [("created", {"response": {**head, "status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {key: item[key][:0] for key in ("content", "arguments") if key in item}
        events.append(("output_item.added", {**at, "item": {**item, **empty}}))
        if item["type"] == "message":
            at["content_index"] = 0
            events.append(("content_part.added", {**at, "part": {**part, "text": ""}}))
            events += [
                ("output_text.delta", {**at, "delta": p, "logprobs": []}) for p in pieces(text)
            ]
        for piece in pieces(item.get("arguments", "")):
            events.append(("function_call_arguments.delta", {**at, "delta": piece}))
        events.append(("output_item.done", {**at, "item": item}))
    events.append(("completed", {"response": whole}))
    sent = [{"type": f"response.{k}", "sequence_number": n, **d} for n, (k, d) in enumerate(events)]
    return whole, [
        f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in sent
    ]


def gemini(text, calls):
    """Its calls have no ids."""

    def chunk(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        usage = {"promptTokenCount": 9, "candidatesTokenCount": 9, "totalTokenCount": 18}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m"}

    thought = {"text": "What is asked?", "thought": True}
    called = [{"functionCall": {"name": name, "args": given}} for _, name, given in calls]
    chunks = [chunk([thought]), *(chunk([{"text": piece}]) for piece in pieces(text))]
    chunks.append(chunk(called or [{"text": ""}], finishReason="STOP"))
    return chunk([thought, {"text": text}, *called], finishReason="STOP"), [
        f"data: {json.dumps(each, ensure_ascii=False)}\r\n\r\n" for each in chunks
    ]


APIS = {"/v1/chat/completions": openai, "/v1/messages": anthropic, "/v1/responses": responses}
