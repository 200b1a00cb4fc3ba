"""What a file in this package declares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness_lab.chat.events import Event
from harness_lab.chat.model import RawMessage


@dataclass(frozen=True, slots=True, kw_only=True)
class Translation:
    """A function may raise for a body that is not as its API says."""

    # The name of the API, as in `recorder.routes`, and that of the `Api` that it is read as.
    name: str
    read_as: str
    request: Callable[[RawMessage], RawMessage]
    is_completion: Callable[[Any], bool]
    completion: Callable[[RawMessage], RawMessage]
    # It gets the first event of a stream.
    is_stream: Callable[[Event], bool]
    events: Callable[[Sequence[Event]], Iterable[Event]]
