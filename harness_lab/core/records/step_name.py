"""`StepName`: what the name of a step says, for the steps that we make ourselves."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class StepKind(StrEnum):
    REQUEST = "request"
    MODEL = "model"
    TOOL = "tool"
    HTTP = "http"
    PROGRAM = "program"
    EFFECT = "effect"


_WRITTEN = re.compile(
    rf"(?:(?P<agent>.+?):)??(?P<kind>{'|'.join(StepKind)}):(?P<name>.+)", re.DOTALL
)


class StepName(NamedTuple):
    """Written as `AGENT:KIND:NAME`. The user's own steps have only a name.

    `agent` tells apart the conversations of one run. It is empty for the main one.
    """

    name: str
    kind: StepKind | None = None
    agent: str = ""

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(written: str) -> "StepName":
        if (found := _WRITTEN.fullmatch(written)) is None:
            return StepName(written)
        return StepName(found["name"], StepKind(found["kind"]), found["agent"] or "")

    def of_agent(self, agent: str) -> "StepName":
        return self._replace(agent=agent)

    def is_like(self, other: "StepName") -> bool:
        """Whether it is the same step, of any agent."""
        return (self.kind, self.name) == (other.kind, other.name)

    @property
    def is_side_call(self) -> bool:
        """Whether it is of a conversation beside the main one, such as a judge's."""
        return self.agent.removeprefix(_SIDE).isdecimal()

    @property
    def is_record(self) -> bool:
        """Whether it only records something about another step, as `STEP@writes` does."""
        return "@" in self.name

    @property
    def in_words(self) -> str:
        """Such as "tool book_flight", without the agent. A user's own step keeps its name."""
        if self.kind is StepKind.TOOL:
            return f"tool {self.name.removesuffix('@code')}"
        if self.kind is StepKind.MODEL:
            return f"the model's {self.name}"
        if self.is_like(CUT_OFF):
            return "the list of cut-off instructions"
        if self.kind is StepKind.REQUEST:
            return f"the {self.name} sent to the model"
        return f"the program's {self.name}" if self.kind is StepKind.PROGRAM else self.name

    def __str__(self) -> str:
        return ":".join(filter(None, (self.agent, self.kind, self.name)))


_SIDE = "side"
INSTRUCTIONS = StepName("instructions", StepKind.REQUEST)
CUT_OFF = StepName("cut_off", StepKind.REQUEST)
HISTORY = StepName("history", StepKind.REQUEST)
REPLY = StepName("reply", StepKind.MODEL)
OUTPUT = StepName("output", StepKind.PROGRAM)
EXIT = StepName("exit", StepKind.PROGRAM)


def tool_step(tool: str, agent: str = "") -> str:
    return str(StepName(tool, StepKind.TOOL, agent))


def side_agent(number: int) -> str:
    """The agent of the run's conversation with this number. The first has none."""
    return f"{_SIDE}{number}" if number else ""
