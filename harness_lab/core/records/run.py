"""The result of running a harness once."""

from dataclasses import dataclass, field
from typing import Any

from harness_lab.core.records.finding import NOTHING_NOTICED, Diagnosis, Finding, diagnosis_fields
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.redaction import withhold_secrets_in


@dataclass(slots=True)
class Run:
    """One run of a harness on one case, as `hl.run` returns it.

    trace: the calls of its steps, in the order they started.
    error: the exception that ended the harness, if one did; `output` is then None.
    findings: everything that was noticed, causes before consequences.
    facts: when and where it ran, if it was stored with those.
    """

    case: Any
    mode: str
    trace: Trace
    output: Any = None
    error: BaseException | None = None
    findings: tuple[Finding, ...] = ()
    facts: RunFacts | None = field(default=None, kw_only=True, repr=False, compare=False)

    @property
    def faults(self) -> list[Finding]:
        """The findings that count: all but the merely unusual ones."""
        return [finding for finding in self.findings if finding.severity == "fault"]

    @property
    def diagnosis(self) -> Diagnosis:
        """The first fault. With none, `detected` is False."""
        faults = self.faults
        return Diagnosis(*diagnosis_fields(faults[0])) if faults else NOTHING_NOTICED


@dataclass(slots=True)
class AnsweredRun(Run):
    """A run with its bench's answer, which was read while the run's world still stood."""

    answer: Any = None

    @classmethod
    def of(cls, run: Run, answer: Any) -> "AnsweredRun":
        """The same run, with that answer."""
        return cls(run.case, run.mode, run.trace, run.output, run.error, run.findings, answer)


def withhold_secrets_of(run: Run, *, healthy: bool = False) -> None:
    """A message may quote one apart from its name, and a fault may cut one out of its shape."""
    calls = [(call.inputs.read(), call.result.read()) for call in run.trace]
    withhold_secrets_in([run.case, run.output, calls], healthy=healthy)
