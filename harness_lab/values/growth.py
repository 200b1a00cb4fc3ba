"""Tells what is new in a list that has grown, so that the rest need not be read again."""

from operator import is_
from typing import Any


def added_to(before: Any, now: Any) -> list[Any] | None:
    """The further items of `now`, if both are lists and it begins with the very items of `before`.

    That proves something only of values that nobody changes.
    """
    if type(before) is type(now) is list and len(before) <= len(now) and all(map(is_, before, now)):
        return now[len(before) :]
    return None
