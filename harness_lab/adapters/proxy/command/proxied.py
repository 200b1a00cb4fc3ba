"""Puts the proxy in front of a command, for as long as that runs."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from harness_lab.adapters.containment import Box, way_of_containing
from harness_lab.adapters.proxy.background import in_background
from harness_lab.adapters.proxy.command.network import Network
from harness_lab.adapters.proxy.command.routing import (
    Routing,
    refuse_base_urls_in_files,
    sparing_loopback,
    without_proxies,
)
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.adapters.proxy.upstream import require_proxy_extra
from harness_lab.adapters.watching.command import RecordedCommand
from harness_lab.chat.recording.events import Recording


@contextmanager
def forwarded(run: RecordedCommand, environment: dict[str, str]) -> Iterator[dict[str, str]]:
    """Gives the environment in which the command's calls are recorded."""
    require_proxy_extra()
    refuse_base_urls_in_files()
    from harness_lab.adapters.proxy.command.forwarding import Forwarding

    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        routing = Routing.of(listener.getsockname()[1], os.environ)
        run.notes.append(routing.note)
        relay = Forwarding(routing, Taping(run.path, run.note_trouble, run.opening))
        with in_background(lambda: relay.serving(listener)):
            yield routing.environment(environment, run.folder)


class ProxiedReplay:
    """The proxy of one replay. `port` is for `contained`."""

    def __init__(self, run: RecordedCommand, recording: Recording, replayer: Path) -> None:
        require_proxy_extra()
        self._run, self._replayer = run, replayer
        self._calls_itself = any(each.own and each.status for each in recording.exchanges)
        self._routing = Routing.recorded_in(recording)
        # In a network of its own the recorded port is free, and the program may show it.
        if not self._routing.port or way_of_containing() != "namespaces":
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self._routing = replace(self._routing, port=probe.getsockname()[1])
        self.port = self._routing.port

    def environment(self, given: dict[str, str]) -> dict[str, str]:
        found = self._routing.environment(without_proxies(given), self._run.folder)
        return found | sparing_loopback({}) if self._calls_itself else found

    @contextmanager
    def answering(self, box: Box) -> Iterator[None]:
        """A connection that went past the proxy makes the replay incomplete."""
        from harness_lab.adapters.proxy.command.answering import Answering

        run, listener = self._run, cast(socket.socket, box.listener)
        with ExitStack() as files:
            network = Network(listener, files)
            taping = Taping(run.path, run.note_trouble, run.opening)
            relay = Answering(self._routing, taping, str(self._replayer), network)
            with in_background(lambda: relay.serving(listener)):
                yield
            if box.how == "namespaces" and (reason := network.unreached()):
                run.note_trouble(reason)
