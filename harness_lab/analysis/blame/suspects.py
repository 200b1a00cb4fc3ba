"""Names suspects with no experiment, where the change and the incident have something in common."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.analysis.blame import work_tree
from harness_lab.analysis.blame.change import MOST_SUSPECTS, Change
from harness_lab.analysis.blame.edits import Edit
from harness_lab.analysis.blame.grouping import by_unit
from harness_lab.analysis.blame.likelihood import RAN, Likelihood
from harness_lab.analysis.blame.reach import Reach
from harness_lab.analysis.blame.sources import Source, Unavailable
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.incident import Incident
from harness_lab.core.errors import UsageError
from harness_lab.core.files.revisions import commit_of

_MOST_FILES = 200


def is_too_large(source: Source) -> bool:
    """To be cut into edits when nobody asked for it."""
    return len(source.files) > _MOST_FILES


def add_suspects(result: Comparison, source: Source, reach: Reach) -> None:
    if not (result.incidents and source.files):
        return
    change = Change([source], reach)
    ran = [edit for edit in change.mixer.edits if change.ran.weight(edit) >= RAN]
    is_the_only_one = reach.is_known and not result.packages and len(by_unit(ran)) == 1
    for at, incident in enumerate(result.incidents):
        edits = _with_its_words(change, incident, ran) or (ran if is_the_only_one else [])
        if len(by_unit(edits)) <= MOST_SUSPECTS:
            result.incidents[at] = replace(incident, culprits=tuple(change.naming.suspects(edits)))


def _with_its_words(change: Change, incident: Incident, edits: list[Edit]) -> list[Edit]:
    """Those that hold the most of the words which moved in the incident."""
    shared = Likelihood(change.ran, incident).shared_words
    most = max((len(shared(edit)) for edit in edits), default=0)
    return [edit for edit in edits if len(shared(edit)) == most > 0]


def add_suspects_from_git(result: Comparison) -> None:
    """For two recordings of a command, where the new one is of the commit that is checked out."""
    good, new = (
        [run.recording.program for run in side if isinstance(run, RecordedRun)]
        for side in (result.good, result.new)
    )
    if not (result.incidents and good and new and (before := good[0]) and (now := new[0])):
        return
    with suppress(UsageError, Unavailable):
        top = work_tree.repository_around(Path.cwd())
        if top and before.commit and now.commit == commit_of(top, "HEAD"):
            commit = work_tree.commit_named(top, before.commit)
            source = work_tree.changes_since(top, commit, good_at=before.started)
            if not is_too_large(source):
                add_suspects(result, source, Reach())
