"""A step as its user knows it, where we made up its name."""

from collections.abc import Mapping

from harness_lab.core.records.step_name import StepName
from harness_lab.core.values.describe import shorten

_LONGEST = 60


def step_title(step: str, layer: str, agents: Mapping[str, str]) -> str:
    """Such as "Booking Agent, tool book_flight". A step that the user named keeps its name."""
    name = StepName.of(step)
    prefix, _, rest = step.partition(":")
    agent = agents.get(step) or agents.get(prefix)
    if name.kind is not None:
        # Nothing else tells a sweep's side calls apart, and `--step` takes this prefix.
        is_unnamed = name.is_side_call and not agent
        return _with_agent(name.in_words, name, agent) + f" ({name.agent})" * is_unnamed
    if agent:
        return _with_agent(f"{rest} ({layer})", name, agent)
    title = shorten(step, _LONGEST)
    return title if step == layer else f"{title} ({shorten(layer, 20)})"


def place_title(step: str, agent: str | None = None) -> str:
    """As `step_title`, for a line that names the layer already."""
    name = StepName.of(step)
    if agent and agent.startswith('"') and not name.agent:
        # The main agent needs no telling apart, and the quote is no name.
        agent = None
    return _with_agent(name.in_words if name.kind else f"step {step}", name, agent)


def name_of(step: str, agent: str | None = None) -> str:
    """For a list of steps, where the word "step" goes without saying."""
    return place_title(step, agent) if StepName.of(step).kind else step


def call_title(step: str, agent: str | None, index: int | None) -> str:
    return ", ".join(filter(None, (place_title(step, agent), nth_call(index))))


def nth_call(index: int | None) -> str:
    """Such as "2nd call". The first goes without saying."""
    if not index:
        return ""
    number = index + 1
    ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if number % 100 // 10 == 1 else number % 10, "th")
    return f"{number}{ending} call"


def agent_title(agent: str) -> str:
    """An agent without a name is known by the first words of its instructions."""
    return f"the agent told {agent}" if agent.startswith('"') else agent


def _with_agent(title: str, name: StepName, agent: str | None) -> str:
    if not agent and name.is_side_call:
        title += " in a side call"
    elif agent := agent or name.agent:
        title = f"{agent_title(agent)}, {title}"
    return shorten(title, 2 * _LONGEST)
