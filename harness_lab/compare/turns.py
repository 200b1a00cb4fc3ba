"""A message as far as it tells one from another, for runs of the same cases and of others."""

from typing import Any, NamedTuple

from harness_lab.chat.messages import calls_in, message_text, results_in, role_of
from harness_lab.compare.changes import text_key


class Turn(NamedTuple):
    """What a message says, whatever its dialect. `ids` are those of its calls or results."""

    role: str
    text: str
    calls: tuple[tuple[str, str], ...]
    ids: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{self.role}: {self.text[:24] or ', '.join(self.ids)}"


def turn_of(message: Any) -> Turn:
    """A message that brings results has the role `tool`."""
    if results := results_in(message):
        text = "\n".join(r.content if type(r.content) is str else str(r.content) for r in results)
        return Turn("tool", text, (), tuple(str(result.call_id) for result in results))
    calls = calls_in(message)
    asked = tuple((str(c.name), text_key(c.parsed() or c.arguments or "{}")) for c in calls)
    role = str(role_of(message)).replace("developer", "system")
    return Turn(role, message_text(message), asked, tuple(str(call.id) for call in calls))


def in_another_order(earlier: list[Turn], turns: list[Turn]) -> bool:
    """Whether the turns that are sent again have moved. Any copy of a repeated one may be kept."""
    had = {turn for turn in earlier if turn.role != "system"}
    spoken = [turn for turn in turns if turn.role != "system"]
    if spoken and spoken[-1].role == "user" and had.issuperset(spoken[:-1]):
        # The user may say again what a trimmer has dropped.
        spoken.pop()
    rest = iter(earlier)
    return not all(turn in rest for turn in dict.fromkeys(spoken) if turn in had)
