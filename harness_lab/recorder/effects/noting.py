"""In namespaces nothing needs stopping. This notes what the files alone cannot tell afterwards."""

import os
import sys
from typing import Any

from . import addresses
from .notes import Notes
from .stack import LOGGERS, is_done_by


def note_attempts(notes: Notes) -> None:
    own = addresses.OwnAddresses(notes)
    own.watch_binding()

    def reaching(peer: Any) -> None:
        if peer is None or peer in own:
            return
        key = addresses.local_key(peer)
        # Whatever listens in this network is the command's, in any language.
        if key is not None and addresses.has_a_listener(key):
            notes.add("bound", key)
        else:
            notes.add("tried", [addresses.in_words(peer), key])

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            is_for_writing = flags & (os.O_WRONLY | os.O_RDWR) and not isinstance(path, int)
            if is_for_writing and is_done_by(LOGGERS) and not notes.is_own_file(path):
                notes.add("log", os.path.realpath(os.fsdecode(path)))
        elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            reaching(arguments[1])
        elif event in addresses.LOOKUPS and addresses.is_an_outside_name(arguments[0]):
            reaching((arguments[0], arguments[1] if arguments[1:] else 0))

    sys.addaudithook(hear)
