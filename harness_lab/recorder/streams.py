"""Follows a generator, sync or async, item by item. Nothing is read ahead or held back."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple, Protocol

STREAM_TYPES = frozenset({GeneratorType, AsyncGeneratorType})


class Gathered(NamedTuple):
    """From a step's body: the caller gets `stream`, and the call's output is `gather(items)`."""

    stream: Any
    gather: Callable[[list[Any]], Any]


class Follower(Protocol):
    """Told what a stream does. `resume` runs the stream's code up to its next item."""

    def resume(self, advance: Callable[[Any], Any], sent: Any) -> Any: ...

    async def resume_async(self, advance: Callable[[Any], Awaitable[Any]], sent: Any) -> Any: ...

    def yielded(self, item: Any) -> None: ...

    def ended(self) -> None: ...

    def failed(self, error: BaseException) -> None: ...

    def closed(self) -> None:
        """The reader stopped early, or threw in an exception that the stream let through."""


def followed(stream: Any, follower: Follower) -> Any:
    """A generator of the same kind. `send`, `throw`, `close` and a return value pass through."""
    follow = _follow if type(stream) is GeneratorType else _follow_async
    return follow(stream, follower)


def _follow(stream: Generator[Any, Any, Any], follower: Follower) -> Generator[Any, Any, Any]:
    advance: Callable[[Any], Any] = stream.send
    sent = None
    while True:
        try:
            item = follower.resume(advance, sent)
        except StopIteration as end:
            returned = end.value
            break
        except BaseException as error:
            _note_error(follower, error, sent)
            raise
        follower.yielded(item)
        try:
            advance, sent = stream.send, (yield item)
        except BaseException as thrown:
            advance, sent = stream.throw, thrown
    follower.closed() if isinstance(sent, BaseException) else follower.ended()
    return returned


async def _follow_async(
    stream: AsyncGenerator[Any, Any], follower: Follower
) -> AsyncGenerator[Any, Any]:
    advance: Callable[[Any], Awaitable[Any]] = stream.asend
    sent = None
    while True:
        try:
            item = await follower.resume_async(advance, sent)
        except StopAsyncIteration:
            break
        except BaseException as error:
            _note_error(follower, error, sent)
            raise
        follower.yielded(item)
        try:
            advance, sent = stream.asend, (yield item)
        except BaseException as thrown:
            # A loop that shuts down closes both generators at once.
            if stream.ag_running or stream.ag_frame is None:  # type: ignore[attr-defined]
                follower.closed()
                raise
            advance, sent = stream.athrow, thrown
    follower.closed() if isinstance(sent, BaseException) else follower.ended()


def _note_error(follower: Follower, error: BaseException, sent: Any) -> None:
    if error is sent:
        follower.closed()
    else:
        follower.failed(error)


async def collected(stream: Any) -> list[Any]:
    """All the items of either kind of stream."""
    return list(stream) if type(stream) is GeneratorType else [item async for item in stream]


def stream_of(items: Iterable[Any], kind: type) -> Any:
    """The items as a stream of one of the `STREAM_TYPES`."""

    async def each() -> AsyncGenerator[Any, None]:
        for item in items:
            yield item

    return (item for item in items) if kind is GeneratorType else each()
