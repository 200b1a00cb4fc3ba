import json
import os
import py_compile
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import harness_lab
from harness_lab.core.errors import UsageError


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_shell_changes_nothing_outside_and_its_tries_are_told(viewed):
    for name in ("old/deep/a", "anew/gone", "edit", "tool", "emptied", "opened"):
        (viewed.work / name).parent.mkdir(parents=True, exist_ok=True)
        (viewed.work / name).write_text("one\n")
    before = tree(viewed.top)
    ran = viewed.run(
        [
            "sh",
            "-ec",
            "rm -r old anew; mkdir anew; echo b > anew/b; sed -i s/one/two/ edit; chmod 700 tool;"
            ": > emptied; : >> opened; : >> lock; ln -s edit link; echo h > ~/note; mktemp;"
            "mktemp -p /dev/shm; mkdir -p ~/.cache/x __pycache__; echo c > ~/.cache/x/c;"
            "echo c > __pycache__/c; printf 'a\\0' > blob; id -u; pwd",
        ]
    )
    *made, user, folder = ran.output.splitlines()
    assert (ran.status, int(user), folder) == (0, os.getuid(), str(viewed.work))
    assert ran.effects.pop("blob")["size"] == 2
    assert ran.effects == {
        "old": {"deleted": True},
        "anew/gone": {"deleted": True},
        "anew/b": {"lines": ["b"]},
        "edit": {"lines": ["two"]},
        "tool": {"mode": "700"},
        "emptied": {"lines": []},
        "link": {"link to": "edit"},
        "~/note": {"lines": ["h"]},
    }
    assert tree(viewed.top) == before
    assert not any(map(os.path.exists, made))
    assert not list(viewed.shared.iterdir())


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_effects_are_the_same_with_the_leftovers_of_real_runs(viewed, journal):
    program = f"""
        import os, sqlite3
        os.makedirs("out", exist_ok=True)
        print("paid 5", file=open("out/ledger", "a"), flush=True)
        print("done", file=open("out/report", "w"), flush=True)
        db = sqlite3.connect("shop.db")
        db.executescript('''pragma journal_mode={journal};
            create table if not exists orders(id integer primary key, item);
            create table if not exists parts(id integer primary key autoincrement,
                                             of references orders)''')
        order = db.execute("insert into orders(item) values ('tea')").lastrowid
        db.execute("insert into parts(of) values (?)", (order,))
        db.commit()
        os._exit(0)
    """
    fresh = viewed.run(program).effects
    assert fresh == {
        "out/ledger": {"lines": ["paid 5"]},
        "out/report": {"lines": ["done"]},
        "shop.db": {
            "rows added": {"orders": [{"item": "tea"}], "parts": [{"of": "new row 1 of orders"}]}
        },
    }
    for _ in range(2):
        subprocess.run([sys.executable, "app.py"], cwd=viewed.work, check=True)
    before = tree(viewed.work)
    assert viewed.run(program).effects == fresh
    assert tree(viewed.work) == before


def test_a_key_that_the_program_chose_stays(viewed):
    with closing(sqlite3.connect(viewed.work / "a.db")) as db:
        db.executescript("create table t(id integer primary key, n); insert into t values (1, 5)")
    script = "update t set n = 6; insert into t values (70, 1)"
    ran = viewed.run(f"import sqlite3; sqlite3.connect('a.db').executescript({script!r})")
    assert ran.effects["a.db"] == {
        "rows added": {"t": [{"id": 1, "n": 6}, {"id": 70, "n": 1}]},
        "rows removed": {"t": [{"id": 1, "n": 5}]},
    }


def test_only_our_own_sockets_can_be_reached(viewed):
    with (
        tempfile.TemporaryDirectory() as outside,
        socket.create_server(("127.0.0.1", 0)) as service,
        socket.create_server(f"{outside}/s", family=socket.AF_UNIX),
        socket.create_server(f"{viewed.shared}/s", family=socket.AF_UNIX),
    ):
        program = f"""
            import socket
            assert socket.socket().connect_ex({service.getsockname()})
            assert socket.socket(socket.AF_UNIX).connect_ex("{outside}/s")
            socket.socket(socket.AF_UNIX).connect("{viewed.shared}/s")
            socket.create_connection(("127.0.0.1", 8123)).sendall(b"hello")
        """
        with viewed.start(program, listen=8123) as one, viewed.start(program, listen=8123) as two:
            for box in (one, two):
                assert box.wait(60) == 0
                with box.listener.accept()[0] as connection:
                    assert connection.recv(5) == b"hello"


