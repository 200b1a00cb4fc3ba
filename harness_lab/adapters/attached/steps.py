"""The steps found in one agent, and what could not be made a step."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from types import CellType, FunctionType
from typing import Any, NamedTuple

from harness_lab.adapters.attached.contracts import Uncheckable, return_type_check
from harness_lab.adapters.attached.site import Refusal, Site
from harness_lab.adapters.request_steps import cross_here, cross_parts
from harness_lab.chat.request import Parts
from harness_lab.chat.wire.model_request import HeldCalls
from harness_lab.checks.settings import compile_settings
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.check import Check
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.trace import Origin
from harness_lab.core.values.describe import brief
from harness_lab.runtime.layer import declared_layers, step_behind


def enclosed(function: Any) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}


def values_named_by(function: Any) -> list[Any]:
    """The globals and enclosed values that a function's code mentions."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(function, FunctionType):
        return []
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    return [*named, *enclosed(function).values()]


def enclosing(function: Any, **values: Any) -> Any:
    """A copy of `function` that sees other values under these names."""
    cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
    closure = tuple(CellType(values[name]) if name in values else cell for name, cell in cells)
    duplicate = FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, closure
    )
    duplicate.__kwdefaults__ = function.__kwdefaults__
    duplicate.__annotations__ = function.__annotations__
    vars(duplicate).update(vars(function))
    return duplicate


GAPS_HEADING = "Not instrumented:"


class Uninstrumented(NamedTuple):
    """A part of the agent in which no fault is injected, or on which no check is made."""

    name: str
    reason: str


class Steps:
    """The steps found in one attached agent, and what could not be made a step."""

    def __init__(
        self,
        layers: Mapping[str, str] | None,
        without: Iterable[str],
        costly: bool,
        is_agent: Callable[[Any], bool],
    ) -> None:
        layers = {} if layers is None else layers
        if not isinstance(layers, Mapping) or not all(
            isinstance(layer, str) and layer for layer in layers.values()
        ):
            raise UsageError(
                f"layers maps a step to its layer, as in {{'trim': 'context'}}, not {brief(layers)}"
            )
        self.found: dict[str, Step] = {}
        self.gaps: dict[Uninstrumented, None] = {}
        self.notes: dict[str, None] = {}
        # Each function that `layers` names, and what its calls go through in this bench's runs.
        self.named: dict[Any, Body] = {}
        # None unless model calls are taken from HTTP.
        self.held_calls: HeldCalls | None = None
        self._layers = layers
        self._without = {without} if isinstance(without, str) else set(without)
        self.costly = costly
        self._is_agent = is_agent
        self._kinds: dict[str, str] = {}
        self._known_names: set[str] = set()
        self._lock = threading.Lock()

    def layer_of(self, *names: str, default: str) -> str:
        """`names` are those by which `layers` may mean the step, the most exact first."""
        self.know(*names)
        return next((self._layers[name] for name in names if name in self._layers), default)

    def know(self, *names: str) -> None:
        """`layers` may have these names."""
        self._known_names.update(names)

    def unknown_layer_keys(self) -> dict[str, str]:
        return {str(k): layer for k, layer in self._layers.items() if k not in self._known_names}

    def add_named(self, function: Any, boundary: Body) -> None:
        if (step := step_behind(boundary)) is not None:
            self.know(step.name)
            self.found[step.name], self.named[function] = step, boundary

    def refuse_unknown_layer_keys(self, runs: Iterator[Any]) -> None:
        """Some steps are found only when a run calls them, so look there before giving up."""
        for name in self._layers:
            is_typo = ":" not in str(name) and get_close_matches(
                str(name), self._known_names, 1, 0.8
            )
            while name not in self._known_names:
                if is_typo or next(runs, None) is None:
                    raise unknown_name("step", str(name), sorted(self._known_names))

    def declare(
        self,
        kind: str,
        name: str,
        layer: str | None = None,
        function: Any = None,
        *,
        contract: Any = None,
        raises: Any = None,
        rejects: Any = None,
        stand_in: bool = False,
        origin: Origin = "program",
        **of_site: Any,
    ) -> Site:
        """`kind` tells apart what shares a name, and is the layer unless one is given."""
        if (own := step_behind(function)) is not None:
            self.found[own.name] = own
            return Site(None)
        with self._lock:
            if self._kinds.setdefault(name, kind) != kind:
                name = f"{kind}:{name}"
        if name not in self.found and any(map(self._is_agent, values_named_by(function))):
            self.skip_inner_agent(name)
        if of_site.get("refuses"):
            rejects = _is_refused
        settings = compile_settings({"contract": contract, "raises": raises, "rejects": rejects})
        checks = self._wanted(name, settings.pop("checks", ()))
        if of_site.get("refuses"):
            checks = tuple(map(_unless_refused, checks))
        tolerated = self._wanted(name, of_site.pop("tolerated", ()))
        # A tool that is reached from two places stays in the layer where it was first found.
        default = self.found[name].layer if name in self.found else layer or kind
        layer = self.layer_of(name, default=default)
        costly = self.costly and kind == "model"
        # Each call brings its own body.
        step = Step(
            layer,
            name,
            Site.call,
            False,
            checks,
            costly=costly,
            stand_in=stand_in,
            passes_on=stand_in,
            origin=origin,
            stands_for=function,
            **settings,
        )
        self.found[name] = replace(step, checks=checks + tolerated)
        declared_layers[name] = layer
        return Site(step, tolerated=tolerated, **of_site)

    def cross_request(self, parts: Parts, prefix: str = "") -> Parts:
        """Calls a step for each part of a request, and gives the parts that a fault changed."""
        return cross_parts(
            parts, lambda step: cross_here(self.as_asked(step)), prefix.removesuffix(":")
        )

    def as_asked(self, step: Step) -> Step:
        """A step that is made elsewhere, after `layers` and `without`."""
        layer = declared_layers[step.name] = self.layer_of(step.name, default=step.layer)
        return replace(step, layer=layer, checks=self._wanted(step.name, step.checks))

    def _wanted(self, step: str, checks: Iterable[Check]) -> tuple[Check, ...]:
        return tuple(check for check in checks if self._without.isdisjoint((step, check.rule)))

    def return_type(self, name: str, function: Any) -> Check | None:
        try:
            return return_type_check(function)
        except Uncheckable as error:
            self.skip(f"the return type of {name}", str(error))
            return None

    def skip(self, name: str, reason: str) -> None:
        self.gaps[Uninstrumented(name, reason)] = None

    def skip_inner_agent(self, step: str) -> None:
        self.skip(f"the agent that {step} calls", "the step's own code runs it; attach it as well")

    @property
    def gaps_note(self) -> str:
        return f"{GAPS_HEADING} {'; '.join(gap.name for gap in self.gaps)}."

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def note_stand_in(self) -> None:
        self.note(
            "Steps named history stand where a trimmer would: they pass on what the model is about "
            "to be sent, and hold none of the agent's code."
        )


def _is_refused(output: Any) -> bool:
    return isinstance(output, Refusal) and bool(output.refused)


def _unless_refused(check: Check) -> Check:
    def objection(output: Any, *call_and_trace: Any) -> str | None:
        return None if isinstance(output, Refusal) else check.objection(output, *call_and_trace)

    return Check(check.channel, check.rule, objection)
