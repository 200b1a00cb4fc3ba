"""The result of running a harness once."""

from dataclasses import dataclass
from typing import Any

from harness_lab.records.diagnosis import NOTHING_NOTICED, Diagnosis
from harness_lab.records.trace import Trace


@dataclass(slots=True)
class Run:
    """`error` is the exception that ended the harness, if one did; `output` is then None.

    `findings` holds everything that was noticed, most telling first.
    """

    case: Any
    mode: str
    trace: Trace
    output: Any = None
    error: BaseException | None = None
    findings: tuple[Diagnosis, ...] = ()

    @property
    def diagnosis(self) -> Diagnosis:
        return self.findings[0] if self.findings else NOTHING_NOTICED
