"""What the harness's checks concluded about one run."""

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal

Channel = Literal["traceback", "contract", "relation", "timeout", "verdict", "replay", "canary"]

STANDARD_LAYERS = ("prompt", "tool", "context", "guardrail", "verify", "model")


@dataclass(frozen=True, slots=True, eq=False)
class Diagnosis:
    """The first fault of a run. It equals the `Finding` that it was taken from.

    `detected` is None with nothing to judge by; `layer` is None when no culprit can be named.
    """

    detected: bool | None
    layer: str | None = None
    step: str | None = None
    call: int | None = None
    channel: Channel | None = None
    surfaced_in: str | None = None
    recovered: bool = False
    message: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as JSON data."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Diagnosis) and diagnosis_fields(self) == diagnosis_fields(other)

    def __hash__(self) -> int:
        return hash(diagnosis_fields(self))


diagnosis_fields = attrgetter(*(field.name for field in fields(Diagnosis)))

NOTHING_NOTICED = Diagnosis(detected=False)
