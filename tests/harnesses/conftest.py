import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, dict(self.headers), request))
        answer = self.server.answer(request)
        usage = {"prompt_tokens": 10, "completion_tokens": 3}
        if isinstance(answer, dict):
            answer = 200, json.dumps({"choices": [answer], "usage": usage})
        self._send(*answer)

    def do_GET(self):
        self.server.seen.append((self.path, dict(self.headers), None))
        self._send(200, "hello")

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Puts `answer(request)`, which gives a choice or (status, body), behind a loopback URL."""
    monkeypatch.setattr("harness_lab.workflow.chat._PAUSES", (0, 0))
    servers = []

    def start(answer):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.answer, server.seen = answer, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
