"""What `watch` says when its command has ended."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from harness_lab.adapters.watching.launch import Watched
from harness_lab.adapters.watching.runs import RecordedRun, agents_of
from harness_lab.chat.logs.tally import counted_names
from harness_lab.chat.recording.runs import grouped
from harness_lab.cli.report.screen import Listing, Part
from harness_lab.cli.report.step_titles import place_title
from harness_lab.core.records.finding import Finding
from harness_lab.core.values.describe import counted, shorten

_MOST_LISTED = 5


def watch_parts(
    watched: Watched, runs: Sequence[RecordedRun], output: str | None, steps: Iterable[str]
) -> Iterator[Part]:
    """The counts, the commonest faults, and what went wrong with the recording."""
    grouping, unread = grouped(watched.recording), watched.recording.unread_routes
    placed = [
        p for run in grouping.runs for id, p in run.placed.items() if id not in grouping.retried
    ]
    apis = sorted({each.exchange.request.api.name for each in placed})
    if grouping.runs:
        calls = len(placed) or sum(len(run.trace.of_layer("model")) for run in runs)
        seen = counted(calls, "model call") + (f" ({', '.join(apis)})" if apis else "")
        seen += f" in {counted(len(grouping.runs), 'run')}"
        yield f"harness-lab: saw {seen}; {_health(watched, runs)}."
    elif not unread:
        yield from _nothing_seen(watched)
    if unread:
        calls_named = f"{counted(unread.total(), 'call')} that may be a model's"
        yield f"harness-lab: saw {calls_named}, and could not read: {counted_names(unread)}."
    faults = Counter(_described(fault, run) for run in runs for fault in run.faults)
    lines = [
        [f"  {shorten(fault, 300)}" + (f" ({times} times)" if times > 1 else "")]
        for fault, times in faults.most_common()
    ]
    yield Listing("fault", lines, _MOST_LISTED)
    absent = (name for name in steps if name not in watched.found)
    troubles = [f"--step {name}: the program defined no such function." for name in absent]
    items = [[f"harness-lab: {shorten(each, 300)}"] for each in (*troubles, *watched.troubles)]
    yield Listing("problem", items, _MOST_LISTED, vital=True)
    if watched.is_stored and grouping.runs:
        yield f"Wrote {counted(len(grouping.runs), 'run')} to {output}"
    elif grouping.runs and not output:
        yield "Nothing was stored. Give -o FILE to keep the runs for replay, compare and learn."


def _health(watched: Watched, runs: Sequence[RecordedRun]) -> str:
    if faulty := sum(bool(run.faults) for run in runs):
        return f"{faulty} with a fault"
    if watched.status < 0:
        return f"the program was ended by signal {-watched.status}"
    return f"the program exited with {watched.status}" if watched.status else "no fault"


def _described(fault: Finding, run: RecordedRun) -> str:
    place = place_title(fault.step, agents_of(run).get(fault.step)) if fault.step else "the run"
    where = f"{fault.layer or 'no layer'}: {place}"
    return (
        f"{where} ({fault.source}): {fault.message}"
        if fault.source
        else f"{where}: {fault.message}"
    )


def _nothing_seen(watched: Watched) -> Iterator[str]:
    yield "harness-lab: saw no model call."
    if watched.recording.program and watched.recording.program.through_proxy:
        yield "  The program must take its base URL from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
        return
    if watched.ran_python:
        yield "  If the model is mocked or local, name its function: --step NAME=model."
    else:
        yield "  No Python process reported: none ran, or it ignores PYTHONPATH, as under -I."
    yield "  For another language or HTTP client, give --proxy."
