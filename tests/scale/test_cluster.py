"""A real scheduler and two workers, on loopback."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import harness_lab as hl

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, until):
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"

    def start(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        command.append(f"--scheduler-file={contact}")
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    scheduler = start("scheduler", "--port=0")
    workers = [start("worker", "--no-nanny", "--nthreads=1") for _ in range(2)]
    try:
        until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers
    finally:
        for process in [*workers, scheduler]:
            process.kill()
            process.wait()


def test_trials_that_die_end_as_in_a_pool(cli, unruly, cluster, survivors):
    sweep = ["sweep", unruly("dying"), "--modes=contract"]
    assert cli(*sweep, "--json=dask.json", "--scheduler", cluster[0]).exit_code == 0
    cli(*sweep, "--json=pool.json", "--workers=2")
    assert Path("dask.json").read_bytes() == Path("pool.json").read_bytes()
    assert [worker.poll() for worker in cluster[1]] == [None, None]
    assert survivors() == []


def test_the_cap_holds_across_the_cluster(cli, unruly, cluster, marks):
    result = cli("sweep", unruly("costly"), "--max-live-calls=25", "--scheduler", cluster[0])
    assert result.exit_code == 3
    assert 23 <= len(marks("paid")) <= 25


def test_a_worker_killed_midway_changes_no_byte(cli, launch, unruly, cluster, marks, until):
    address, workers = cluster
    sweep = ["sweep", unruly("gated"), "--modes=bare"]
    Path("gate").touch()
    running = launch(*sweep, "--json=dask.json", "--scheduler", address)
    until(lambda: marks("waiting"))
    waiting = psutil.Process(int(marks("waiting")[0]))
    (victim,) = [w for w in workers if w.pid in [parent.pid for parent in waiting.parents()]]
    victim.kill()
    until(lambda: not waiting.is_running())
    Path("gate").unlink()
    assert running.wait(60) == 0
    cli(*sweep, "--json=serial.json")
    assert Path("dask.json").read_bytes() == Path("serial.json").read_bytes()
    assert len(hl.Results.load("dask.json").trials) == 24


def test_an_effect_is_stopped_on_the_cluster(cli, unruly, cluster, marks, monkeypatch):
    monkeypatch.delenv("HARNESS_LAB_ALLOW_EFFECTS")
    result = cli("sweep", unruly("costly"), "--scheduler", cluster[0])
    assert "tried to write to" in result.stderr
    assert result.exit_code == 2
    assert marks("paid") == []


def test_an_address_that_makes_no_sense_is_one_line(cli):
    result = cli("sweep", "checkout", "--scheduler=nonsense://127.0.0.1:1")
    assert result.exit_code == 2
    assert "cannot reach a Dask scheduler" in result.stderr
