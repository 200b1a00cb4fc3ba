"""A step as declared: its body, its layer and its checks."""

import dataclasses
import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Check
from harness_lab.core.records.trace import Call, FailedCheck, Origin, Trace
from harness_lab.core.values.snapshot import Held, Snapshot

Body = Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A function of the harness, with the keywords that `hl.layer` gave it."""

    layer: str
    name: str
    body: Body
    is_async: bool
    checks: tuple[Check, ...] = ()
    reference: Body | None = None
    pure: bool = False
    rejects: Callable[[Any], Any] | None = None
    canaries: tuple[tuple[Any, ...], ...] = ()
    raises: tuple[type[BaseException], ...] = ()
    timeout: float | None = None
    costly: bool = False
    # It holds none of the user's code.
    stand_in: bool = False
    # It stands in after the user's code, and passes its one argument on. A real bug would have
    # damaged that argument too, so its output is recorded as its input.
    passes_on: bool = False
    origin: Origin = "program"
    # False where its answer depends on more than its arguments, so a trial must call it live.
    reusable: bool = True
    # What an adapter sends beside the arguments, such as the model's name. It keys the cache.
    sent_with: Any = None
    # The user's function, where the body is an adapter's way to call it.
    stands_for: Any = None
    # For a step whose body works on what crosses the wire: the form in which its trace holds its
    # output and its arguments. Faults and checks act on the wire's form, and learned rules on this.
    shown_as: Callable[[Any], Any] | None = None
    shown_arguments: tuple[Any, ...] = ()
    # Nothing changes its arguments or its output, then or later, so a trace need not copy them.
    shares_values: bool = False

    def __post_init__(self) -> None:
        if self.reference is not None and _innermost(self.reference) is _innermost(self.body):
            raise UsageError(
                f"step {self.name!r} cannot be its own reference, since it would repeat its own "
                "bugs; give an independent implementation, or use pure=True"
            )
        if self.canaries and self.rejects is None and not self.raises:
            raise UsageError(
                f"step {self.name!r} has canaries but no way to say no; add rejects= or raises="
            )

    def extended(self, settings: Mapping[str, Any]) -> "Step":
        """Adds compiled settings. Checks, canaries and exception types add up; the rest replace."""
        merged = {
            name: getattr(self, name) + value if isinstance(value, tuple) else value
            for name, value in settings.items()
        }
        return dataclasses.replace(self, **merged)

    def says_no(self, output: Any) -> bool | None:
        """None for a step that is no checker, or an output that gives no signal."""
        if self.rejects is None:
            return None
        try:
            return bool(self.rejects(output))
        except Exception:
            return None

    def observing(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[Any], dict[str, Any]]:
        """For the recorder, as a call begins. Gives what judges its output, as JSON data."""
        call = Call(self.layer, self.name, 0, Snapshot((args, kwargs) if self.checks else None), 0)
        began = time.monotonic()

        def judge(output: Any) -> dict[str, Any]:
            is_late = self.timeout is not None and time.monotonic() - began > self.timeout
            call.result = Held(output)
            failed = [check.failure(output, call, Trace([call])) for check in self.checks]
            if is_late:
                failed.append(FailedCheck.of_timeout(self.timeout))
            rows = [each.to_dict() for each in failed if each]
            said = {"failed": rows or None, "rejected": self.says_no(output)}
            return {key: value for key, value in said.items() if value is not None}

        return judge

    @property
    def is_method(self) -> bool:
        return _is_method(self)

    @property
    def code(self) -> CodeType | None:
        """The code of the function behind any decorators."""
        return getattr(_innermost(self.body), "__code__", None)

    @property
    def written_code(self) -> CodeType | None:
        """The code to show for the step: that of the function which it stands for, or its own."""
        function = getattr(self.stands_for, "func", self.stands_for)
        return getattr(_innermost(function), "__code__", None) or self.code

    @property
    def identity(self) -> object:
        """Equal for a step that is declared anew on each run, as a closure is."""
        return self.layer, self.code or type(_innermost(self.body))


@lru_cache(maxsize=16)
def _is_method(step: Step) -> bool:
    try:
        return next(iter(inspect.signature(step.body).parameters), None) in ("self", "cls")
    except (TypeError, ValueError):
        return False


def _innermost(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function))
