"""A process's part in a sweep of its recording. The sweep decides, and this asks and obeys."""

import atexit
import builtins
import json
import os
import socket
import sys
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial, wraps
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from . import calls
from .calls import HttpReply, NoAnswer, Send, SendAsync
from .effects.stack import is_users
from .events import TEST_VARIABLE, Events
from .exchanges import Exchanges
from .forking import can_be_parked, park
from .grafting import grafted
from .imports import when_imported
from .parts import Line
from .plain import to_plain
from .replaying import Replayed
from .steps import Args, Describe, Kwargs, Opener, Steps

# In place of a number of calls: before the process has a thread or a child, or makes any call.
EARLY = -1
# A client that gives up within so many seconds does so at once. With a longer wait, it hangs.
_LONGEST_TIMEOUT = 60


class Trials:
    """`folder` has the sockets, and the plan: where to park, and which function to ask about."""

    def __init__(self, events: Events, exchanges: Exchanges, steps: Steps, folder: str) -> None:
        self._events, self._exchanges, self._folder = events, exchanges, folder
        self._read_plan()
        # How many calls of any kind have begun, and of each function.
        self.begun = 0
        self._counts: Counter[str] = Counter()
        steps.around = self._around
        calls.observers.insert(0, self._before_a_call)
        calls.interceptors.insert(0, partial(_Directed, self._path("replayer"), exchanges))
        when_imported("_pytest.runner", self._follow_tests)
        for sdk in ("openai", "anthropic"):
            when_imported(f"{sdk}._base_client", _retry_at_once)
        if self.plan["park"] == EARLY:
            threading.Thread.start = self._after_parking(threading.Thread.start)  # type: ignore[method-assign]
            when_imported("subprocess", self._park_before_processes)
        self._at_exit: Callable[[], None] = self._name_the_sources
        # What is registered first is called last.
        atexit.register(lambda: self._at_exit())

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _read_plan(self) -> None:
        with open(self._path("plan"), encoding="utf-8") as file:
            self.plan: dict[str, Any] = json.load(file)

    def ask(self, about: str, **facts: Any) -> Any:
        """It waits for ever where the answer is the end of the trial."""
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:
            link.settimeout(None)
            link.connect(self._path("replayer"))
            link.sendall(json.dumps({"about": about, "size": 0, **facts}).encode() + b"\n")
            return json.loads(answers.readline())["answer"]

    def park_if_at(self, *moments: int) -> None:
        if self.plan["park"] not in moments or os.getsid(0) != os.getpid():
            return
        self.plan["park"] = None
        if self._exchanges.open or not can_be_parked():
            self.ask("not_parked")
        self._at_exit = park(self._path("parked"))
        self._read_plan()

    def _before_a_call(self, _call: object = None) -> None:
        if not self._events.is_busy:
            self.park_if_at(self.begun, EARLY)
            self.begun += 1

    def _after_parking(self, start: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(start)
        def parking_first(*args: Any, **kwargs: Any) -> Any:
            self.park_if_at(EARLY)
            return start(*args, **kwargs)

        return parking_first

    def _park_before_processes(self, subprocess: Any) -> None:
        subprocess.Popen.__init__ = self._after_parking(subprocess.Popen.__init__)

    def _follow_tests(self, runner: Any) -> None:
        plain = runner.runtestprotocol

        @wraps(plain)
        def run_test(item: Any, *args: Any, **kwargs: Any) -> Any:
            reports = plain(item, *args, **kwargs)
            self.ask("test", test=item.nodeid, failed=any(each.failed for each in reports))
            return reports

        runner.runtestprotocol = run_test

    def _name_the_sources(self) -> None:
        if self.plan.get("names_sources"):
            modules = list(sys.modules.values())
            files = {getattr(each, "__dict__", {}).get("__file__") for each in modules}
            # By now the script has lost its `__file__`.
            files.add(getattr(sys.modules["__main__"].__loader__, "path", None))
            own = [os.path.abspath(f) for f in files if isinstance(f, str) and is_users(f)]
            self.ask("sources", files=own)

    def _around(self, head: Line, opener: Opener, body: Any, is_async: bool) -> tuple[Opener, Any]:
        if self._events.is_busy:
            return opener, body
        self._before_a_call()
        name = head["name"]
        self._counts[name] += 1
        if head.get("found") and head["layer"] != "tool":
            opener = partial(_with_any_result, opener, head["layer"])
        if name != self.plan.get("function"):
            return opener, body
        broken = _Broken(self, self._events, self._counts[name] - 1, opener, body)
        return opener, broken.call_async if is_async else broken.call


def _retry_at_once(client: Any) -> None:
    """No server needs the rest."""
    client.INITIAL_RETRY_DELAY = client.MAX_RETRY_DELAY = 0.001


def _with_any_result(
    opener: Opener, layer: str, args: Args, kwargs: Kwargs
) -> tuple[Line, Describe]:
    """A recording keeps only such a function's yes or no. A fault needs what else it gives."""
    fields, verdict_of = opener(args, kwargs)

    def describe(output: Any) -> Line:
        verdict = verdict_of(output)
        is_enough = layer != "context" and verdict["result"]["value"] is not None
        return verdict if is_enough else {"result": {"value": to_plain(output)}}

    return fields, describe


def _error_in(order: dict[str, Any]) -> Exception:
    kind = getattr(builtins, order["raises"], None)
    is_known = isinstance(kind, type) and issubclass(kind, Exception)
    return (kind if is_known else type(order["raises"], (Exception,), {}))(order["text"])  # type: ignore[misc, no-any-return]


class _Stalled(Exception):
    """No reply will come, and the client would wait too long for one."""


class _Directed(Replayed):
    """The sweep may have a request fail or stall, or need no record of those to come."""

    def answer(self, send: Send) -> HttpReply | None:
        with suppress(_Stalled):
            return super().answer(send)
        threading.Event().wait()
        return None

    async def answer_async(self, send: SendAsync) -> HttpReply | None:
        with suppress(_Stalled):
            return await super().answer_async(send)
        await sys.modules["asyncio"].Event().wait()
        return None

    def _line(self, link: socket.socket) -> dict[str, Any]:
        line = super()._line(link)
        if "raises" in line:
            raise _error_in(line)
        if "stalls" in line:
            gives_up = self._call.timeout is not None and self._call.timeout <= _LONGEST_TIMEOUT
            raise NoAnswer if gives_up else _Stalled
        if line.get("is_past_the_case") and self._exchanges.observe in calls.observers:
            calls.observers.remove(self._exchanges.observe)
        return line


class _Broken:
    """One call of the function that the trial breaks."""

    def __init__(
        self, trials: Trials, events: Events, number: int, opener: Opener, body: Any
    ) -> None:
        self._trials, self._events, self._number = trials, events, number
        self._opener, self._body = opener, body

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        if (order := self._begin(args, kwargs)) is None:
            return self._body(*args, **kwargs)
        if "hangs" in order:
            threading.Event().wait()
        outputs = [self._body(*args, **kwargs) for _ in range(order["runs"])]
        return self._damaged(outputs[-1]) if outputs else order["value"]

    async def call_async(self, /, *args: Any, **kwargs: Any) -> Any:
        if (order := self._begin(args, kwargs)) is None:
            return await self._body(*args, **kwargs)
        if "hangs" in order:
            await sys.modules["asyncio"].Event().wait()
        outputs = [await self._body(*args, **kwargs) for _ in range(order["runs"])]
        return self._damaged(outputs[-1]) if outputs else order["value"]

    def _begin(self, args: Args, kwargs: Kwargs) -> dict[str, Any] | None:
        """None for a call that is of another conversation."""
        if (opened := self._events.aside(partial(self._opener, args, kwargs))) is None:
            return None
        (fields, self._describe), self._id = opened, self._events.parent.get()
        test = os.environ.get(TEST_VARIABLE, "").rpartition(" ")[0]
        order: dict[str, Any] | None = self._trials.ask(
            "call", id=self._id, number=self._number, args=fields.get("args", {}), test=test
        )
        if order is not None and "raises" in order:
            raise _error_in(order)
        return order

    def _damaged(self, output: Any) -> Any:
        if isinstance(output, GeneratorType):
            return self._stream(output)
        if isinstance(output, AsyncGeneratorType):
            return self._async_stream(output)
        described = self._events.aside(partial(self._describe, output)) or {}
        plain = described.get("result", {}).get("value")
        if (change := self._trials.ask("result", id=self._id, value=plain)) is None:
            return output
        try:
            return grafted(output, *change)
        except Exception:
            self._trials.ask("not_damaged", id=self._id)
            return output

    def _items(self, items: list[Any]) -> list[Any]:
        damaged = self._damaged(items)
        return damaged if isinstance(damaged, list) else [damaged]

    def _stream(self, stream: Iterator[Any]) -> Iterator[Any]:
        yield from self._items(list(stream))

    async def _async_stream(self, stream: AsyncIterator[Any]) -> AsyncIterator[Any]:
        for item in self._items([item async for item in stream]):
            yield item
