"""What the gate needs to know of a case and its clean runs, with neither case nor answer in it."""

import hashlib
import json
import re
from collections import Counter
from typing import Any

from harness_lab.engine.calibration import event_of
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
    """Call it before the trials, while the clean runs still have their findings."""
    calibration = prepared.calibration
    answers = [clean.answer for clean in calibration.clean.values() if clean.false_alarm is None]
    retries = []
    for run in calibration.runs:
        # A check may force a retry in its own mode only. A crash is retried in any.
        crashes = (f for f in run.faults if f.recovered and f.channel in ("traceback", "timeout"))
        retries.append(Counter(map(event_of, crashes)))
    return Fingerprint(
        input=_digest(prepared.case.restore()),
        answer=_digest(answers[0]) if answers else None,
        retries_vary=any(each != retries[0] for each in retries),
    )


def _digest(value: Any) -> str:
    text = json.dumps(json_scrubber()(to_plain(value)), sort_keys=True)
    return hashlib.sha256(_INCIDENTAL.sub("", text).encode()).hexdigest()[:12]
