"""Stored traces: JSON Lines, one run to a line. Lines stand alone, so files can be joined."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from harness_lab.chat.logs.packing import Packer, Unpacker
from harness_lab.chat.tasks import LoggedCase
from harness_lab.chat.wire.exchange import shown_history, shown_reply
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.errors import UsageError
from harness_lab.core.files.destinations import require_writable
from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.limits import refuse_deep_nesting
from harness_lab.core.files.reading import check_version, read_json_values
from harness_lab.core.files.writing import FilePath, append_json_line, write_json_lines
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.run import AnsweredRun, Run, withhold_secrets_of
from harness_lab.core.records.trace import Call, Failure, Trace
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.core.values.snapshot import Held, Shared
from harness_lab.recorder.secrets.scrubbing import Redacted

if TYPE_CHECKING:
    from harness_lab.chat.logs.trace_rows import TraceRow

FORMAT = 1
# A run that does not say when it began is taken to be this recent.
_SECONDS_BEFORE_STORING = 60


class StoredError(Exception):
    """Stands for the exception that ended a stored run, of which only a description is kept."""


def record(run: Run, path: FilePath) -> None:
    """Appends the trace and diagnosis of an `hl.run` to a file, for `harness-lab diagnose`."""
    if not isinstance(run, Run):
        raise UsageError(f"hl.record takes what hl.run returns, not {brief(run)}")
    facts = run.facts or RunFacts.since(time.time() - _SECONDS_BEFORE_STORING)
    append_json_line(path, trace_document(run) | {"facts": facts._asdict()}, Kind.TRACES)


def write_traces(path: FilePath, runs: Iterable[Run]) -> None:
    require_writable(path, Kind.TRACES)
    write_json_lines(path, (trace_document(run) | _facts_of(run) for run in runs))


def _facts_of(run: Run) -> dict[str, Any]:
    return {"facts": run.facts._asdict()} if run.facts else {}


def calls_made(run: Run, layer: str) -> int:
    """Where a layer has no step of the user's, as in a watched run, its stand-ins count."""
    calls = run.trace.of_layer(layer)
    return sum(not call.stand_in for call in calls) or len(calls)


def read_traces(path: FilePath) -> Iterator[Run]:
    """Values come back as JSON data: records as dicts, tuples as lists."""
    for line, value in read_json_values(path):
        place = f"{path}, line {line}"
        refuse_deep_nesting(value, place)
        for document in value if isinstance(value, list) else [value]:
            yield run_from(document, place)


def run_from(document: Any, place: str) -> Run:
    """The run that `trace_document` described. `place` says where it stood, for an error."""
    # Imported here, so that a program which only records does not load pydantic.
    from harness_lab.chat.logs.trace_rows import TraceRow
    from harness_lab.core.files.validation import InvalidData, validated

    document = check_version(document, place, "trace", FORMAT)
    try:
        return _run(validated(TraceRow, document))
    except (InvalidData, TypeError, ValueError, LookupError, AttributeError) as error:
        raise UsageError(f"{place}: cannot read this trace: {error}") from None


def as_stored(run: Run) -> Run:
    """The run as it would come back from a file, redacted, so that the two can be compared."""
    return run_from(trace_document(run) | _facts_of(run), "a run")


def trace_document(run: Run) -> dict[str, Any]:
    document = _document(run, packer := Packer())
    if not packer.met_a_secret:
        return document
    # The same secret may stand elsewhere in the run, with nothing to know it by.
    withhold_secrets_of(run)
    return _document(run, Packer())


