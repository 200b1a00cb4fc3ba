"""The state machine."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.writing import FilePath
from harness_lab.core.values.compare import first_difference
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.runtime.layer import layer
from harness_lab.workflow.conditions import Context, filled_in, holds
from harness_lab.workflow.parts import Tool, Transition
from harness_lab.workflow.state import Handler, State
from harness_lab.workflow.store import DECISION, Checkpoint, Job, Store
from harness_lab.workflow.table import Table, read_table
from harness_lab.workflow.tools import GuardedTools, Toolbox
from harness_lab.workflow.validation import located, validate


class Workflow:
    """States, the transitions between them, and the tools that they may call.

    start: the first state. Default: the first one listed.
    max_steps: how many states a job may pass without a person, which ends an endless cycle.
    """

    def __init__(
        self,
        states: Iterable[State],
        transitions: Iterable[Transition],
        *,
        tools: Iterable[Tool] = (),
        start: str | None = None,
        max_steps: int = 100,
    ) -> None:
        states, transitions, tools = list(states), list(transitions), list(tools)
        if not states:
            raise UsageError("a workflow needs at least one state")
        self._start = states[0].name if start is None else start
        validate(states, transitions, tools, self._start)
        self._states = {state.name: state for state in states}
        self._leaving = {s.name: [t for t in transitions if t.state == s.name] for s in states}
        self._max_steps = max_steps
        self._guarded_tools = GuardedTools(tools, {state.name: state.tools for state in states})
        self._choose = layer("workflow", step="choose_transition", relation=self._is_declared)(
            self._first_that_holds
        )

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        handlers: Mapping[str, Handler] | None = None,
        tools: Iterable[Tool] = (),
        max_steps: int = 100,
    ) -> "Workflow":
        """From a transition table, whose states name their handlers."""
        return from_table(read_table(path), handlers or {}, tools, max_steps)

    def start(self, store: Store, job_id: str, context: Mapping[str, Any] | None = None) -> Job:
        """Runs a job until it ends or needs a person. A job that exists already is resumed."""
        job = Job(job_id, [self._checkpoint(self._start, _as_stored(context or {}))])
        return self._advance(store, job) if store.add(job) else self.resume(store, job_id)

    def resume(self, store: Store, job_id: str) -> Job:
        """Goes on after a decision or a crash. Any other job is returned as it is."""
        job = store.job(job_id)
        if job.status != "running":
            return job
        if job.state not in self._states:
            raise UsageError(f"job {job_id!r}: {unknown_name('state', job.state, self._states)}")
        store.save(job, "resumed")
        Toolbox(self._guarded_tools, store, job).undo()
        return self._advance(store, job)

    def rollback(self, store: Store, job_id: str) -> Job:
        """Takes a job back to the last stable state before its present one, for a person."""
        job = store.job(job_id)
        self._unwind(store, job, "rolled back by request", leave_present=True)
        if job.state in self._states and self._states[job.state].kind == "review":
            job.context.pop(DECISION, None)
            job.status = "waiting"
            store.save(job, "waiting")
        return job

    def _advance(self, store: Store, job: Job) -> Job:
        @layer("context", relation=_kept_whole)
        def save_checkpoint(state: str, context: Context) -> Context:
            job.checkpoints.append(self._checkpoint(state, context))
            store.save(job, "entered")
            return store.job(job.id).context

        steps = 0
        while job.status == "running":
            state = self._states[job.state]
            if state.kind == "final" or (state.kind == "review" and DECISION not in job.context):
                job.status = "done" if state.kind == "final" else "waiting"
                store.save(job, job.status)
            elif (steps := steps + 1) > self._max_steps:
                self._unwind(store, job, f"no end after {self._max_steps} states")
            elif move := self._work(store, job, state):
                saved = save_checkpoint(*move)
                job.checkpoints[-1].context = saved
        return job

    def _work(self, store: Store, job: Job, state: State) -> tuple[str, Context] | None:
        """The next state and its context, or None once the retries are spent."""
        tools = Toolbox(self._guarded_tools, store, job)
        for attempt in range(1, state.retries + 2):
            try:
                return self._attempt(state, _as_stored(job.context), tools)
            except UsageError:
                # The setup is wrong, not this job, so it stays as it is for a later resume.
                raise
            except Exception as error:
                problem = describe_error(error)
                store.save(job, "failed", f"attempt {attempt}: {problem}")
                if attempt <= state.retries:
                    tools.undo()
        self._unwind(store, job, f"{state.name} failed: {problem}")
        return None

    def _attempt(self, state: State, context: Context, tools: Toolbox) -> tuple[str, Context]:
        if state.handler is not None:
            context.update(state.handler(context, tools) or {})
        chosen = self._choose(state.name, context)
        action = chosen["action"] or {}
        context.update(filled_in(action.get("set", {}), context))
        if "tool" in action:
            result = tools.call(action["tool"], **filled_in(action["arguments"], context))
            if "into" in action:
                context[action["into"]] = result
        if self._states[chosen["next"]].kind == "review":
            # An earlier approval must not wave the job through a second review.
            context.pop(DECISION, None)
        return chosen["next"], _as_stored(context)

    def _first_that_holds(self, state: str, context: Context) -> dict[str, Any]:
        for transition in self._leaving[state]:
            rule = transition.condition
            if rule is None or (rule(context) if callable(rule) else holds(rule, context)):
                return {"next": transition.next, "action": transition.action}
        raise LookupError(f"no transition from {state!r} has a condition that holds")

    def _is_declared(self, chosen: Any, state: str, _context: Context) -> bool | str:
        declared = [{"next": t.next, "action": t.action} for t in self._leaving[state]]
        return chosen in declared or f"not a transition from {state!r}: {brief(chosen)}"

    def _checkpoint(self, name: str, context: Context) -> Checkpoint:
        state = self._states[name]
        return Checkpoint(name, context, state.stable or state.kind == "review")

    def _unwind(self, store: Store, job: Job, reason: str, *, leave_present: bool = False) -> None:
        tools = Toolbox(self._guarded_tools, store, job)
        given_up = json.dumps(job.context, ensure_ascii=False)
        # Held from the first write on: a crash in here must not leave the job free to run on.
        job.status, job.reason = "held", reason
        store.save(job, "rolling back", f"{reason}; the context was {given_up}")
        lasting = tools.undo()
        while len(job.checkpoints) > 1 and (leave_present or not job.checkpoints[-1].stable):
            job.checkpoints.pop()
            lasting += tools.undo()
            leave_present = False
        if lasting:
            job.reason += f" (not undone: {', '.join(dict.fromkeys(lasting))})"
        store.save(job, "held", job.reason)


def from_table(
    table: Table, handlers: Mapping[str, Handler], tools: Iterable[Tool], max_steps: int = 100
) -> Workflow:
    with located(table.path):
        states = table.states_with(handlers)
        return Workflow(
            states, table.transitions, tools=tools, start=table.start, max_steps=max_steps
        )


def _as_stored(context: Mapping[str, Any]) -> Context:
    """A copy as the store would give it back, so that a resumed job sees what a live one does."""
    copy: Context = json.loads(json.dumps({**context}))
    return copy


def _kept_whole(saved: Any, _state: str, context: Context) -> bool | str:
    difference = first_difference(saved, context)
    return difference is None or f"the context changed {difference.describe('saved', 'given')}"
