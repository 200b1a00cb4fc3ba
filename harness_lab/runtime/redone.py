"""Tells a failure whose work was redone from one whose step merely went on to other work."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Any

from harness_lab.core.values.compare import same
from harness_lab.core.values.plain import to_plain
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.source_lines import definition_of

Leaves = dict[tuple[Any, ...], Any]

# One word more or less is as likely another item: "paper", "paper clips".
_WORDS_OF_A_REPAIR = 2


class Retries:
    """Reads one finished run. `finished` holds its calls in the order they finished."""

    def __init__(self, finished: list[LiveCall]) -> None:
        self._calls = finished
        self._successes: dict[str, list[LiveCall]] = {}
        for call in finished:
            if call.succeeded or call.closed_early:
                self._successes.setdefault(call.step, []).append(call)
        self._failures = {(c.step, id(c.error)): c for c in finished if c.error is not None}
        self._leaves = cache(_input_leaves)
        self._text = cache(_input_text)
        self._words = cache(lambda call: _words_in(self._leaves(call)))

    def successes_after(self, failed: LiveCall) -> list[LiveCall]:
        """The calls of the same step that began once it had failed, and went well."""
        ended = failed.finished or 0
        return [call for call in self._successes.get(failed.step, ()) if call.started > ended]

    def was_redone(self, failed: LiveCall) -> bool:
        """By a retry, a repair, or an input that was made anew."""
        later = self.successes_after(failed)
        if not later or self._was_answered(failed, later[0]):
            return False
        if any(self._stands_in_for(failed, call) for call in later):
            return True
        if self._has_unseen_author(failed) or self._input_was_remade(failed, later[-1]):
            return True
        outer = failed.parent
        return isinstance(outer, LiveCall) and outer.failure is not None and self.was_redone(outer)

    def same_work(self, first: LiveCall, second: LiveCall) -> bool:
        """Whether two calls had one input, apart from the numbers that a retry counts up."""
        if first.inputs.identical_to(second.inputs):
            return True
        if self._extends(first, second) and self._extends(second, first):
            return True
        before, after = self._leaves(first), self._leaves(second)
        changed = [p for p in before if p not in after or not _same_leaf(before[p], after[p])]
        only_numbers = all(type(before[path]) in (int, float) for path in changed)
        return only_numbers and len(changed) < len(before) and self._led_to(first, second)

    def _led_to(self, failed: LiveCall, later: LiveCall) -> bool:
        """Whether only this failure led to the call, perhaps by way of other failed tries."""
        while later.handling is not None and later.handling is not failed.error:
            before = self._failures.get((later.step, id(later.handling)))
            if before is None or before.started >= later.started:
                return False
            later = before
        return later.handling is not None

    def _was_answered(self, failed: LiveCall, next_success: LiveCall) -> bool:
        """A bad request whose reply stands is not put right by the next turn's request."""
        if not failed.stand_in or failed.layer not in ("prompt", "context"):
            return False
        between = (c for c in self._calls if failed.started < c.started < next_success.started)
        reply = next((call for call in between if call.layer == "model"), None)
        return reply is not None and (reply.succeeded or not self.was_redone(reply))

    def _stands_in_for(self, failed: LiveCall, later: LiveCall) -> bool:
        if self._led_to(failed, later) or self._asks_again(failed, later):
            return True
        return self._tells_of(failed, later, besides=failed)

    def _asks_again(self, first: LiveCall, second: LiveCall) -> bool:
        if first.inputs.identical_to(second.inputs) or self._extends(first, second):
            return True
        if first.layer == "tool":
            return False
        before, after = self._words(first), self._words(second)
        trimmed = first.layer == "model" and _grows_into(after, before)
        return trimmed or _grows_into(before, after)

    def _extends(self, first: LiveCall, second: LiveCall) -> bool:
        before, after = self._leaves(first), self._leaves(second)
        if not before:
            return not after
        return all(path in after and _same_leaf(leaf, after[path]) for path, leaf in before.items())

    def _tells_of(self, failed: LiveCall, call: LiveCall, besides: LiveCall | None) -> bool:
        """Whether the call's input quotes the error, more often than that of `besides` did."""
        said = ""
        with suppress(Exception):
            said = str(failed.error or "")

        def quotes(reader: LiveCall | None) -> int:
            return 0 if reader is None else self._text(reader).count(said)

        # A short message, such as a missing key, turns up in other inputs by chance.
        return (" " in said or said.startswith("'")) and quotes(call) > quotes(besides)

    def _has_unseen_author(self, failed: LiveCall) -> bool:
        """In bare traffic, such as a tool server's, whoever corrected the call is out of sight."""
        if definition_of(failed.spec) is not None or failed.layer == "model":
            return False
        return failed.layer != "tool" or all(call.layer != "model" for call in self._calls)

    def _input_was_remade(self, failed: LiveCall, last_success: LiveCall) -> bool:
        """The step that made the input, as a model makes a tool's arguments, had another go."""
        ended = failed.finished or 0
        between = [c for c in self._calls if ended < c.started < last_success.started]
        for step in {call.step for call in between} - {failed.step}:
            again = [call for call in between if call.step == step]
            maker = self._maker_of(failed, step)
            if maker is not None and any(self._asks_again(maker, call) for call in again):
                return True
            asks = again[0].layer in ("model", "prompt", "context")
            if asks and any(self._tells_of(failed, call, besides=maker) for call in again):
                return True
        return False

    def _maker_of(self, failed: LiveCall, step: str) -> LiveCall | None:
        earlier = [c for c in self._calls if c.step == step and c.started < failed.started][::-1]
        if earlier and earlier[0].layer == "model":
            needed = set(self._words(failed))
            gave_it = (c for c in earlier if needed <= set(_words_in(_leaves_of(c.output))))
            return next(gave_it, earlier[0])
        # A step with no input, such as `next_item()`, is not asked the same thing twice.
        given = (*failed.args, *failed.kwargs.values())
        sources = (c for c in earlier[:1] if self._words(c) and len(given) == 1)
        return next((c for c in sources if same(c.output, given[0])), None)