def _document(run: Run, packer: Packer) -> dict[str, Any]:
    positions = {id(call): position for position, call in enumerate(run.trace)}
    error = run.error
    return {
        "format": FORMAT,
        "kind": "trace",
        "mode": run.mode,
        "findings": [finding.to_dict() for finding in run.findings],
        "error": error and (str(error) if type(error) is StoredError else describe_error(error)),
        "case": packer.pack(run.case),
        **({"labels": run.case.labels} if isinstance(run.case, LoggedCase) else {}),
        "calls": [_call_row(call, positions.get(id(call.parent)), packer) for call in run.trace],
        "output": packer.pack_held(run.output),
        **({"answer": packer.pack(run.answer)} if isinstance(run, AnsweredRun) else {}),
        "sources": _sources(run.trace),
        "values": list(map(Redacted, packer.entries)),
    }


def _sources(trace: Trace) -> dict[str, str]:
    """Where each step is defined. A path inside the working folder holds on another machine too."""
    sources = ((step, call.source) for step, call in {c.step: c for c in trace}.items())
    return {step: _from_here(source) for step, source in sources if source}


def _from_here(source: str) -> str:
    return source.removeprefix(os.getcwd() + os.sep)


def _call_row(call: Call, parent: int | None, packer: Packer) -> dict[str, Any]:
    args, kwargs = call.inputs.read()
    pack = packer.pack_held if isinstance(call.inputs, Held) else packer.pack
    row = {
        "layer": packer.redact(call.layer),
        "step": packer.redact(call.step),
        "index": call.index,
        "parent": parent,
        "started": call.started,
        "finished": call.finished,
        "args": pack(args),
        "kwargs": packer.pack(kwargs) if kwargs else None,
        "output": pack(call.result.read()),
        "raised": call.raised,
        "failure": call.failure and call.failure._asdict(),
        "rejected": call.rejected,
        "stand_in": call.stand_in or None,
        "origin": None if call.origin == "program" else call.origin,
        "source": call.stored_source and packer.redact(_from_here(call.stored_source)),
    }
    kept = {key: value for key, value in row.items() if value is not None}
    return kept if call.failure or call.raised else Redacted(kept)


def _run(stored: "TraceRow") -> Run:
    from harness_lab.core.files.validation import record_from

    unpack = Unpacker(stored.values).unpack
    trace = Trace()
    for row in stored.calls:
        inputs = tuple(unpack(row.args)), dict(unpack(row.kwargs) or {})
        parent = None if row.parent is None else trace[row.parent]
        call = Call(row.layer, row.step, row.index, Shared(inputs), row.started, parent)
        call.finished, call.raised, call.rejected = row.finished, row.raised, row.rejected
        call.stand_in = row.stand_in
        call.origin = row.origin
        call.stored_source = row.source or stored.sources.get(row.step)
        call.result = Shared(unpack(row.output))
        if row.failure:
            call.failure = record_from(Failure, row.failure, "calls", len(trace), "failure")
        trace.append(_in_normal_form(call) if row.as_sent else call)
    case = unpack(stored.case)
    run = Run(
        case if stored.labels is None else LoggedCase(case, stored.labels),
        stored.mode,
        trace,
        unpack(stored.output),
        None if stored.error is None else StoredError(stored.error),
        tuple(record_from(Finding, row, "findings", at) for at, row in enumerate(stored.findings)),
    )
    has_answer = "answer" in stored.model_fields_set
    run = AnsweredRun.of(run, unpack(stored.answer)) if has_answer else run
    run.facts = record_from(RunFacts, stored.facts, "facts") if stored.facts else None
    return run


def _in_normal_form(call: Call) -> Call:
    """For a row that holds a request or a reply as it crossed the wire."""
    args, output = call.inputs.read()[0], call.result.read()
    if isinstance(output, dict) and output.keys() >= {"status", "content_type", "body"}:
        reply = ModelReply(output["status"], output["content_type"], output["body"])
        shown = output if (normal := shown_reply(reply)) is reply else normal
    else:
        shown = shown_history(output)
    call.wire = Call(call.layer, call.step, call.index, call.inputs, call.started)
    call.wire.result = call.result
    call.inputs, call.result = Shared((tuple(map(shown_history, args)), {})), Shared(shown)
    return call
