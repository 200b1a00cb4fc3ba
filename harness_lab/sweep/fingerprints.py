"""What the gate needs to know of a case and its clean runs, with neither case nor answer in it."""

import hashlib
import json
import re
from typing import Any

from harness_lab.engine.trial import PreparedCase
from harness_lab.files.writing import json_scrubber
from harness_lab.sweep.job import Fingerprint
from harness_lab.values.plain import to_plain

# These differ between machines or starts of a program, in what is still the same case.
_INCIDENTAL = re.compile(
    r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"  # a UUID
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*"  # a moment
    r"|(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+"  # a port
    r'|(?<=")/(?:[^/"\s]+/)+'  # the folders of an absolute path
)


def fingerprint_of(prepared: PreparedCase) -> Fingerprint:
    """The answer is that of the first mode whose clean run raised no alarm."""
    answers = [run.answer for run in prepared.calibration.clean.values() if run.false_alarm is None]
    return Fingerprint(_digest(prepared.case.restore()), _digest(answers[0]) if answers else None)


def _digest(value: Any) -> str:
    text = json.dumps(json_scrubber()(to_plain(value)), sort_keys=True)
    return hashlib.sha256(_INCIDENTAL.sub("", text).encode()).hexdigest()[:12]
