"""The runs of a recording, as `diagnose` reads them."""

from harness_lab.adapters.watching.runs import stored_runs
from harness_lab.chat.logs.conversations import Log


def runs_in(path):
    return list(stored_runs(Log(path)))
