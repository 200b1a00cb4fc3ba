"""Lets a run's requests to a model through its guard, and counts them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

from harness_lab.recorder import calls
from harness_lab.recorder.clients import hook_clients
from harness_lab.recorder.effects.guard import current_guard
from harness_lab.recorder.routes import asks_a_model
from harness_lab.runtime.effects.guard import RunGuard, is_asking


@cache
def listen_for_model_calls() -> None:
    hook_clients()
    calls.surroundings.append(_sending)


@contextmanager
def _sending(call: calls.HttpCall) -> Iterator[None]:
    guard = current_guard()
    if not isinstance(guard, RunGuard) or not asks_a_model(call):
        yield
        return
    address = urlsplit(call.url)
    # Our own proxy counts what it sends on.
    if not guard.is_own_server((address.hostname, address.port)):
        guard.calls.note_request()
    token = is_asking.set(True)
    try:
        yield
    finally:
        is_asking.reset(token)
