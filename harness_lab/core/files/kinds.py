"""Tells by its content which of our outputs a file is, whichever release wrote it."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum

from harness_lab.core.errors import UsageError

GZIP_MAGIC = b"\x1f\x8b"


class Kind(Enum):
    """The kinds of file that we write. One never replaces another."""

    TRACES = "a file of traces"
    RECORDING = "a recording"
    RESULTS = "a results file"
    BASELINE = "a baseline"
    CHECKS = "a checks file"
    JOURNAL = "a journal"
    CACHED = "a file of the cache"
    DIAGNOSES = "a file of diagnoses"
    COMPARISON = "a comparison"
    ADVICE = "a file of advice"
    HUNT = "the result of a hunt"
    STEPS = "a list of steps"
    OPERATORS = "a list of operators"
    DEMO = "the output of a demo"
    PAGE = "a page by harness-lab"
    JUNIT = "a JUnit file by harness-lab"
    SUMMARY = "a summary by harness-lab"
    TABLE = "a table of trials"
    PYTEST_CASE = "a test that hunt wrote"
    EVIDENCE = "an evidence sheet"
    FIGURE = "a figure"


# JSON has a `format` number, and these keys at its top level. The first match counts.
_BY_KEYS = [
    ({"kind=trace"}, Kind.TRACES),
    ({"kind=recording"}, Kind.RECORDING),
    ({"plan{"}, Kind.JOURNAL),
    ({"complete", "source", "options"}, Kind.RESULTS),
    ({"options", "noisy", "clean"}, Kind.BASELINE),
    ({"steps{"}, Kind.CHECKS),
    ({"step", "reply"}, Kind.CACHED),
    ({"dependencies{"}, Kind.CACHED),
    ({"diagnoses["}, Kind.DIAGNOSES),
    ({"incidents[", "conclusive"}, Kind.COMPARISON),
    ({"learned_from", "proof_cases"}, Kind.ADVICE),
    ({"mode", "budget", "escape"}, Kind.HUNT),
    ({"cases", "steps["}, Kind.STEPS),
    ({"operators["}, Kind.OPERATORS),
    *(
        ({f"{rows}["}, Kind.DEMO)
        for rows in ("tickets", "events", "contracts", "records", "entries", "model_calls")
    ),
]
_BY_START = [
    (r"<!doctype html>.{0,2000}? · harness-lab</title>", Kind.PAGE),
    (r'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="harness-lab"', Kind.JUNIT),
    (r"## harness-lab( compare| replay)?: ", Kind.SUMMARY),
    (r"mode,seed,case,layer,step,call,", Kind.TABLE),
    (r'"""Written by `harness-lab hunt`', Kind.PYTEST_CASE),
    (r"# Evidence: [^\n]*\s+Written by `", Kind.EVIDENCE),
    (r"\ufffdPNG|<\?xml[^>]*>\s*<!DOCTYPE svg", Kind.FIGURE),
]
# A results file serves as a baseline, and `watch` once wrote traces.
_SUCCESSORS = ((Kind.RESULTS, Kind.BASELINE), (Kind.TRACES, Kind.RECORDING))
# A journal can be cut anywhere, even before it says what it is.
_JOURNAL_START = '{"format": 1, "plan": {'
# Most files show their kind at once. One whose keys were sorted may show it late.
_HEAD_SIZES = (1 << 12, 1 << 26)
_KEY = re.compile(r'\s*[{,]\s*"((?:[^"\\]|\\.)*)"\s*:\s*')
_DECODER = json.JSONDecoder()


def kind_of(path: str | os.PathLike[str]) -> Kind | None:
    """None for a file that is none of ours."""
    for size in _HEAD_SIZES:
        head = _head(path, size)
        if (kind := _kind_of_text(_decoded(head))) or len(head) < size:
            return kind
    return None


def refuse_other_kind(path: str | os.PathLike[str], kind: Kind | None) -> None:
    """Passes if there is nothing at `path` to lose but an earlier output of this kind."""
    if not os.path.isfile(path) or is_blank(path):
        return
    found = kind_of(path)
    if found is not None and (found is kind or (found, kind) in _SUCCESSORS):
        return
    wanted = kind.value if kind else "an earlier output of this kind"
    what = f"{found.value}, not {wanted}" if found else f"not {wanted}"
    raise UsageError(f"will not write to {path}: it is {what}; name another file, or delete it")


def is_blank(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        head = file.read(_HEAD_SIZES[0])
        return not _decoded(head).strip() and not file.read(1)


def start_of(path: str | os.PathLike[str]) -> str:
    """The first few thousand characters, unpacked."""
    return _decoded(_head(path, _HEAD_SIZES[0]))


def _head(path: str | os.PathLike[str], size: int) -> bytes:
    with open(path, "rb") as file:
        if not file.peek(2).startswith(GZIP_MAGIC):
            return file.read(size)
        with suppress(EOFError, zlib.error, gzip.BadGzipFile):
            return gzip.GzipFile(fileobj=file).read(size)
    return b""


def _decoded(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), "replace")


def _kind_of_text(text: str) -> Kind | None:
    if text and _JOURNAL_START.startswith(text):
        return Kind.JOURNAL
    seen: set[str] = set()
    for mark in _top_level_marks(text):
        seen.add(mark)
        if "format=number" in seen:
            for keys, kind in _BY_KEYS:
                if keys <= seen:
                    return kind
    return next((kind for start, kind in _BY_START if re.match(start, text, re.DOTALL)), None)


def _top_level_marks(text: str) -> Iterator[str]:
    """Each key of a JSON object that may be cut off: bare, with its bracket, and with its value."""
    position = 0
    while match := _KEY.match(text, position):
        key, position = match[1], match.end()
        yield from (key, key + text[position : position + 1])
        try:
            value, position = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            return
        if type(value) is int:
            yield f"{key}=number"
        elif value in ("trace", "recording"):
            yield f"{key}={value}"
