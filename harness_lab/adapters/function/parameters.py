"""How a case fits the parameters of a callable. What they leave open is refused, never guessed."""

import inspect
import sys
import typing
from contextlib import suppress
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Any

from harness_lab.adapters.attached.bench import Options
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import brief


class Parameters:
    """`input` is the one that gets the case: the first that `options` does not fill."""

    def __init__(self, function: Any, options: Options) -> None:
        self._signature = _signature_of(function)
        self._options = options
        every = list(self._signature.parameters.values())
        self.names = [p.name for p in every if p.kind is not p.VAR_KEYWORD]
        self.takes_any = len(self.names) < len(every)
        unfilled = (p for p in every if p.name in self.names and p.name not in options)
        self.input = next(unfilled, None)
        self._types = _declared_types(function, self.input.annotation) if self.input else None

    def arguments(self, given: Any, options: Options) -> tuple[tuple[Any, ...], Options]:
        if (first := self.input) is None:
            return (), options
        if first.name == self.names[0] and first.kind < first.KEYWORD_ONLY:
            return (given,), options
        return (), {first.name: given, **options}

    def takes_only_text(self) -> bool | None:
        """None where no annotation says."""
        if self._types is None:
            return None
        return all(issubclass(each, str | None) for each in self._types)

    def as_keywords(self, case: Options) -> tuple[Any, Options]:
        """The input in a dict of keywords, and the others."""
        if not self._binds_as_keywords(case):
            raise UsageError(f"the case {brief(case)} does not fit the keywords {self._signature}")
        if self.input is None:
            return None, case
        others = dict(case)
        return others.pop(self.input.name, self.input.default), others

    def are_keywords(self, case: Options) -> bool:
        """Whether a dict holds keywords, and is not itself the input."""
        fits = self._binds_as_keywords(case)
        if self.input is None:
            return fits
        fits_whole = self._binds(case, {}) and self._admits_a_dict()
        names_others = any(key in self.names and key != self.input.name for key in case)
        if fits and (not fits_whole or (names_others and self.input.name in case)):
            return True
        if fits or self.takes_only_text() or (names_others and self._types is None):
            raise UsageError(
                f"cannot tell how to pass the case {brief(case)} to a function of "
                f'{self._signature}; give hl.attach dicts="keywords" or dicts="whole"'
            )
        return False

    def _admits_a_dict(self) -> bool:
        return self._types is None or any(
            issubclass(each, dict) or issubclass(dict, each) for each in self._types
        )

    def _binds_as_keywords(self, case: Options) -> bool:
        if (first := self.input) is None:
            return self._binds(None, case)
        others = {key: value for key, value in case.items() if key != first.name}
        has_input = first.name in case or first.default is not first.empty
        return has_input and self._binds(None, others)

    def _binds(self, given: Any, others: Options) -> bool:
        args, keywords = self.arguments(given, {**self._options, **others})
        try:
            self._signature.bind(*args, **keywords)
        except TypeError:
            return False
        return True


def _signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:
        return inspect.signature(lambda *case, **options: None)


def _declared_types(function: Any, annotation: Any) -> list[type] | None:
    """The classes that an annotation allows. None if it allows anything, or cannot be read."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, str | typing.ForwardRef):
        text = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        return _declared_types(function, _evaluated(function, text))
    if origin in (typing.Union, UnionType):
        members = [_declared_types(function, part) for part in parts]
        return None if None in members else [each for member in members for each in member or ()]
    if origin is typing.Annotated:
        return _declared_types(function, parts[0])
    if origin is typing.Literal:
        return [type(part) for part in parts]
    # A NewType, and an alias made by `type`.
    for attribute in ("__supertype__", "__value__"):
        if hasattr(annotation, attribute):
            return _declared_types(function, getattr(annotation, attribute))
    kind = origin or annotation
    if not isinstance(kind, type) or kind in (Any, object, inspect.Parameter.empty):
        return None
    # `issubclass` refuses a TypedDict and most protocols.
    if dict in kind.__mro__:
        return [dict]
    return None if typing.Protocol in kind.__bases__ else [kind]


def _evaluated(function: Any, text: str) -> Any:
    """`list[Doc]` is known to be a list even where `Doc` is imported for type checkers only."""
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", vars(module) if module else {})
    for expression in (text, text.partition("[")[0]):
        with suppress(Exception):
            holder = SimpleNamespace(__annotations__={"input": expression})
            return typing.get_type_hints(holder, {**vars(typing), **names})["input"]
    return Any
