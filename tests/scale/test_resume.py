import json
import os
import pty
import random
import shutil
import signal
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.demos.checkout import bench as checkout

JOURNAL = Path("r.json.journal")
SAMPLE_SWEEP = ["sweep", "checkout", "--modes=contract", "--layers=tool", "--seeds=2"]


@pytest.fixture
def stopped(launch, unruly, marks, until):
    """Sends a signal to a sweep that has reached the second trial of its fourth case."""

    def stop(how, *options):
        Path("gate").touch()
        sweep = launch("sweep", unruly("gated"), "--modes=bare", "--json=r.json", *options)
        until(lambda: marks("waiting") and JOURNAL.read_text().count('"trial"') == 13)
        sweep.send_signal(how)
        _, err = sweep.communicate()
        Path("gate").unlink()
        return sweep.returncode, err

    return stop


@pytest.mark.parametrize("options", [[], ["--workers=1"]], ids=["serial", "worker"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_resuming_gives_the_file_of_an_unbroken_run(cli, unruly, marks, stopped, how, options):
    code, err = stopped(how, *options)
    if how == signal.SIGINT:
        assert code == 130
        assert "go on with --resume" in err
        partial = hl.Results.load("r.json")
        assert (partial.complete, len(partial.trials)) == (False, 13)
    Path("runs").unlink()
    sweep = ["sweep", unruly("gated"), "--modes=bare"]
    assert cli(*sweep, "--json=r.json", "--resume").exit_code == 0
    # Eleven trials are left, and three cases with five clean runs each.
    assert len(marks("runs")) == 11 + 15
    assert not JOURNAL.exists()
    cli(*sweep, "--json=whole.json")
    assert Path("r.json").read_bytes() == Path("whole.json").read_bytes()


def test_a_journal_may_be_cut_anywhere(tmp_path):
    journal, options = tmp_path / "journal", {"seeds": 2, "modes": "full", "layers": "tool"}
    whole = checkout.sweep(journal=journal, **options)
    text = journal.read_bytes()
    # By line, since the first grows with every module that the tests before this one loaded.
    ends = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    inside = [cut for a, b in pairwise(ends) for cut in (a + 1, (a + b) // 2, b - 2, b - 1)]
    # Each resume reads all those modules again, so only some cuts are tried.
    for length in random.Random(0).sample(sorted({*ends, *inside}), 12):
        journal.write_bytes(text[:length])
        assert checkout.sweep(journal=journal, resume=True, **options) == whole
        assert checkout.sweep(journal=journal, resume=True, **options) == whole


@pytest.fixture
def sample(cli, root):
    shutil.copy(root / "tests" / "samples" / "journal-1.jsonl", JOURNAL)


def test_the_stored_sample_resumes(cli, sample):
    assert cli(*SAMPLE_SWEEP, "--json=r.json", "--resume").exit_code == 0
    trials = hl.Results.load("r.json").trials
    assert len(trials) == 8
    assert [t.blamed for t in trials[:2]] == ["tool", "tool"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"seeds": 2', '"seeds": 3', "another plan (different seeds)"),
        ('"target": "checkout"', '"target": "tickets"', "another plan (different target)"),
        ('"format": 1', '"format": 2', "journal format 2 is newer"),
        ('"position": 1', '"position" 1', "line 4: not valid JSON"),
        ('"mode": "contract"', '"mode": "full"', "line 3: not an entry"),
        ('"localized"', '"splendid"', "line 3: not an entry"),
    ],
)
def test_a_journal_that_does_not_fit_is_refused_and_kept(cli, sample, old, new, complaint):
    text = JOURNAL.read_text().replace(old, new, 1)
    JOURNAL.write_text(text)
    result = cli(*SAMPLE_SWEEP, "--json=r.json", "--resume")
    assert result.exit_code == 2
    assert complaint in result.stderr
    assert JOURNAL.read_text() == text


def test_other_cases_are_another_plan(tmp_path):
    checkout.with_cases([[("ink", 1, 2.0)]]).sweep(journal=tmp_path / "j")
    with pytest.raises(hl.UsageError, match="different cases"):
        checkout.with_cases([[("ink", 2, 2.0)]]).sweep(journal=tmp_path / "j", resume=True)


def test_starting_anew_keeps_the_last_journal(cli, sample):
    text = JOURNAL.read_text()
    cli(*SAMPLE_SWEEP, "--json=r.json")
    assert Path(f"{JOURNAL}.old").read_text() == text


def test_the_journal_stays_if_the_results_cannot_be_written(cli, monkeypatch):
    def full_disk(*_):
        raise hl.UsageError("no space left")

    monkeypatch.setattr(hl.Results, "save", full_disk)
    assert cli(*SAMPLE_SWEEP, "--json=r.json").exit_code == 2
    assert JOURNAL.read_text().count('"trial"') == 8


def test_the_journal_is_redacted_and_still_resumes(cli):
    hl.redact("hush")
    step = hl.layer("tool", step="hush_hush")(len)
    bench = hl.Bench(step, cases=["abc"], faults=["raise", "no_output"])
    bench.sweep(journal=JOURNAL).save("whole.json")
    assert "hush" not in JOURNAL.read_text()
    JOURNAL.write_text("".join(JOURNAL.read_text().splitlines(keepends=True)[:5]))
    bench.sweep(journal=JOURNAL, resume=True).save("r.json")
    assert json.loads(Path("r.json").read_text()) == json.loads(Path("whole.json").read_text())


def test_a_long_sweep_shows_progress_on_a_terminal(launch):
    ours, theirs = pty.openpty()
    sweep = launch("sweep", "checkout", "--seeds=100000", stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while b"%" not in shown:
            shown += os.read(ours, 1000)
    sweep.kill()
    os.close(ours)
    assert b"Trials" in shown
    assert b"/8000000" in shown
