"""Offers a call to the listeners, in the same way for every client."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol

from . import calls
from .calls import HttpCall, HttpReply, Interceptor, NoAnswer, NoConnection, Observer, Tap
from .framing import Served, served
from .routes import asks_a_model

# Holds the call that a client is sending, which the clients beneath it must not offer again. It is
# emptied afterwards, since a task that starts meanwhile inherits it.
_handed_on: ContextVar[list[HttpCall] | None] = ContextVar("harness_lab_handed_on", default=None)


class Hop(Protocol):
    """One request in one client's terms. For an async client, `send` and `fetch` are coroutines."""

    def call(self) -> HttpCall: ...

    def send(self, tap: Tap) -> Any:
        """Sends the request untouched, and gives what the client expects, with the tap on it."""

    def fetch(self, tap: Tap, body: bytes | None) -> Any:
        """Sends the request, with another body if one is given, and reads the reply to its end."""

    def serve(self, reply: Served) -> Any:
        """What `send` would give for this reply."""

    def error_for(self, failure: NoAnswer | NoConnection) -> Exception: ...


def is_wanted() -> bool:
    """Whether a call made here and now is to be offered."""
    return (
        bool(calls.observers or calls.interceptors or calls.surroundings) and not _handed_on.get()
    )


def carry(hop: Hop) -> Any:
    if (call := _call_in(hop)) is None:
        return hop.send(Tap(()))

    def send(body: bytes) -> HttpReply:
        with _fetching(call, body) as fetched:
            hop.fetch(fetched.tap, fetched.changed_body)
        return fetched.reply()

    tap = tap_for(call)
    with _failing_as(hop, tap):
        interceptor = _interceptor_of(call)
        if interceptor is not None and (reply := interceptor.answer(send)) is not None:
            tap.tell(reply)
            return hop.serve(served(reply, call.method))
        with _going_out(call):
            return hop.send(tap)


async def carry_async(hop: Hop) -> Any:
    if (call := _call_in(hop)) is None:
        return await hop.send(Tap(()))

    async def send(body: bytes) -> HttpReply:
        with _fetching(call, body) as fetched:
            await hop.fetch(fetched.tap, fetched.changed_body)
        return fetched.reply()

    tap = tap_for(call)
    with _failing_as(hop, tap):
        interceptor = _interceptor_of(call)
        if interceptor is not None and (reply := await interceptor.answer_async(send)) is not None:
            tap.tell(reply)
            return hop.serve(served(reply, call.method))
        with _going_out(call):
            return await hop.send(tap)


def tap_for(call: HttpCall) -> Tap:
    """Offers the call to the observers."""
    told: list[Observer] = []
    for offer in tuple(calls.observers):
        with suppress(Exception):
            told += filter(None, [offer(call)])
    return Tap(told)


def _call_in(hop: Hop) -> HttpCall | None:
    """None for a request that the client will refuse, and for the handshake of a WebSocket."""
    try:
        call = hop.call()
    except Exception:
        return None
    return None if call.headers.get("upgrade", "").lower() == "websocket" else call


def _interceptor_of(call: HttpCall) -> Interceptor | None:
    offers = (offer(call) for offer in tuple(calls.interceptors))
    return next((taken for taken in offers if taken is not None), None)


@contextmanager
def _failing_as(hop: Hop, tap: Tap) -> Iterator[None]:
    try:
        yield
    except (NoAnswer, NoConnection) as failure:
        tap.fail(error := hop.error_for(failure))
        raise error from None
    except BaseException as error:
        tap.fail(error)
        raise


@contextmanager
def _going_out(call: HttpCall) -> Iterator[None]:
    # An application that runs in this process makes calls of its own.
    sending = [] if call.in_process and not asks_a_model(call) else [call]
    with ExitStack() as stack:
        for surround in calls.surroundings:
            stack.enter_context(surround(call))
        token = _handed_on.set(sending)
        try:
            yield
        finally:
            sending.clear()
            # The garbage collector closes an abandoned coroutine in another context.
            with suppress(ValueError):
                _handed_on.reset(token)


class _Fetched:
    def __init__(self, changed_body: bytes | None) -> None:
        self.changed_body = changed_body
        self._endings: list[HttpReply | BaseException] = []
        self.tap = Tap([self._endings.append], largest=float("inf"))

    def reply(self) -> HttpReply:
        self.tap.end(whole=False)
        if isinstance(ending := self._endings[0], BaseException):
            raise ending
        return ending


@contextmanager
def _fetching(call: HttpCall, body: bytes) -> Iterator[_Fetched]:
    fetched = _Fetched(None if body == call.body else body)
    try:
        with _going_out(call):
            yield fetched
    except Exception as error:
        fetched.tap.fail(error)


class WithMethod:
    """Stands for a client during one call, with one of its methods replaced."""

    def __init__(self, client: Any, name: str, method: Callable[..., Any]) -> None:
        self._harness_lab_client = client
        setattr(self, name, method)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._harness_lab_client, name)
