"""What the harness's checks concluded about one run."""

from dataclasses import dataclass, fields
from typing import Any, Literal

Channel = Literal["traceback", "contract", "relation", "timeout", "verdict", "replay", "canary"]

STANDARD_LAYERS = ("prompt", "tool", "context", "guardrail", "verify", "model")


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`detected` is None with nothing to judge by; `layer` is None when no culprit can be named."""

    detected: bool | None
    layer: str | None = None
    step: str | None = None
    call: int | None = None
    channel: Channel | None = None
    surfaced_in: str | None = None
    recovered: bool = False
    message: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


NOTHING_NOTICED = Diagnosis(detected=False)
