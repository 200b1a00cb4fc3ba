"""A POST by any HTTP client, and those who listen for one.

An observer is told how the call ended, and the program's traffic goes on untouched. An interceptor
takes the call over, and may change the request, change the reply or send nothing.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol


class HttpCall(NamedTuple):
    """A request that an HTTP client is about to send.

    `url` and `headers` hold credentials. `timeout` is how long the client waits for a reply.
    """

    url: str
    path: str
    headers: Mapping[str, str]
    body: bytes
    timeout: float | None = None


class NoAnswer(Exception):
    """An interceptor has let the call's `timeout` pass. The client raises its own error for it."""


class HttpReply(NamedTuple):
    """What an HTTP client got back.

    `body` is no longer compressed. `whole` is False if the program stopped reading it.
    """

    status: int
    headers: Mapping[str, str]
    body: bytes
    whole: bool = True


# Sends the call with this body, and reads the reply to its end.
Send = Callable[[bytes], HttpReply]
SendAsync = Callable[[bytes], Awaitable[HttpReply]]
# Gets the reply, or the client's exception, once.
Observer = Callable[[HttpReply | BaseException], None]


class Interceptor(Protocol):
    """Answers one call. What it raises, the client raises."""

    def answer(self, send: Send) -> HttpReply: ...

    async def answer_async(self, send: SendAsync) -> HttpReply: ...


# Each is asked in the caller's thread and context, and gives None for a call that is not its own.
observers: list[Callable[[HttpCall], Observer | None]] = []
interceptors: list[Callable[[HttpCall], Interceptor | None]] = []

# Each is entered around a POST that really goes out, and is given the client's name.
surroundings: list[Callable[[str, HttpCall], AbstractContextManager[None]]] = []

# Some SDKs put aiohttp or requests under httpx, and one call would then be seen twice.
_handed_on: ContextVar[bool] = ContextVar("harness_lab_call_handed_on", default=False)
# These describe the bytes on the wire, and not a body that was decoded or changed.
_FRAMING = ("content-encoding", "content-length", "transfer-encoding")
LARGEST_REPLY = 32 << 20


def is_wanted(method: object, *, may_be_transport: bool = False) -> bool:
    """Whether anyone may want this call."""
    if not (observers or interceptors) or str(method).upper() != "POST":
        return False
    return not (may_be_transport and _handed_on.get())


def interceptor_of(call: HttpCall) -> Interceptor | None:
    """The first that takes the call."""
    return next(filter(None, (offer(call) for offer in interceptors)), None)


def going_out(client: str, method: object, url: object, body: Callable[[], Any]) -> ExitStack:
    """Enters the `surroundings`. What they raise, the client raises."""
    content = None
    if surroundings and str(method).upper() == "POST":
        with suppress(Exception):
            content = body()
    with ExitStack() as stack:
        if isinstance(content, str | bytes):
            raw = content.encode(errors="replace") if isinstance(content, str) else content
            for surround in surroundings:
                stack.enter_context(surround(client, HttpCall(str(url), "", {}, raw)))
        return stack.pop_all()


def unframed(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that hold for any body."""
    return {name: value for name, value in headers.items() if name.lower() not in _FRAMING}


@contextmanager
def handing_on() -> Iterator[None]:
    """While a client sends a call that has been offered to the listeners."""
    token = _handed_on.set(True)
    try:
        yield
    finally:
        _handed_on.reset(token)


class Tap:
    """Copies a reply as the program reads it. No error of an observer reaches the program."""

    def __init__(self, call: HttpCall) -> None:
        self.observers: list[Observer] = []
        for offer in tuple(observers):
            with suppress(Exception):
                self.observers += filter(None, [offer(call)])
        self._chunks: list[bytes] = []
        self._size = 0
        self._head: tuple[int, Mapping[str, str]] = (0, {})
        self._decode: Callable[[bytes], bytes] = bytes

    @contextmanager
    def sending(self) -> Iterator[None]:
        try:
            with handing_on():
                yield
        except BaseException as error:
            self.fail(error)
            raise

    def begin(
        self, status: int, headers: Mapping[str, str], decode: Callable[[bytes], bytes] = bytes
    ) -> None:
        self._head, self._decode = (status, headers), decode

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.observers and self._size <= LARGEST_REPLY:
            self._chunks.append(chunk)

    def end(self, *, whole: bool) -> None:
        if self.observers:
            body, self._chunks = b"".join(self._chunks), []
            try:
                body = self._decode(body)
            except Exception:
                body, whole = b"", False
            self._tell(HttpReply(*self._head, body, whole and self._size <= LARGEST_REPLY))

    def fail(self, error: BaseException) -> None:
        if isinstance(error, GeneratorExit):
            self.end(whole=False)
        else:
            self._tell(error)

    def copying(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for chunk in chunks:
                self.feed(chunk)
                yield chunk
        except BaseException as error:
            self.fail(error)
            raise
        self.end(whole=True)

    def _tell(self, ending: HttpReply | BaseException) -> None:
        told, self.observers = self.observers, []
        for observer in told:
            with suppress(Exception):
                observer(ending)