def _input_text(call: LiveCall) -> str:
    args, kwargs = call.inputs.read()
    errors = [str(each) for each in (*args, *kwargs.values()) if isinstance(each, Exception)]
    return " ".join([*errors, *map(str, _leaves_of([args, kwargs]).values())])


def _input_leaves(call: LiveCall) -> Leaves:
    args, kwargs = call.inputs.read()
    names: list[str] = []
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(call.spec.body).parameters.values()
        names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
    given = {names[at] if at < len(names) else str(at): value for at, value in enumerate(args)}
    originals = dict(zip(given, call.given, strict=False))
    leaves: Leaves = {}
    receiver = next(iter(given)) if args and _is_method_of(args[0], call.spec.body) else None
    for name, value in {**given, **kwargs}.items():
        if value is None or (name != receiver and _is_data(value)):
            leaves.update(_walk(to_plain(value), (name,)))
        else:
            leaves[name,] = _Object(originals.get(name, value), value)
    return leaves


def _is_method_of(value: Any, body: Any) -> bool:
    method: Any = inspect.getattr_static(type(value), getattr(body, "__name__", ""), None)
    return inspect.isfunction(method) and inspect.unwrap(method) is inspect.unwrap(body)


def _is_data(value: Any) -> bool:
    is_record = is_dataclass(value) or hasattr(type(value), "model_fields")
    return is_record or isinstance(value, str | int | float | dict | list | tuple)


@dataclass(frozen=True, slots=True, eq=False)
class _Object:
    """Such as a client, which counts its calls and is the same client all the same."""

    itself: object
    state: object


def _same_leaf(first: Any, second: Any) -> bool:
    if isinstance(first, _Object) and isinstance(second, _Object):
        return first.itself is second.itself or same(first.state, second.state)
    return same(first, second)


def _leaves_of(value: Any) -> Leaves:
    return dict(_walk(to_plain(value), ()))


def _walk(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict | list) and (value or len(path) > 1):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(part, (*path, key))
    else:
        yield path, value


def _words_in(leaves: Leaves) -> list[str]:
    texts = (str(leaf) for leaf in leaves.values() if isinstance(leaf, str | int | float))
    return re.findall(r"\w+", " ".join(texts))


def _grows_into(shorter: list[str], longer: list[str]) -> bool:
    rest = iter(longer)
    enough = shorter and len(longer) - len(shorter) >= _WORDS_OF_A_REPAIR
    return bool(enough) and all(word in rest for word in shorter)
