"""What the good runs do, across all their cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.analysis.compare.changes import Signature, words_in
from harness_lab.analysis.compare.held import answer_of, input_of
from harness_lab.analysis.compare.history import Oddity, marks_in, replies_of
from harness_lab.chat.history import chat_in
from harness_lab.chat.message import Message
from harness_lab.chat.messages import instructions_in
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.paths import Path
from harness_lab.core.values.plain import text_key

CHECKERS = ("guardrail", "verify")
_FEWEST_INPUTS = 3
_FEWEST_NEW_WORDS = 3
_MOST_CALLS_READ = 2000


class GoodRunStats:
    """Each is worked out when it is first asked for.

    `varying` is filled by whoever compares repeats: the parts that differ by themselves.
    """

    def __init__(self, runs: Sequence[Run], ignored: frozenset[str]) -> None:
        self.runs, self.ignored = runs, ignored
        self.repeated = False
        # Steps that one side could not record.
        self.unrecorded: frozenset[str] = frozenset()
        self.varying: set[tuple[str | None, str, Path]] = set()
        self._outputs: dict[str, set[str]] = {}
        self._templates: dict[str, tuple[frozenset[str], frozenset[str]]] = {}

    @cached_property
    def calls(self) -> dict[str, list[Call]]:
        """By step."""
        calls = defaultdict(list)
        for run in self.runs:
            for call in run.trace:
                calls[call.step].append(call)
        return dict(calls)

    def varies(self, signature: Signature) -> bool:
        """A part that is lost or of another type does not vary just because its value does."""
        _, step, kind, path, manner = signature
        if (step, f"{kind} {manner}", path) in self.varying:
            return True
        is_of_value = manner in ("other", "shorter", "longer", "lower", "higher")
        return is_of_value and (step, kind, path) in self.varying

    def note_varying(self, signature: Signature) -> None:
        """Takes a change between two repeats of a case."""
        _, step, kind, path, manner = signature
        self.varying |= {(step, kind, path), (step, f"{kind} {manner}", path)}

    def has_returned(self, call: Call) -> bool:
        """Whether the step gave this output in any good run."""
        if call.step not in self._outputs:
            self._outputs[call.step] = {text_key(c.output) for c in self.calls.get(call.step, ())}
        return text_key(call.output) in self._outputs[call.step]

    @cached_property
    def ids(self) -> frozenset[str]:
        """Those in the cases, and in what the tools and context steps returned."""
        calls = (c for run in self.runs for c in run.trace if c.layer in ("tool", "context"))
        outputs = [call.output for call in islice(calls, _MOST_CALLS_READ)]
        return facts_in([outputs, [run.case for run in self.runs[:_MOST_CALLS_READ]]]).ids

    def breaks_verdict(self, old: Call, call: Call, trace: Trace) -> bool:
        """Whether a checker always gave its old verdict when its judge said what it says now."""
        if not (said := _inner_replies(call, trace)):
            return False
        verdicts = self._verdicts.get((call.step, text_key(said)), [])
        return len(verdicts) > 1 and set(verdicts) == {text_key(old.output)}

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str], list[str]]:
        verdicts = defaultdict(list)
        for run in self.runs:
            for call in run.trace:
                if call.layer in CHECKERS and (said := _inner_replies(call, run.trace)):
                    verdicts[call.step, text_key(said)].append(text_key(call.output))
        return verdicts

    @cached_property
    def instructions(self) -> set[str]:
        """All that any request began with."""
        values = (
            value
            for run in self.runs
            for call in run.trace
            if call.layer in ("prompt", "context", "model")
            for value in (input_of(call), call.output)
        )
        return {text for value in values if chat_in(value) for text in instructions_in(value)}

    @cached_property
    def marks(self) -> set[tuple[str, str, str, str]]:
        """The step, side, manner and role of each."""
        found = set()
        for run in self.runs:
            steps = {id(call): call.step for call in run.trace}
            for (call, side), marks in marks_in(run.trace).items():
                found |= {(steps[call], side, mark.manner, mark.role) for mark in marks}
        return found

    def has_room_for(self, mark: Oddity) -> bool:
        """Whether a good run sent as much. If none did, a healthy trimmer may have set in."""
        return mark.size <= self._largest_request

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


def _inner_replies(outer: Call, trace: Trace) -> list[Any]:
    inner = (call for call in trace if call.parent is outer and call.layer == "model")
    return [[turn.text for turn in replies_of(call)] or call.output for call in inner]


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