def test_replaced_files_are_seen_inside_alone(viewed):
    (viewed.work / "gone").mkdir()
    (viewed.work / "gone/__init__.py").write_text("")
    (module := viewed.work / "price.py").write_text("N = 1")
    py_compile.compile(module, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    ran = viewed.run(
        "import os, price, new.sub; print(price.N, new.sub.N, os.path.exists('gone'))",
        replaced={
            module: b"N = 2",
            viewed.work / "new/sub.py": b"N = 3",
            viewed.work / "gone/__init__.py": None,
        },
    )
    assert (ran.output, ran.effects) == ("2 3 False\n", {})
    assert module.read_text() == "N = 1"


def test_status_timeout_and_a_missing_program(viewed):
    assert viewed.run(["sh", "-c", "kill -TERM $$"]).status == -signal.SIGTERM
    with viewed.start(["sleep", "60"]) as box, pytest.raises(subprocess.TimeoutExpired):
        box.wait(0.01)
    with pytest.raises(UsageError, match="cannot run no-such-program: No such file"):
        viewed.run(["no-such-program"])


DRIVER = """
import json, os, sys
from pathlib import Path
from harness_lab.adapters.containment import contained
if user := json.loads(sys.argv[1]):
    import ctypes
    os.setgroups([]); os.setgid(user); os.setuid(user)
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # PR_SET_DUMPABLE, as after a login
    sys.executable = "/usr/bin/python3"
    from harness_lab.adapters.containment import supervised
    supervised.__file__ = sys.argv[2] + "/scripts/supervised.py"
with contained(sys.argv[3:], env=os.environ, shared=Path(sys.argv[2]), stdout=1, stderr=2) as box:
    print(json.dumps([box.how, box.wait(), box.effects()]))
"""


def driver(shared, *command, user=None):
    return [sys.executable, "-c", DRIVER, json.dumps(user), str(shared), *command]


@pytest.mark.parametrize("way", ["viewed", "guarded"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_ours(request, way, number):
    site = request.getfixturevalue(way)
    program = "import os, time; os.fork() or (os.setsid(), print('up', flush=True)); time.sleep(99)"
    command = driver(site.shared, sys.executable, "-c", program)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ours:
        assert ours.stdout.readline() == b"up\n"
        ours.send_signal(number)
        # The pipe closes only once every process has ended.
        assert ours.communicate(timeout=20)[0] == b""


def test_an_ordinary_user_may_write_where_they_may_outside(viewed):
    user = 4242 if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        scripts = Path(harness_lab.__file__).parent / "adapters/containment"
        shutil.copytree(scripts, top / "shared/scripts")
        for folder in ("above/work/sub", "open"):
            (top / folder).mkdir(parents=True)
        (top / "open/ledger").write_text("old\n")
        for path, mode in (("", 0o755), ("open", 0o777), ("open/ledger", 0o666)):
            (top / path).chmod(mode)
        for path in ("shared", "above/work", "above/work/sub") if user else ():
            os.chown(top / path, user, user)
        before = tree(top)
        script = (
            "echo a > a; chmod 0 a; rmdir sub; echo new >> ../../open/ledger; mktemp; id -u;"
            "mktemp -p /var/tmp; if touch /usr/x; then exit 9; fi"
        )
        done = subprocess.run(
            driver(top / "shared", "sh", "-ec", script, user=user),
            cwd=top / "above/work",
            env=os.environ | {"PATH": os.defpath, "PYTHONPATH": str(scripts.parents[2])},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout.splitlines()[-1]) == [
            "namespaces",
            0,
            {
                "a": {"lines": ["a"]},
                "sub": {"deleted": True},
                f"{top}/open/ledger": {"lines": ["new"]},
            },
        ], done.stderr
        assert done.stdout.splitlines()[1] == str(user or os.getuid())
        assert tree(top) == before


def test_mounts_in_the_work_tree_and_a_work_tree_on_an_overlay(viewed):
    script = """
        mkdir low up wk work; mount -t tmpfs none up; mkdir up/u up/w
        mount -t overlay -o lowerdir=low,upperdir=up/u,workdir=up/w,userxattr none work; cd work
        mkdir 'a, b:' plain; mount -t tmpfs none 'a, b:'; echo old > file; "$@"
        cat file; find 'a, b:' plain -type f
    """
    inner = "echo x > 'a, b:/x'; echo y > plain/y; echo new >> file"
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-ec", script, "sh", *driver(viewed.shared, "sh", "-ec", inner)],
        cwd=viewed.work,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    told, *outside = done.stdout.splitlines()
    assert json.loads(told)[2] == {
        "a, b:/x": {"lines": ["x"]},
        "plain/y": {"lines": ["y"]},
        "file": {"lines": ["new"]},
    }
    assert outside == ["old"]


def test_connections_are_told_and_a_log_is_not(viewed):
    with socket.create_server(("127.0.0.1", 0)) as service:
        port = service.getsockname()[1]
        ran = viewed.run(f"""
            import contextlib, logging, socket
            logging.basicConfig(filename="app.log"); logging.error("hello")
            for address in (("localhost", {port}), ("pay.invalid", 443), ("127.0.0.1", 8000)):
                with contextlib.suppress(OSError):
                    socket.create_connection(address)
            server = socket.create_server(("127.0.0.1", 8000))
            socket.create_connection(("127.0.0.1", 8000))
        """)
    assert (ran.status, ran.output) == (0, "")
    assert ran.effects == {
        f"connection 127.0.0.1:{port}": {"tried": True},
        "connection pay.invalid:443": {"tried": True},
    }
