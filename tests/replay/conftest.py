import itertools
import json
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import pytest
from proxy.upstreams import Handler, ScriptedModel

from harness_lab.adapters.containment import way_of_containing

DESK = [sys.executable, "desk.py"]
KEY = "sk-desk-4f9a1c7e2b8d4e6fa0c3"
OPENINGS = ["Done.", "All set.", "Thank you for telling us.", "I have noted that.", "Sorry!"]


class WorldHandler(Handler):
    def do_POST(self):
        if self.headers.get("Authorization") != f"Bearer {KEY}":
            return self.send(401, b"{}")
        if not self.path.startswith("/tickets"):
            return super().do_POST()
        self.server.tickets.append(self.rfile.read(int(self.headers["Content-Length"])))
        return self.send(200, b'{"queue": "front"}')


class World(ScriptedModel):
    """A model that words each reply differently, and a service that keeps tickets."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.script = WorldHandler, self.help_desk
        self.tickets, self.delay_for = [], lambda question: 0
        self._numbers, self._lock = itertools.count(), threading.Lock()

    def help_desk(self, body, results):
        question = [m["content"] for m in body["messages"] if m["role"] == "user"][-1]
        time.sleep(self.delay_for(question))
        with self._lock:
            number = next(self._numbers)
        opening = f"{OPENINGS[number % len(OPENINGS)]} (reply {number})"
        if results:
            return f"{opening} Your ticket is {json.loads(results[-1][1])['code']}.", []
        if "tools" in body:
            return opening, [(f"call_{number}", "open_ticket", {"topic": question})]
        return f"{opening} About: {question}", []


class Project:
    """A folder with a program, and `harness-lab` to run in it."""

    def __init__(self, folder, cli, world):
        self.folder, self.cli, self.world, self.command = folder, cli, world, DESK
        shutil.copy(Path(__file__).with_name("desk.py"), folder)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def edit(self, old, new, name="desk.py"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def record(self, *command):
        self.command = [sys.executable, *command] if command else DESK
        watch = [sys.executable, "-m", "harness_lab", "watch", "-o", "agent.jsonl", "--"]
        done = subprocess.run([*watch, *self.command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        self.forget_the_world()

    def forget_the_world(self):
        (self.folder / "tickets.txt").unlink(missing_ok=True)
        self.world.seen.clear()
        self.world.tickets.clear()

    def replay(self, *flags, exits=0):
        """Also gives the JSON of the result, as `found`."""
        words = ["agent.jsonl", "--json", "found.json", *flags, "--", *self.command]
        done = self.cli("replay", *words)
        assert done.exit_code == exits, done.output
        if exits != 2:
            done.found = json.loads((self.folder / "found.json").read_text())
            done.layers = [incident["layer"] for incident in done.found["incidents"]]
        return done

    @property
    def is_untouched(self):
        return not (self.world.seen or self.world.tickets or (self.folder / "tickets.txt").exists())


@pytest.fixture
def world():
    server = World()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def anywhere(tmp_path, cli, world, monkeypatch):
    """A project, also on a system that forbids namespaces."""
    monkeypatch.setenv("DESK_URL", world.url)
    monkeypatch.setenv("DESK_API_KEY", KEY)
    # An edit within one second that keeps a file's size would go unnoticed.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("HARNESS_LAB_ALLOW_EFFECTS", raising=False)
    return Project(tmp_path, cli, world)


@pytest.fixture
def project(anywhere):
    if way_of_containing() != "namespaces":
        pytest.skip("this system forbids user namespaces")
    return anywhere


@pytest.fixture
def desk(project):
    """The help desk, recorded."""
    project.record()
    return project
