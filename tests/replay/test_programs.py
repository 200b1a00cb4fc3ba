"""The shapes that a replayed program may have."""

import threading

import pytest
from websockets.sync.server import serve

ASKING = """
import desk
def ask(question):
    body = {"model": "m", "messages": [{"role": "user", "content": question}]}
    return desk.post("/v1/chat/completions", body)["choices"][0]["message"]["content"]
"""
PROGRAMS = {
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        import desk
        print(*ThreadPoolExecutor(2).map(desk.answer, desk.QUESTIONS), sep="\\n")
    """,
    "child processes": """
        import multiprocessing, subprocess, sys, desk
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map(desk.answer, desk.QUESTIONS[:1]), flush=True)
        subprocess.run([sys.executable, "desk.py", desk.QUESTIONS[1]], check=True)
    """,
    "a server driven by a script": """
        import subprocess, sys, urllib.request, desk
        server = subprocess.Popen([sys.executable, "server.py"], stdout=subprocess.PIPE)
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/chat"
        for question in desk.QUESTIONS:
            print(urllib.request.urlopen(url, question.encode()).read().decode())
        server.terminate()
    """,
    "pytest": """
        import sys, pytest, desk
        @pytest.mark.parametrize("question", desk.QUESTIONS)
        def test_a_ticket_is_opened(question):
            assert desk.answer(question).rstrip(".").split()[-1] in open("tickets.txt").read()
        if __name__ == "__main__":
            sys.exit(pytest.main([__file__]))
    """,
}
SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
import desk
class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        said = desk.answer(self.rfile.read(int(self.headers["Content-Length"])).decode()).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(said))
        self.end_headers()
        self.wfile.write(said)
server = HTTPServer(("127.0.0.1", 0), Chat)
print(server.server_port, flush=True)
server.serve_forever()
"""
CLIENT = """
import asyncio, json, os, uuid, httpx
client = httpx.AsyncClient(
    base_url=os.environ["DESK_URL"],
    headers={"Authorization": "Bearer " + os.environ["DESK_API_KEY"]},
    verify=False,
)
async def streamed(question):
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": question}]}
    async with client.stream("POST", "/v1/chat/completions", json=body) as reply:
        data = [line[6:] async for line in reply.aiter_lines() if line.startswith("data: {")]
    choices = [choice for each in data for choice in json.loads(each)["choices"]]
    return "".join(choice["delta"].get("content") or "" for choice in choices)
"""


@pytest.mark.parametrize("shape", PROGRAMS)
def test_unchanged_code_passes_and_a_bug_is_seen(project, shape):
    project.write("app.py", PROGRAMS[shape])
    project.write("server.py", SERVER)
    project.record("app.py")
    # With no --update, only the file that it writes is left open.
    found = project.replay(exits=3).found
    assert [row["step"] for row in found["not_judged"]] == ["tickets.txt"]
    assert found["runs"]["new"] == 2
    project.edit('"queue": queue', '"queue": None')
    assert project.replay(exits=1).layers == ["tool"]
    assert project.is_untouched


def test_racing_streams_end_in_the_recorded_order_and_quote_this_runs_ids(project):
    project.world.delay_for = lambda question: 0.2 * question.startswith("slow")
    project.write("client.py", CLIENT)
    project.write(
        "app.py",
        """
        from client import *
        async def main():
            code = f"7{uuid.uuid4().hex}"
            calls = [asyncio.create_task(streamed(each)) for each in (f"slow {code}", "quick")]
            first, second = [await each for each in asyncio.as_completed(calls)]
            assert first.endswith("quick") and second.endswith(code), (first, second)
        asyncio.run(main())
        """,
    )
    project.record("app.py")
    project.replay("--update")
    project.replay()


def test_a_difference_that_swapped_replies_could_explain_is_not_judged(project):
    project.world.delay_for = lambda _: 0.2
    project.write("asking.py", ASKING)
    project.write(
        "app.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        from asking import ask
        print(sorted(ThreadPoolExecutor(2).map(ask, ["Name a colour"] * 2)))
        """,
    )
    project.record("app.py")
    project.replay()
    project.edit("2)))", "2))[::-1])", "app.py")
    (row,) = project.replay(exits=3).found["not_judged"]
    assert "threads sent the same request at once" in row["why"]
    project.edit('"model": "m"', '"model": "another"', "asking.py")
    assert len(project.replay(exits=1).layers) == 1


def test_a_model_behind_a_websocket_is_not_judged(anywhere):
    def respond(connection):
        connection.recv()
        connection.send('{"type": "response.completed", "response": {"output": []}}')

    with serve(respond, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        anywhere.write(
            "app.py",
            f"""
            from websockets.sync.client import connect
            with connect("ws://127.0.0.1:{server.socket.getsockname()[1]}/v1/responses") as model:
                model.send('{{"type": "response.create", "model": "m", "input": "Hello"}}')
                print(model.recv())
            """,
        )
        anywhere.record("app.py")
    assert "over a WebSocket" in anywhere.replay(exits=3).found["not_judged"][0]["why"]
    assert "over a WebSocket" in anywhere.replay("--update", exits=2).output
