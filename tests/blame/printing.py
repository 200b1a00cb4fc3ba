"""Blames a change in a small program, whose incidents are the lines that it prints differently."""

import subprocess
import sys
import tempfile
import textwrap
from itertools import zip_longest
from pathlib import Path

from harness_lab.analysis.blame.experiments import Budget, Experiments
from harness_lab.analysis.blame.inquiry import Inquiry
from harness_lab.analysis.blame.outcomes import Judge, Seen
from harness_lab.analysis.blame.reach import Reach
from harness_lab.analysis.blame.sources import ChangedFile, Source
from harness_lab.analysis.compare.incident import Incident


def encoded(files):
    return {name: textwrap.dedent(text).lstrip("\n").encode() for name, text in files.items()}


def edited(files, *edits):
    """Each edit is (file, old, new). With no `old` it adds the file, and with None moves it."""
    files = dict(files)
    for name, old, new in edits:
        if old is None:
            files[new] = files.pop(name)
        elif old:
            assert old.encode() in files[name], old
            files[name] = files[name].replace(old.encode(), new.encode())
        else:
            files |= encoded({name: new})
    return files


def source_of(old, new, package=None):
    names = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
    files = (ChangedFile(Path(name), name, old.get(name), new.get(name), package) for name in names)
    return Source(tuple(files), package)


def printed(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            if content is not None:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
        is_python = "main.py" in files
        command = [sys.executable, "-SBE", "main.py"] if is_python else ["node", "main.mjs"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout.splitlines()


def blamed(old, new, sources=None, runs=60, workers=1):
    """The answer for each line that differs, and how many runs they took."""
    good = printed(old)[1]

    def incidents(files):
        status, lines = printed(new | {str(path): content for path, content in files.items()})
        pairs = enumerate(zip_longest(good, lines))
        return status, [
            Incident(None, f"line {at}", None, "", 1, 1, fingerprints=frozenset([f"{at} {now}"]))
            for at, (was, now) in pairs
            if was != now
        ]

    def seen(status, found):
        failures = frozenset(["exit"] if status else [])
        return Seen({each.id: each.fingerprints for each in found}, failures)

    status, found = incidents({})
    first = seen(status, found)
    budget = Budget(runs, 600, workers)
    experiments = Experiments(lambda files, _: seen(*incidents(files)), budget, first)
    inquiry = Inquiry(sources or [source_of(old, new)], Reach(), experiments)
    return [inquiry.answer(each, Judge(each, [first])) for each in found], experiments.runs


def lines_named(answer, new):
    return [
        new[culprit.file].decode().split("\n")[number - 1].strip()
        for culprit in answer.culprits
        for number in range(culprit.lines[0], culprit.lines[1] + 1)
    ]
