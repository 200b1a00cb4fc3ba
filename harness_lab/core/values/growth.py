"""Tells what is new in a list that has grown, so that the rest need not be read again."""

from operator import is_
from typing import Any


def added_to(before: Any, now: Any, *, or_equal: bool = False) -> list[Any] | None:
    """The further items of `now`, if both are lists and it begins with the very items of `before`.

    That proves something only of values that nobody changes. `or_equal` is quicker, and is for a
    reader to whom 1 and 1.0 are the same.
    """
    if type(before) is not list or type(now) is not list or len(before) > len(now):
        return None
    try:
        begins_so = now[: len(before)] == before if or_equal else all(map(is_, before, now))
    except Exception:
        return None  # An array, say, whose `==` is neither true nor false.
    return now[len(before) :] if begins_so else None
