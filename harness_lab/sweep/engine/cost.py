"""Calls of models and costly steps: counts them, caps them, and answers with known replies."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from harness_lab.core.errors import UsageError
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.compare import same
from harness_lab.core.values.replies import Asked, Occurrences, OnMiss, ReplyStore
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.recorder.effects.watching import asking_a_model
from harness_lab.recorder.streams import STREAM_TYPES, Gathered
from harness_lab.runtime.recorder import LiveCall, OutOfSteps, recorder_of
from harness_lab.runtime.scope import BodyHook, current_scope
from harness_lab.sweep.faults.plausible import is_recorded

if TYPE_CHECKING:
    from harness_lab.sweep.engine.reply_cache import ReplyCache

# The channel of a trial that is `hung` by its cap on live calls.
CAPPED = "cap"
TIMES_CLEAN = 4
# An unmarked model may be a script, so a framework's own limit on turns gets to act first.
_SPARE_UNMARKED = 60


class CapReached(BaseException):
    """A live call was refused. Not an `Exception`, so that the harness does not retry it."""


@dataclass(slots=True)
class Allowance:
    """The live calls of one sweep, over all its workers."""

    limit: int | None = None
    spent: int = 0

    @property
    def left(self) -> int | None:
        return None if self.limit is None else self.limit - self.spent

    def permit(self) -> bool:
        if self.left == 0:
            return False
        self.spent += 1
        return True


class Meter:
    """Counts the live calls in this process. `permit` is asked before each.

    A model step that is not costly and sends no request may be a script. It counts under a cap.
    """

    def __init__(
        self,
        permit: Callable[[], bool] | None = None,
        max_trial_calls: int | None = None,
        cache: str | None = None,
        *,
        is_capped: bool = False,
    ) -> None:
        self.is_capped = is_capped
        self.runs_of_case = 0
        self.saw_model = False
        # The scope of each model step, and whether its count still covers a call that it makes.
        self._paid: dict[object, bool] = {}
        self.max_trial_calls = max_trial_calls
        self.cache_folder = cache
        self.cache: ReplyCache | None = None
        if cache is not None:
            from harness_lab.sweep.engine import reply_cache

            self.cache = reply_cache.ReplyCache(cache)
        # Costly steps that were seen to call other steps or change their arguments.
        self.with_effects: set[str] = set()
        self.made = 0
        self.saved = 0
        self.refused = False
        self._permit = permit
        self._lock = threading.Lock()

    @property
    def in_model_step(self) -> bool:
        return current_scope.get() in self._paid

    def note_request(self) -> None:
        """A step and its first request, or the step that it calls, are one call."""
        self.saw_model, scope = True, current_scope.get()
        while scope is not None and not self._paid.get(scope):
            scope = getattr(scope, "parent", None)
        if scope is None:
            self._note_live_call()
        else:
            self._paid[scope] = False

    @contextmanager
    def asking(self, *, counts: bool) -> Iterator[None]:
        """Around the live body of a model step or a costly one."""
        if counts:
            self.note_request()
        self._paid[scope := current_scope.get()] = counts
        try:
            with asking_a_model():
                yield
        finally:
            # A call's own scope lasts while its stream is read. Others are shared.
            if not isinstance(scope, LiveCall):
                self._paid.pop(scope, None)

    def _note_live_call(self) -> None:
        with self._lock:
            if self.refused or not (self._permit is None or self._permit()):
                self.refused = True
                raise CapReached
            self.made += 1

    def note_saved_call(self) -> None:
        with self._lock:
            self.saved += 1

    def start_case(self, seed: int, case: Any) -> None:
        self.runs_of_case = 0
        if self.cache is not None:
            self.cache.start_case(seed, case)

    def start_run(self) -> None:
        self.runs_of_case += 1
        self._paid.clear()

    def keep(self, cached: Asked, step: str, reply: Any) -> None:
        """A cache that cannot be written must not look like a failure of the step."""
        try:
            if self.cache is not None:
                self.cache.keep(cached, step, reply)
        except UsageError:
            self.note_not_kept(step, "the folder cannot be written")

    def note_not_kept(self, step: str, reason: str) -> None:
        if self.cache is not None:
            self.cache.not_kept[step] = reason

    def take_counts(self) -> tuple[int, int]:
        """The calls made and saved since it was last asked."""
        counts = self.made, self.saved
        self.made = self.saved = 0
        return counts


class RunReplies:
    """What the costly steps of a run answered. Inputs are one request if they are the same."""

    def __init__(self, varying_steps: Collection[str] | None = None) -> None:
        """With `varying_steps`, any other step gives its one reply to a retry as well."""
        self._varying_steps = varying_steps
        self._inputs: dict[str, list[Any]] = defaultdict(list)
        self._stores: dict[str, ReplyStore[Snapshot]] = {}

    @classmethod
    def of(cls, trace: Trace, varying_steps: Collection[str]) -> "RunReplies":
        replies, occurrences = cls(varying_steps), Occurrences()
        callers = {call.parent for call in trace}
        for call in trace:
            if isinstance(call, LiveCall) and call.spec.costly and call.inputs.faithful:
                request = replies.request_of(call.step, call.as_sent.inputs.restore(), add=True)
                # Calling other steps and changing an argument are effects, whatever was declared.
                has_effects, result = call in callers or call.changed_inputs, call.as_sent.result
                returned = call.finished is not None and call.raised is None and not call.timed_out
                usable = returned and result.faithful and not (has_effects or call.stream)
                replies.of_step(call.step).add(
                    occurrences.take(request), result if usable else None
                )
        return replies

    def request_of(self, step: str, inputs: Any, *, add: bool = False) -> Hashable | None:
        known = self._inputs[step]
        number = next((at for at, each in enumerate(known) if same(each, inputs)), None)
        if number is None and add:
            number = len(known)
            known.append(inputs)
        return None if number is None else (step, number)

    def of_step(self, step: str) -> ReplyStore[Snapshot]:
        if step not in self._stores:
            # A retry of a step that varies deserves a new sample.
            is_steady = self._varying_steps is not None and step not in self._varying_steps
            self._stores[step] = ReplyStore(OnMiss.REPEAT if is_steady else OnMiss.GO_LIVE)
        return self._stores[step]


class CallCap(NamedTuple):
    """How often a trial may call costly steps, and model steps that are not marked so."""

    costly: int
    unmarked: int

    @classmethod
    def after(cls, clean: Iterable[Trace], chosen: int | None, has_max_steps: bool) -> "CallCap":
        """The user's `chosen` cap, or a few times what the longest clean run took."""
        if chosen is not None:
            return cls(chosen, chosen)
        runs = [[c.spec for c in trace if isinstance(c, LiveCall)] for trace in clean]
        costly = max(sum(step.costly for step in run) for run in runs)
        models = max(sum(step.layer == "model" for step in run) for run in runs)
        unmarked = sys.maxsize if has_max_steps else TIMES_CLEAN * models + _SPARE_UNMARKED
        return cls(TIMES_CLEAN * (costly + 1), unmarked)


