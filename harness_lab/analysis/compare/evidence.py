"""All that may explain a difference: what the good runs do, and what the user has declared."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from harness_lab.analysis.compare.alignment import input_key
from harness_lab.analysis.compare.changes import Delta
from harness_lab.analysis.compare.edits import without_drawn
from harness_lab.analysis.compare.held import answer_of, input_of
from harness_lab.analysis.compare.history import marks_in, replies_of
from harness_lab.analysis.compare.variation import Variation
from harness_lab.chat.history import chat_in
from harness_lab.chat.message import Message
from harness_lab.chat.messages import instructions_in
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.plain import text_key
from harness_lab.core.values.words import words_in

_FEWEST_INPUTS = 3
_FEWEST_NEW_WORDS = 3
_MOST_CALLS_READ = 2000


@dataclass(frozen=True)
class Evidence:
    """What one comparison goes by.

    among_good, among_new: what varies between repeats of a case on that side.
    accepted: by its fingerprint, the id of each incident that the user has accepted.
    unrecorded: steps that one side could not record.
    new_steps: those that any new run has.
    is_held: both sides got the same replies. With `is_paced`, in the same order and time too.
    """

    good: "GoodRuns"
    ignored: frozenset[str] = frozenset()
    among_good: Variation = field(default_factory=Variation)
    among_new: Variation = field(default_factory=Variation)
    accepted: Mapping[str, str] = field(default_factory=dict)
    unrecorded: frozenset[str] = frozenset()
    new_steps: frozenset[str] = frozenset()
    is_held: bool = False
    is_paced: bool = False

    def ignores(self, delta: Delta) -> bool:
        """By the name of a field, or of a step, where `*` stands for anything."""
        if not self.ignored:
            return False
        call = delta.old or delta.new
        steps = [] if call is None else [str(delta.step), call.step, call.name.name]
        is_named = any(fnmatchcase(step, name) for step in steps for name in self.ignored)
        return is_named or not self.ignored.isdisjoint(map(str, delta.difference.path))


class GoodRuns:
    """What the good runs do, across all their cases. Each is worked out when it is asked for."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self._outputs: dict[str, dict[str, set[str]]] = {}
        self._templates: dict[str, tuple[frozenset[str], frozenset[str]]] = {}
        self._usual: dict[tuple[str, str | None], frozenset[str] | None] = {}

    @cached_property
    def calls(self) -> dict[str, list[Call]]:
        """By step."""
        calls = defaultdict(list)
        for run in self.runs:
            for call in run.trace:
                calls[call.step].append(call)
        return dict(calls)

    def _outputs_of(self, step: str) -> dict[str, set[str]]:
        """By input, and without ids."""
        if step not in self._outputs:
            outputs = self._outputs[step] = defaultdict(set)
            for call in self.calls.get(step, ())[:_MOST_CALLS_READ]:
                outputs[without_drawn(input_key(call))].add(_outcome_of(call))
        return self._outputs[step]

    def has_returned(self, call: Call, step: str) -> bool:
        """Whether the step gave this output for this input in any good run, ids aside."""
        return _outcome_of(call) in self._outputs_of(step).get(without_drawn(input_key(call)), ())

    def has_a_state(self, step: str) -> bool:
        """Whether it has answered one input in more ways than one."""
        return any(len(outputs) > 1 for outputs in self._outputs_of(step).values())

    @cached_property
    def words(self) -> frozenset[str]:
        """Those in the cases, and in what the steps returned. A fresh id cannot be among them."""
        calls = (call for run in self.runs for call in run.trace if not chat_in(call.output))
        outputs = [
            call.output for call, _ in zip(calls, range(10 * _MOST_CALLS_READ), strict=False)
        ]
        return words_in([outputs, [run.case for run in self.runs[:_MOST_CALLS_READ]]])

    @cached_property
    def instructions(self) -> set[str]:
        """All that any request began with, without ids."""
        values = (
            value
            for run in self.runs
            for call in run.trace
            if call.layer in ("prompt", "context", "model")
            for value in (input_of(call), call.output)
        )
        texts = {"\n".join(instructions_in(value)) for value in values if chat_in(value)}
        return set(map(without_drawn, texts))

    def usual_words(self, call: Call) -> frozenset[str] | None:
        """Those that nearly all of this agent's instructions have. None if too few differ."""
        agent = call.recorded and call.recorded.agent
        if (call.step, agent) not in self._usual:
            own = (c for c in self.calls[call.step] if (c.recorded and c.recorded.agent) == agent)
            texts = {str(each.output) for each in own}
            counts = Counter(word for text in texts for word in words_in(text))
            usual = frozenset(word for word, count in counts.items() if count >= 0.8 * len(texts))
            self._usual[call.step, agent] = usual if len(texts) >= _FEWEST_INPUTS else None
        return self._usual[call.step, agent]

    @cached_property
    def marks(self) -> set[tuple[str, str, str, str]]:
        """The step, side, manner and role of each."""
        found = set()
        for run in self.runs:
            steps = {id(call): call.step for call in run.trace}
            for (call, side), marks in marks_in(run.trace).items():
                found |= {(steps[call], side, mark.manner, mark.role) for mark in marks}
        return found

    def has_room_for(self, size: int) -> bool:
        """Whether a good run sent as much. If none did, a healthy trimmer may have set in."""
        return size <= self._largest_request

    @cached_property
    def _largest_request(self) -> int:
        # Of each step, since a run may end with the short request of a judge.
        last = (c for run in self.runs for c in {call.step: call for call in run.trace}.values())
        chats = (chat_in(_sent_by(call)) or () for call in last)
        return max((sum(len(Message.of(m).text) + 1 for m in chat) for chat in chats), default=0)

    def breaks_template(self, call: Call) -> bool:
        """Whether the step's own words, those that are not in its input, have changed."""
        calls = self._varied_calls(call.step)
        if not calls:
            return False
        if call.step not in self._templates:
            own = [words_in(c.output) - words_in(input_of(c)) for c in calls]
            ever = frozenset().union(*(words_in(c.output) for c in calls))
            self._templates[call.step] = own[0].intersection(*own), ever
        always, ever = self._templates[call.step]
        words = words_in(call.output)
        added = [word for word in words - ever - words_in(input_of(call)) if word.isalpha()]
        return any(map(str.isalpha, always - words)) or len(added) >= _FEWEST_NEW_WORDS

    def breaks_length(self, call: Call) -> bool:
        """Whether a step that always kept every item, or a fixed number, now does not."""
        lengths, own = list(map(_lengths, self._varied_calls(call.step))), _lengths(call)
        if own is None or not lengths or None in lengths:
            return False
        given, kept = zip(*filter(None, lengths), strict=True)
        if given == kept:
            return own[0] != own[1]
        return len(set(kept)) == 1 and own[0] >= kept[0] != own[1]

    def _varied_calls(self, step: str) -> list[Call]:
        """Empty where the step had too few inputs to show a habit."""
        calls = [c for c in self.calls.get(step, ())[:_MOST_CALLS_READ] if c.raised is None]
        inputs: set[str] = set()
        for call in calls:
            inputs.add(text_key(input_of(call)))
            if len(inputs) >= _FEWEST_INPUTS:
                return calls
        return []

    @cached_property
    def answers_with_last_reply(self) -> bool:
        """Whether every good run's answer has all the words of the model's last reply."""
        return all(passes_on_reply(run) for run in self.runs if run.error is None)


def _sent_by(call: Call) -> Any:
    """What a trimmer is given may be more than any request had room for."""
    return input_of(call) if call.layer == "model" else call.output


def _outcome_of(call: Call) -> str:
    return call.raised or without_drawn(text_key(call.output))


def _lengths(call: Call) -> tuple[int, int] | None:
    args, kwargs = call.inputs.restore()
    lists: Iterator[list[Any]] = (v for v in (*args, *kwargs.values()) if isinstance(v, list))
    given = next(lists, None)
    if given is None or not isinstance(call.output, list):
        return None
    return len(given), len(call.output)


def passes_on_reply(run: Run) -> bool:
    """Whether the run ends with a reply of the model, whose words are all in the answer."""
    last = next((call for call in reversed(run.trace) if call.layer == "model"), None)
    if last is None:
        return False
    said = [turn.text for turn in replies_of(last)] or last.output
    return words_in(said) <= words_in(answer_of(run))
