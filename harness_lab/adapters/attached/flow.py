"""Lets a model's stream through its step as it comes. The step's output is the whole reply."""

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
)
from contextlib import aclosing, closing
from typing import Any

from harness_lab.adapters.attached.ongoing import Ongoing, during
from harness_lab.recorder.streams import Gathered
from harness_lab.runtime.recorder import Violation, output_may_go_ahead


def flowing(items: Iterator[Any]) -> Any:
    """For a step's body to return. Only a fault on that step needs all the items first."""
    return Gathered(each(items), list) if output_may_go_ahead() else list(items)


async def flowing_async(items: AsyncIterator[Any]) -> Any:
    if output_may_go_ahead():
        return Gathered(each_async(items), list)
    return [item async for item in items]


def each(items: Iterable[Any]) -> Iterator[Any]:
    """Any iterable as a generator."""
    yield from items


async def each_async(items: Iterable[Any] | AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
    """The items of a reply, whether it flows or was held."""
    if not isinstance(items, AsyncIterable):
        for item in items:
            yield item
        return
    try:
        async for item in items:
            yield item
    finally:
        if hasattr(items, "aclose"):
            await items.aclose()


def within(run: Ongoing, stream: Any, despite: Callable[[Violation], Any]) -> Any:
    """A step's stream, read in `run`. `despite` raises a failed check again, or tolerates it."""

    def read() -> Iterator[Any]:
        with closing(stream):
            while True:
                try:
                    with during(run):
                        item = next(stream)
                except StopIteration:
                    return
                except Violation as violation:
                    despite(violation)
                    return
                yield item

    async def read_async() -> AsyncIterator[Any]:
        async with aclosing(stream):
            while True:
                try:
                    with during(run):
                        item = await anext(stream)
                except StopAsyncIteration:
                    return
                except Violation as violation:
                    despite(violation)
                    return
                yield item

    return read_async() if isinstance(stream, AsyncIterable) else read()
