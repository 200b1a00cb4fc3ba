"""Keeps the secrets that a run held out of all later output."""

from harness_lab.core.records.run import Run
from harness_lab.core.values.redaction import withhold_secrets_in


def withhold_secrets_of(run: Run, *, healthy: bool = False) -> None:
    """A message may quote one apart from its name, and a fault may cut one out of its shape."""
    calls = [(call.inputs.read(), call.result.read()) for call in run.trace]
    withhold_secrets_in([run.case, run.output, calls], healthy=healthy)
