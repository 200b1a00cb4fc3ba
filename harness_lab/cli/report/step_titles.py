"""A step as its user knows it, where we made up its name."""

from collections.abc import Mapping

from harness_lab.core.records.step_name import HISTORY, REPLY, StepKind, StepName
from harness_lab.core.values.describe import shorten

_LONGEST = 60


def step_title(step: str, layer: str, agents: Mapping[str, str]) -> str:
    """Such as "Booking Agent, tool book_flight". A step that the user named keeps its name."""
    name = StepName.of(step)
    prefix, _, rest = step.partition(":")
    agent = agents.get(step) or agents.get(prefix)
    if name.kind is StepKind.TOOL:
        title = f"tool {name.name}"
    elif name.is_like(REPLY):
        title = "the model's reply"
    elif name.is_like(HISTORY):
        title = "the history sent to the model"
    elif name.kind is StepKind.REQUEST:
        title = f"the {name.name} sent to the model"
    elif agent:
        title = f"{rest} ({layer})"
    else:
        title = shorten(step, _LONGEST)
        return title if step == layer else f"{title} ({shorten(layer, 20)})"
    if agent:
        title = f"{agent}, {title}"
    elif name.is_side_call:
        title += f" in a side call ({name.agent})"
    elif name.agent:
        title = f"{name.agent}, {title}"
    return shorten(title, 2 * _LONGEST)
