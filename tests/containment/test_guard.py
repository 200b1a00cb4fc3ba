import os
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from harness_lab.adapters.containment import way_of_containing
from harness_lab.core.errors import UsageError


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("statement", "effect"),
    [
        ("open('ledger', 'a').write('x')", "write to"),
        ("shutil.rmtree('data')", "remove"),
        ("sqlite3.connect('data/a.db').execute('insert into t values (1)')", "insert into t"),
        ("subprocess.run('rm -r data', shell=True)", "start the process /bin/sh -c"),
        ("subprocess.run([sys.executable, '-I', '-c', ''])", "start the process"),
        ("subprocess.run([sys.executable, '-c', ''], env={})", "without the variables"),
        ("threading.Thread(target=lambda: os.remove('data/a.db')).start()", "remove"),
        ("socket.create_connection(('127.0.0.1', PORT))", "connect to 127.0.0.1 port"),
    ],
)
def test_the_first_effect_ends_the_command_before_it_happens(guarded, statement, effect):
    (guarded.work / "data").mkdir()
    with closing(sqlite3.connect(guarded.work / "data/a.db")) as db:
        db.execute("create table t(n)")
    before = tree(guarded.work / "data")
    with socket.create_server(("127.0.0.1", 0)) as service:
        ran = guarded.run(f"""import os, shutil, socket, sqlite3, subprocess, sys, threading, time
try: {statement.replace("PORT", str(service.getsockname()[1]))}
except BaseException: pass
time.sleep(30); print("went on")
""")
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()
    assert ran.stopped_at.startswith("the command (app.py, line 2) tried to")
    assert effect in ran.stopped_at
    assert "--allow-effects" in ran.stopped_at
    assert ran.status != 0
    assert ran.output == ""
    assert tree(guarded.work / "data") == before
    assert not (guarded.work / "ledger").exists()


def test_a_stop_in_a_child_ends_its_parent(guarded):
    ran = guarded.run("""
        import subprocess, sys, time
        subprocess.run([sys.executable, "-c", "open('x', 'w')"], start_new_session=True)
        time.sleep(30); print("went on")
    """)
    assert "tried to write to" in ran.stopped_at
    assert ran.output == ""


def test_what_is_no_effect_goes_through(guarded):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with socket.create_server(f"{guarded.shared}/s", family=socket.AF_UNIX):
        ran = guarded.run(f"""
            import logging, os, socket, sqlite3, subprocess, sys, tempfile, time, urllib.request
            os.makedirs("logs"); logging.basicConfig(filename="logs/app.log"); logging.error("a")
            open("{guarded.shared}/recording", "a").write("x")
            ours = socket.socket(socket.AF_UNIX)
            ours.connect("{guarded.shared}/s"); ours.send(b"x")
            scratch = tempfile.mkdtemp(); print(scratch)
            sqlite3.connect(scratch + "/a.db").execute("create table t(n)")
            subprocess.run([sys.executable, "-c", f"open('{{scratch}}/b', 'w')"], check=True)
            assert socket.socket().connect_ex(("127.0.0.1", {port}))
            server = subprocess.Popen(
                [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "{port}"],
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while socket.socket().connect_ex(("127.0.0.1", {port})):
                time.sleep(0.02)
            print(urllib.request.urlopen("http://localhost:{port}/app.py").status)
            server.terminate(); server.wait()
        """)
    assert (ran.stopped_at, ran.status) == (None, 0), ran.output
    scratch, status = ran.output.split()
    assert status == "200"
    assert not os.path.exists(scratch)
    assert (guarded.shared / "recording").read_text() == "x"


def test_pytest_runs_again_and_again(guarded):
    (guarded.work / "test_a.py").write_text("def test(tmp_path): (tmp_path / 'a').write_text('a')")
    guarded.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(guarded.top / "tmp")}
    (guarded.top / "tmp").mkdir()
    for _ in range(2):
        ran = guarded.run([sys.executable, "-m", "pytest"])
        assert (ran.stopped_at, ran.status) == (None, 0), ran.output


def test_a_service_that_is_down_is_an_effect_all_the_same(guarded):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        ran = guarded.run(f"import socket; socket.socket().connect_ex({down.getsockname()})")
    assert "tried to connect to 127.0.0.1 port" in ran.stopped_at


def test_a_driver_written_in_c_is_stopped_once_its_socket_shows(guarded):
    with socket.create_server(("127.0.0.1", 0)) as service:
        ran = guarded.run(f"""
            import ctypes, struct
            libc = ctypes.CDLL(None)
            port = {service.getsockname()[1]}
            address = struct.pack("H", 2) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
            libc.connect(channel := libc.socket(2, 1, 0), address, 16)
            libc.write(channel, b"pay", 3)
        """)
        with service.accept()[0] as connection:
            assert connection.recv(3) == b""
    assert "through a driver written in C" in ran.stopped_at


@pytest.mark.parametrize(
    "command",
    [["touch", "x"], ["env", "A=1", "touch", "x"], [sys.executable, "-uIc", "open('x', 'w')"]],
)
def test_a_program_that_cannot_be_guarded_is_refused(guarded, command):
    with pytest.raises(UsageError, match=r"cannot be contained.*sysctl.*--allow-effects"):
        guarded.run(command)
    assert not (guarded.work / "x").exists()
    assert guarded.run(command, allow_effects=True).status == 0
    assert (guarded.work / "x").exists()


def test_a_guard_that_never_started_is_told(guarded):
    del guarded.env["PYTHONPATH"]
    assert "never loaded the guard" in guarded.run("pass").stopped_at


def test_the_ways(guarded, monkeypatch):
    assert (way_of_containing(), way_of_containing(allow_effects=True)) == ("guard", "none")
    with pytest.raises(UsageError, match="needs Linux's user namespaces"):
        guarded.run("pass", replaced={guarded.work / "a.py": b""})
    monkeypatch.setenv("HARNESS_LAB_ALLOW_EFFECTS", "1")
    assert way_of_containing() == "none"
