"""Finds the user's functions that bear the name of a tool that a request offers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from .effects.stack import is_users
from .functions import can_be_rerouted, every_function
from .parts import Line
from .steps import Steps, as_offered

_HOLDERS = ("tools", "functions", "toolConfig")
_DEEPEST = 4


class Tools:
    """Their real arguments tell a damaged call from a broken tool."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._searched: set[str] = set()
        self._last_offer: Any = None

    def look_at(self, fields: Line) -> None:
        """Searches the program once for each name that is new."""
        offer = [fields.get("request", {}).get(key) for key in _HOLDERS]
        if offer == self._last_offer:
            return
        self._last_offer = offer
        wanted = {name: keys for name, keys in _offered(offer) if name not in self._searched}
        self._searched.update(wanted)
        if not wanted:
            return
        for function in every_function():
            code = function.__code__
            if code.co_name in wanted and is_users(code.co_filename) and can_be_rerouted(code):
                names = list(code.co_varnames[: code.co_argcount])
                opener = partial(as_offered, names, wanted[code.co_name])
                self._steps.follow(function, code.co_name, "tool", opener, found=True)


def _offered(value: Any, depth: int = 0) -> Iterator[tuple[str, list[str]]]:
    """Each API nests its definitions in another way. All give a name, and a schema near it."""
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        yield value["name"], list(next(_properties(value), ()))
    elif isinstance(value, dict | list) and depth <= _DEEPEST:
        for part in value.values() if isinstance(value, dict) else value:
            yield from _offered(part, depth + 1)


def _properties(definition: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if isinstance(found := definition.get("properties"), dict):
        yield found
    for part in definition.values():
        if isinstance(part, dict):
            yield from _properties(part)
