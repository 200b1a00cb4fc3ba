"""Threads that send the same request at once may each get the other's reply."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

from harness_lab.adapters.replay.matching import are_rivals
from harness_lab.analysis.compare.cases import is_program
from harness_lab.analysis.compare.chance import Judged
from harness_lab.analysis.compare.changes import Change, Reason, Standing
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.harmless import fingerprints_of
from harness_lab.analysis.compare.wording import set_aside
from harness_lab.chat.recording.events import Http, Recording
from harness_lab.core.values.plain import text_key

_DETAIL = "threads sent the same request at once, and the recording has several replies to it"
_SETTLE = "send such requests one after another, or from one event loop"


def set_aside_what_a_tie_explains(result: Comparison, recording: Recording) -> None:
    """An incident stands if any of its causes came before the tie, or in a run that has none."""
    if not (result.incidents and (tied := _tied_in(recording))):
        return
    certain = {
        fingerprint
        for run in result.judged
        for change in run.changes
        if change.standing is Standing.CAUSE and not _may_follow(change, run, tied)
        for fingerprint in fingerprints_of(change.delta, change.edits)
    }
    for incident in [each for each in result.incidents if certain.isdisjoint(each.fingerprints)]:
        result.incidents.remove(incident)
        example = incident.examples[0]
        row = set_aside(Reason.NO_MATCH, is_held=True, field=incident.field, detail=_DETAIL)
        row = replace(row, step=incident.step, runs=incident.runs, settle=_SETTLE)
        result.not_judged.append(replace(row, before=example.before, after=example.after))


def _tied_in(recording: Recording) -> set[str]:
    """The tasks of one event loop begin in an order that holds, so they are left out."""
    alike: dict[Hashable, list[Http]] = defaultdict(list)
    for each in recording.exchanges:
        if not each.own:
            alike[each.method, each.url, text_key(each.sent)].append(each)
    pairs = (pair for equal in alike.values() for pair in pairwise(equal))
    rivals = (pair for pair in pairs if are_rivals(*pair))
    return {each.id for pair in rivals if len(set(map(_thread_of, pair))) > 1 for each in pair}


def _thread_of(exchange: Http) -> tuple[str, str]:
    return exchange.process, exchange.task.partition(":")[0]


def _may_follow(change: Change, run: Judged, tied: set[str]) -> bool:
    """Swapped replies change which value goes where, and raise nothing."""
    if change.delta.kind in ("crash", "case"):
        return False
    if is_program(run.new):
        return True
    call = change.delta.new or change.delta.old
    trace = (run.new if change.delta.new else run.good).trace
    ties = (each for each in trace if each.recorded and each.recorded.served in tied)
    return any(call is None or tie.started < call.started for tie in ties if not tie.stand_in)