class Terms(NamedTuple):
    """How one run gets the replies of costly steps. The default is that of a clean run.

    `recording` has the clean run's, and `replies` those that other runs of this fault got live.
    `trial` tells its cached replies from those of other trials. `always_live` says whether the
    step with a given name must really run.
    """

    recording: RunReplies | None = None
    cap: CallCap | None = None
    trial: str | None = None
    replies: RunReplies | None = None
    always_live: Callable[[str], bool] = lambda _: False


class OutOfCalls(OutOfSteps):
    """A trial has reached its cap on live calls."""


# While a costly step runs live: the steps that it calls.
_inner_steps: ContextVar[list[str] | None] = ContextVar("harness_lab_inner_steps", default=None)


class Metering:
    """Counts the live calls of one run, and spares those whose reply is known.

    `body_of` is the hook of one run. A fault damages a reused output as it would a live one.
    """

    __slots__ = ("_counts", "_inner", "_meter", "_occurrences", "_terms", "capped")

    def __init__(
        self, meter: Meter, inner: BodyHook | None = None, terms: Terms | None = None
    ) -> None:
        self._meter = meter
        self._inner = inner
        self._terms = terms or _CLEAN
        self._occurrences: Occurrences | None = None
        # The calls under the cap: of unmarked model steps, and of costly ones.
        self._counts = [0, 0]
        self.capped = False

    def _unmarked(self, step: Step) -> Body:
        def body(*args: Any, **kwargs: Any) -> Any:
            with self._meter.asking(counts=self._meter.is_capped):
                return step.body(*args, **kwargs)

        async def async_body(*args: Any, **kwargs: Any) -> Any:
            with self._meter.asking(counts=self._meter.is_capped):
                return await step.body(*args, **kwargs)

        return wraps(step.body)(async_body if step.is_async else body)

    def body_of(self, step: Step, index: int | None) -> Body:
        if (called := _inner_steps.get()) is not None:
            called.append(step.name)
        if step.costly:
            step = replace(step, body=self._metered(step, index))
        elif step.layer == "model" and index is not None and self._is_past_cap(costly=False):
            return self._end_trial
        elif step.layer == "model" and not is_recorded(step):
            step = replace(step, body=self._unmarked(step))
        return step.body if self._inner is None else self._inner(step, index)

    def _is_past_cap(self, *, costly: bool) -> bool:
        self._counts[costly] += 1
        cap = self._terms.cap
        return cap is not None and self._counts[costly] > (cap.costly if costly else cap.unmarked)

    def _end_trial(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        self.capped = True
        if (recorder := recorder_of(current_scope.get())) is not None:
            recorder.budget, recorder.overran = 0, True
        raise OutOfCalls

    def _metered(self, step: Step, index: int | None) -> Body:
        def body(*args: Any, **kwargs: Any) -> Any:
            output, cached = self._known(step, index, (args, kwargs))
            if output is not None:
                return output.restore()
            with self._live(step, index, (args, kwargs), cached) as keep:
                return keep(step.body(*args, **kwargs))

        async def async_body(*args: Any, **kwargs: Any) -> Any:
            output, cached = self._known(step, index, (args, kwargs))
            if output is not None:
                return output.restore()
            with self._live(step, index, (args, kwargs), cached) as keep:
                return keep(await step.body(*args, **kwargs))

        return wraps(step.body)(async_body if step.is_async else body)

    def _known(
        self, step: Step, index: int | None, inputs: Any
    ) -> tuple[Snapshot | None, Asked | None]:
        """The output that spares a live call, if any, and the call's place in the cache."""
        terms, cache, output, cached = self._terms, self._meter.cache, None, None
        may_spare = not terms.always_live(step.name)
        # Replay and canaries never get the clean run's output: it is the bench's knowledge.
        if index is not None:
            output = (
                self._from_clean_run(step.name, inputs) if may_spare and step.reusable else None
            )
            # What is spared in other ways counts too, so that no outcome depends on it.
            if output is None and self._is_past_cap(costly=True):
                self._end_trial()
        if output is None and may_spare:
            if cache is not None and step.name not in self._meter.with_effects:
                cached = cache.asked(step, [index is None, inputs], terms.trial, self._numbering)
            if terms.replies and index is not None:
                request = terms.replies.request_of(step.name, inputs)
                output = terms.replies.of_step(step.name).reply_to(Asked(request, index))
            if output is None and cache is not None and cached is not None:
                output = cache.reply_to(cached)
        if output is not None:
            self._meter.note_saved_call()
        return output, cached

    @contextmanager
    def _live(
        self, step: Step, index: int | None, inputs: Any, cached: Asked | None
    ) -> Iterator[Callable[[Any], Any]]:
        """Counts a live call, and gives the function that keeps its output and hands it on."""
        meter, replies = self._meter, self._terms.replies
        if replies is None and cached is None:
            with meter.asking(counts=True):
                yield lambda output: output
            return
        before, called = Snapshot(inputs), list[str]()

        def keep(output: Any) -> Any:
            is_whole = type(output) not in (*STREAM_TYPES, Gathered, CoroutineType)
            # The proxy asks for its own step's body from inside it.
            if set(called) - {step.name} or not (
                before.faithful and same(before.restore(), inputs)
            ):
                meter.with_effects.add(step.name)
                meter.note_not_kept(step.name, "the step calls others or changes its arguments")
            elif not (is_whole and (kept := Snapshot(output)).faithful):
                meter.note_not_kept(step.name, "it is a stream")
            else:
                if replies is not None and index is not None:
                    request = replies.request_of(step.name, before.restore(), add=True)
                    replies.of_step(step.name).add(Asked(request, index), kept)
                if meter.cache is not None and cached is not None:
                    meter.keep(cached, step.name, output)
            return output

        token = _inner_steps.set(called)
        try:
            with meter.asking(counts=True):
                yield keep
        finally:
            _inner_steps.reset(token)

    def _from_clean_run(self, step: str, inputs: Any) -> Snapshot | None:
        recording = self._terms.recording
        if recording is None or (request := recording.request_of(step, inputs)) is None:
            return None
        return recording.of_step(step).reply_to(self._numbering.take(request))

    @property
    def _numbering(self) -> Occurrences:
        self._occurrences = self._occurrences or Occurrences()
        return self._occurrences


_CLEAN = Terms()
