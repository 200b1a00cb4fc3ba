"""For `--live`: which conversations need the model again, and the recording that comes of it."""

from dataclasses import replace
from urllib.parse import urlsplit

from harness_lab.analysis.compare.changes import Change, Standing
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.chat.recording.events import Http, Recording
from harness_lab.chat.recording.runs import grouped
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import counted

_KEPT = "The recording stays as it was"


def departed_runs(result: Comparison, recording: Recording) -> set[str | None]:
    """The recorded runs in which the model is now sent something else."""
    departed = (run.good for run in result.judged if any(map(_reaches_the_model, run.changes)))
    served = {call.recorded.served for run in departed for call in run.trace if call.recorded}
    return {each.run for each in recording.exchanges if each.id in served}


def _reaches_the_model(change: Change) -> bool:
    call = change.delta.new or change.delta.old
    if call is None or change.standing not in (Standing.CAUSE, Standing.FOLLOWS):
        return False
    return call.stand_in or call.layer == "model"


def needs_the_model(replay: Recording) -> bool:
    """Whether it asked something that the recording has no sure reply to."""
    asking = (each for each in replay.exchanges if each.event == "model" and not each.own)
    return any(each.doubt or not (each.served or each.cancelled) for each in asking)


def refuse_to_lose_runs(before: Recording, now: Recording) -> None:
    if (lost := len(grouped(before).runs) - len(grouped(now).runs)) > 0:
        raise UsageError(
            f"the command leaves out {counted(lost, 'conversation')} of the recording, which "
            f"--live would drop. {_KEPT}. Run all of them, or take one out with --case and -o"
        )


def renewed(recording: Recording, offline: Recording, live: Recording) -> Recording:
    """`live` as a recording of its own. `offline` is the same code with the recorded replies."""
    _refuse_a_failed_model(live)
    _refuse_made_up_replies(recording, offline, live)
    _restore_durations(recording, live)
    for event in live.events:
        event.run = None
    for exchange in live.exchanges:
        exchange.served = exchange.doubt = None
    end = live.end and live.end.model_copy(update={"has_effects": False})
    return replace(live, effects={}, end=end, grouping=None)


def _refuse_a_failed_model(live: Recording) -> None:
    retried = grouped(live).retried
    for each in live.exchanges:
        is_live = each.event == "model" and not (each.served or each.own or each.cancelled)
        if is_live and each.id not in retried and (each.error or (each.status or 0) >= 400):
            how = f"failed with {each.error}" if each.error else f"got status {each.status}"
            raise UsageError(
                f"a call of the model at {each.origin} {how}. {_KEPT}. "
                "--live needs the model's address and key, as the command itself would"
            )


def _refuse_made_up_replies(recording: Recording, offline: Recording, live: Recording) -> None:
    """A new reply may send a tool to an address whose answer nobody has recorded."""
    recorded = {each.id: each for each in recording.exchanges}
    known = {_address(each) for each in (*recording.exchanges, *offline.exchanges)}
    # The code alone moves these, as with a fresh id in the path.
    moving = {
        each.served
        for each in offline.exchanges
        if each.served and _address(each) != _address(recorded[each.served])
    }
    for each in live.exchanges:
        if each.event == "model" or each.own or each.served in moving:
            continue
        twin = recorded.get(each.served or "")
        if each.doubt or _address(each) not in ({_address(twin)} if twin else known):
            raise UsageError(
                f"a tool now calls {each.method} {urlsplit(each.url).path} in a way that was never "
                f"recorded, and tools stay contained. {_KEPT}. Record anew with `harness-lab watch`"
            )


def _address(exchange: Http) -> tuple[str, ...]:
    return exchange.method, *urlsplit(exchange.url)[2:4]


def _restore_durations(recording: Recording, live: Recording) -> None:
    """A served reply came at once. Time is stretched, so that all keeps its order."""
    took = {each.id: each.ended - each.began for each in recording.exchanges}
    moments = [(event.began, "began", event) for event in live.events]
    moments += [(max(event.ended, event.began), "ended", event) for event in live.events]
    delay = 0.0
    for time, which, event in sorted(moments, key=lambda moment: moment[:2]):
        if which == "ended" and isinstance(event, Http) and event.served:
            delay = max(delay, event.began + took[event.served] - time)
        setattr(event, which, time + delay)
    if live.end is not None:
        live.end.ended += delay
