"""Reads a checks file: what `harness-lab learn` writes. It is data, and is never run as code."""

import os
from functools import lru_cache
from typing import Any

from harness_lab.checks.checkset import CheckSet
from harness_lab.errors import UsageError
from harness_lab.files.limits import refuse_deep_nesting
from harness_lab.files.reading import read_versioned
from harness_lab.files.writing import FilePath
from harness_lab.rules.apply import checks_from
from harness_lab.rules.rule_set import FORMAT, Rulebook, from_document

LARGEST_CHECKS_FILE = 64 << 20


def read_checks(path: FilePath) -> CheckSet:
    """An unchanged file is read and compiled once, however many runs use it."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if status.st_size > LARGEST_CHECKS_FILE:
        raise UsageError(f"{path}: a checks file may hold {LARGEST_CHECKS_FILE >> 20} MiB at most")
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _compile(os.fspath(path), version)


@lru_cache(maxsize=16)
def _compile(path: str, _version: tuple[int, ...]) -> CheckSet:
    return checks_from(_book_in(read_versioned(path, "checks", FORMAT), path), path)


def learned(step: str, entry: dict[str, Any], /) -> CheckSet:
    """One step's entry of a checks file, written in code, for `checks=`."""
    checks = checks_from(_book_in({"steps": {step: entry}}, "learned()"))
    return CheckSet(checks.edits, checks.run_checks, named_steps=(step,))


def _book_in(document: dict[str, Any], source: str) -> Rulebook:
    refuse_deep_nesting(document, source)
    book = from_document(document, source)
    if not book:
        raise UsageError(f"{source}: it names no step, so it would check nothing")
    return book
