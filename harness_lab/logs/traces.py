"""Stored traces: JSON Lines, one run to a line. Lines stand alone, so files can be joined."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args

from harness_lab.errors import UsageError
from harness_lab.files.limits import refuse_deep_nesting
from harness_lab.files.reading import check_version, read_json_values
from harness_lab.files.writing import FilePath, append_json_line, write_json_lines
from harness_lab.logs.packing import Packer, Unpacker
from harness_lab.records.diagnosis import Channel, Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.trace import Call, Failure, Trace
from harness_lab.values.describe import brief, describe_error
from harness_lab.values.snapshot import Snapshot

FORMAT = 1
_NONE = type(None)


class StoredError(Exception):
    """Stands for the exception that ended a stored run, of which only a description is kept."""


def record(run: Run, path: FilePath) -> None:
    """Appends the trace and diagnosis of an `hl.run` to a file, for `harness-lab diagnose`."""
    if not isinstance(run, Run):
        raise UsageError(f"hl.record takes what hl.run returns, not {brief(run)}")
    append_json_line(path, trace_document(run))


def write_traces(path: FilePath, runs: Iterable[Run]) -> None:
    write_json_lines(path, map(trace_document, runs))


def holds_traces(path: FilePath) -> bool:
    _, first = next(read_json_values(path), (1, None))
    first = first[0] if first and isinstance(first, list) else first
    if not isinstance(first, dict) or "messages" in first:
        return False
    return first.get("kind") == "trace" or "format" in first


def read_traces(path: FilePath) -> Iterator[Run]:
    """Values come back as JSON data: records as dicts, tuples as lists."""
    for line, value in read_json_values(path):
        place = f"{path}, line {line}"
        refuse_deep_nesting(value, place)
        for document in value if isinstance(value, list) else [value]:
            yield run_from(document, place)


def run_from(document: Any, place: str) -> Run:
    check_version(document, place, "trace", FORMAT)
    try:
        return _run(document)
    except KeyError as error:
        raise UsageError(f"{place}: not a trace (it lacks the key {error})") from None
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        raise UsageError(f"{place}: cannot read this trace: {error}") from None


def as_stored(run: Run) -> Run:
    """The run as it would come back from a file, redacted, so that the two can be compared."""
    return run_from(trace_document(run), "a run")


def trace_document(run: Run) -> dict[str, Any]:
    packer = Packer()
    positions = {id(call): position for position, call in enumerate(run.trace)}
    error = run.error
    return {
        "format": FORMAT,
        "kind": "trace",
        "mode": run.mode,
        "findings": [finding.to_dict() for finding in run.findings],
        "error": error and (str(error) if type(error) is StoredError else describe_error(error)),
        "case": packer.pack(run.case),
        "calls": [_call_row(call, positions.get(id(call.parent)), packer) for call in run.trace],
        "output": packer.pack(run.output),
        "values": packer.entries,
    }


def _call_row(call: Call, parent: int | None, packer: Packer) -> dict[str, Any]:
    args, kwargs = call.inputs.restore()
    row = {
        "layer": call.layer,
        "step": call.step,
        "index": call.index,
        "parent": parent,
        "started": call.started,
        "finished": call.finished,
        "args": packer.pack(args),
        "kwargs": packer.pack(kwargs) if kwargs else None,
        "output": packer.pack(call.output),
        "raised": call.raised,
        "failure": call.failure and call.failure._asdict(),
        "rejected": call.rejected,
    }
    return {key: value for key, value in row.items() if value is not None}


def _run(document: dict[str, Any]) -> Run:
    rows, unpack = document["calls"], Unpacker(document["values"]).unpack
    trace = Trace()
    for row in rows:
        inputs = tuple(unpack(row["args"])), dict(unpack(row.get("kwargs")) or {})
        parent = _typed(row, "parent", int, _NONE)
        call = Call(
            _typed(row, "layer", str),
            _typed(row, "step", str),
            _typed(row, "index", int),
            Snapshot(inputs),
            _typed(row, "started", int),
            None if parent is None else trace[parent],
        )
        call.finished = _typed(row, "finished", int, _NONE)
        call.result = Snapshot(unpack(row.get("output")))
        call.raised = _typed(row, "raised", str, _NONE)
        call.rejected = _typed(row, "rejected", bool, _NONE)
        if failure := row.get("failure"):
            call.failure = Failure(failure["channel"], _typed(failure, "message", str))
        trace.append(call)
    error = _typed(document, "error", str, _NONE)
    return Run(
        unpack(document["case"]),
        _typed(document, "mode", str),
        trace,
        unpack(document["output"]),
        None if error is None else StoredError(error),
        tuple(map(_finding, document["findings"])),
    )


def _finding(row: dict[str, Any]) -> Diagnosis:
    if row["channel"] not in get_args(Channel):
        raise ValueError(f"unknown channel {brief(row['channel'])}")
    return Diagnosis(
        True,
        _typed(row, "layer", str, _NONE),
        _typed(row, "step", str, _NONE),
        _typed(row, "call", int, _NONE),
        row["channel"],
        _typed(row, "surfaced_in", str, _NONE),
        _typed(row, "recovered", bool),
        _typed(row, "message", str),
    )


def _typed(row: dict[str, Any], key: str, *kinds: type) -> Any:
    value = row.get(key) if _NONE in kinds else row[key]
    if type(value) not in kinds:
        raise TypeError(f"{key!r} cannot be {brief(value)}")
    return value
