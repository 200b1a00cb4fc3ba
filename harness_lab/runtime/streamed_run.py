"""The run of an entry that is a generator. It goes on for as long as its output is read."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import GeneratorType
from typing import Any

from harness_lab.core.records.finding import Diagnosis
from harness_lab.core.records.run import Run
from harness_lab.recorder.streams import followed
from harness_lab.runtime.recorder import Recorder
from harness_lab.runtime.scope import await_within, call_within

_UNFINISHED = Diagnosis(None, message="cannot judge yet: the output has not been read to its end")


class StreamedRun(Run):
    """Asking for its findings before anyone has read the output reads it, and keeps the items."""

    read_unread: Callable[[], None] | None = None
    finished = True

    def __getattribute__(self, name: str) -> Any:
        if name in ("diagnosis", "findings", "error", "trace") and self.read_unread is not None:
            self.read_unread()
        if name == "diagnosis" and not self.finished:
            return _UNFINISHED
        return super().__getattribute__(name)


class EntryStream:
    """Follows the entry's stream, and has the run diagnosed when it ends."""

    def __init__(
        self,
        started: Run,
        recorder: Recorder,
        diagnose: Callable[[Run, Recorder], object],
        diagnose_async: Callable[[Run, Recorder], Awaitable[object]],
        block_on: Callable[[Any], Any] | None,
    ) -> None:
        self._recorder, self._block_on = recorder, block_on
        self._diagnose, self._diagnose_async = diagnose, diagnose_async
        self._stream = started.output
        self._kept: list[Any] | None = None
        self.run = StreamedRun(started.case, started.mode, started.trace)
        self.run.finished = False
        is_sync = type(self._stream) is GeneratorType
        self.run.output = followed(self._source() if is_sync else self._source_async(), self)
        if is_sync or block_on is not None:
            self.run.read_unread = self._read_all
        if not is_sync and block_on is not None:
            self.run.output = _ReadEitherWay(self.run.output, self._items)

    def _source(self) -> Any:
        if self._kept is None:
            return (yield from self._stream)
        yield from self._items()

    async def _source_async(self) -> Any:
        if self._kept is not None:
            for item in self._items():
                yield item
            return
        try:
            sent = None
            while True:
                sent = yield await self._stream.asend(sent)
        except StopAsyncIteration:
            pass
        except Exception as error:
            self.run.error = error
            raise
        finally:
            await self._stream.aclose()
            self.run.finished = True
            await self._diagnose_async(self.run, self._recorder)

    def _items(self) -> Iterator[Any]:
        if self.run.read_unread is not None:
            self._read_all()
        yield from self._kept or ()
        if self.run.error is not None:
            raise self.run.error

    def _read_all(self) -> None:
        self.run.read_unread = None
        kept = self._kept = []

        async def keep_each() -> None:
            async for item in self._stream:
                kept.append(item)

        try:
            if self._block_on is None or type(self._stream) is GeneratorType:
                call_within(self._recorder, kept.extend, self._stream)
            else:
                call_within(self._recorder, self._block_on, keep_each())
        except Exception as error:
            self.run.error = error
        self.ended()

    def resume(self, advance: Callable[[Any], Any], sent: Any) -> Any:
        self.run.read_unread = None
        return call_within(self._recorder, advance, sent)

    async def resume_async(self, advance: Callable[[Any], Awaitable[Any]], sent: Any) -> Any:
        self.run.read_unread = None
        return await await_within(self._recorder, advance(sent))

    def yielded(self, item: Any) -> None:
        pass

    def ended(self) -> None:
        if not self.run.finished:
            self.run.finished = True
            self._diagnose(self.run, self._recorder)

    closed = ended

    def failed(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self.run.error = error
        self.ended()


class _ReadEitherWay:
    """An async entry's items, for a caller of `hl.run` that may have no event loop."""

    def __init__(self, stream: AsyncIterator[Any], items: Callable[[], Iterator[Any]]) -> None:
        self._stream, self._items = stream, items

    def __iter__(self) -> Iterator[Any]:
        return self._items()

    def __aiter__(self) -> AsyncIterator[Any]:
        return aiter(self._stream)

    def __anext__(self) -> Awaitable[Any]:
        return anext(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
