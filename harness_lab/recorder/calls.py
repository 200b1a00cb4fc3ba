"""A call by any HTTP client, and those who listen for one.

A call is one request and its reply, so each redirect and each retry is a call of its own. An
observer is told how it ended, and the program's traffic goes on untouched. An interceptor takes the
call over, and may change the request, change the reply or send nothing.
"""

import os
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple, Protocol
from weakref import WeakSet


class HttpCall(NamedTuple):
    """A request that an HTTP client is about to send.

    `url` and `headers` hold credentials. `body` is no longer compressed, and is empty for an upload
    that cannot be read without using it up. `timeout` is how long the client waits for a reply.
    `in_process` says that the client's transport is not known to be the network.
    """

    url: str
    path: str
    headers: Mapping[str, str]
    body: bytes
    timeout: float | None = None
    method: str = "POST"
    in_process: bool = False
    body_is_known: bool = True


class HttpReply(NamedTuple):
    """What an HTTP client got back.

    `body` is no longer compressed. `whole` is False if it did not reach its end: the program
    stopped reading it, or `error` broke it off.
    """

    status: int
    headers: Mapping[str, str]
    body: bytes
    whole: bool = True
    error: BaseException | None = None


class NoAnswer(Exception):
    """From an interceptor: the client raises its own error for a read that timed out."""


class NoConnection(Exception):
    """From an interceptor: the client raises its own error for a refused connection."""


class HungUp(NoConnection):
    """The server took the request and closed the connection. Clients retry that by other rules."""


# Sends the call with this body, and reads the reply as far as it goes.
Send = Callable[[bytes], HttpReply]
SendAsync = Callable[[bytes], Awaitable[HttpReply]]
# Gets the reply, or the client's exception if no head arrived, once. The garbage collector may be
# the caller, so a lock that it takes must be reentrant.
Observer = Callable[[HttpReply | BaseException], None]


class Interceptor(Protocol):
    """Answers one call, or gives None to let it go out. What it raises, the client raises."""

    def answer(self, send: Send) -> HttpReply | None: ...

    async def answer_async(self, send: SendAsync) -> HttpReply | None: ...


# Each is asked in the caller's thread and context, and gives None for a call that is not its own.
observers: list[Callable[[HttpCall], Observer | None]] = []
interceptors: list[Callable[[HttpCall], Interceptor | None]] = []
# Each is entered around a call that really goes out. What it raises, the client raises.
surroundings: list[Callable[[HttpCall], AbstractContextManager[None]]] = []

LARGEST_REPLY = 32 << 20


class Tap:
    """Copies a reply as it comes in. No error of an observer reaches the program."""

    def __init__(self, told: Iterable[Observer], largest: float = LARGEST_REPLY) -> None:
        self.observers, self._largest = list(told), largest
        # What stopped the last read. It ends the reply only if the program reads no further.
        self.interruption: BaseException | None = None
        self._chunks: list[bytes] = []
        self._size = 0
        self._head: tuple[int, Mapping[str, str]] | None = None
        self._decode: Callable[[bytes], bytes] = bytes
        if self.observers:
            _open_taps.add(self)

    def begin(
        self, status: int, headers: Mapping[str, str], decode: Callable[[bytes], bytes] = bytes
    ) -> None:
        self._head, self._decode = (status, headers), decode

    def feed(self, chunk: bytes) -> None:
        self.interruption = None
        self._size += len(chunk)
        if self.observers and self._size <= self._largest:
            self._chunks.append(chunk)

    def end(self, *, whole: bool) -> None:
        if not self.observers:
            return
        error = None if whole else self.interruption
        if self._head is None:
            self.tell(error or NoAnswer("the program did not wait for the reply"))
            return
        body, self._chunks = b"".join(self._chunks), []
        try:
            body = self._decode(body)
        except Exception:
            body, whole = b"", False
        self.tell(HttpReply(*self._head, body, whole and self._size <= self._largest, error))

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, GeneratorExit):
            self.interruption = error
        self.end(whole=False)

    def copying(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The program may drop this iterator, and read on through another."""
        try:
            for chunk in chunks:
                self.feed(chunk)
                yield chunk
        except GeneratorExit:
            raise
        except BaseException as error:
            self.fail(error)
            raise
        self.end(whole=True)

    async def copying_async(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        try:
            async for chunk in chunks:
                self.feed(chunk)
                yield chunk
        except BaseException as error:
            self.fail(error)
            raise
        self.end(whole=True)

    def tell(self, ending: HttpReply | BaseException) -> None:
        self.interruption = None
        # Taken one by one, since another thread may be ending the same call.
        with suppress(IndexError):
            while True:
                observer = self.observers.pop(0)
                with suppress(Exception):
                    observer(ending)

    def __del__(self) -> None:
        self.end(whole=False)


_open_taps: WeakSet[Tap] = WeakSet()


def end_open_calls() -> None:
    """Tells the observers of each unfinished call what has arrived, or else `NoAnswer`."""
    with suppress(KeyError):
        while True:
            _open_taps.pop().end(whole=False)


def _leave_to_the_parent() -> None:
    for tap in _open_taps:
        tap.observers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
