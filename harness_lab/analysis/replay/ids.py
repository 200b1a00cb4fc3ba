"""Finds the ids that a replay has in the place of a recording's."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from harness_lab.adapters.replay.renaming import Renaming
from harness_lab.analysis.compare.changes import Reason
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.edits import Facts, edits_between, may_be_fresh
from harness_lab.analysis.compare.parts import changed_parts
from harness_lab.analysis.compare.run_facts import is_fact_of_the_run
from harness_lab.chat.recording.events import Http, Recording
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.values.words import TOKEN

_CONTENT = ("url", "request", "request_text", "headers", "reply", "args", "result", "text")
_MOST_PARTS = 200
_LONGEST_REPLAY_SECONDS = 86_400


class IdFinder:
    """For `Matcher`. An id that some reply made up, or the recording has too, is not this run's."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        now = RunFacts.since(time.time())
        self._facts: Facts = (
            recording.facts_of(recording.events),
            now._replace(ended=now.ended + _LONGEST_REPLAY_SECONDS),
        )

    @cached_property
    def _known(self) -> frozenset[str]:
        replies = (each.reply_bytes.decode(errors="replace") for each in self._recording.exchanges)
        return frozenset(TOKEN.findall(" ".join(replies)))

    def __call__(self, recorded: Any, sent: Any) -> Iterator[tuple[str, str, bool]]:
        for _, old, new in islice(changed_parts(recorded, sent), _MOST_PARTS):
            for edit in edits_between(old, new, self._facts):
                if is_fact_of_the_run(edit, self._facts):
                    is_a_folder = edit.old.startswith("/")
                    yield edit.old, edit.new, is_a_folder
                elif may_be_fresh(edit) and edit.new not in self._known:
                    yield edit.old, edit.new, True


def with_earlier_ids(replay: Recording, result: Comparison) -> Recording:
    """A replay with the good side's ids, so that only real changes show in git."""
    earlier = {
        edit.new: edit.old
        for run in result.judged
        for change in run.changes
        if change.reason in (Reason.VARIES, Reason.MAY_BE_FRESH)
        for edit in change.edits
        if may_be_fresh(edit) and not edit.new.isdecimal()
    }
    renaming = Renaming()
    for new, old in earlier.items():
        renaming.add(new, old, in_replies=True)

    def renamed(value: Any) -> Any:
        if isinstance(value, str):
            return renaming.as_now(value)
        if isinstance(value, dict):
            return {renamed(key): renamed(part) for key, part in value.items()}
        return list(map(renamed, value)) if isinstance(value, list) else value

    events = []
    for event in replay.events:
        fields = {name: renamed(vars(event)[name]) for name in _CONTENT if name in vars(event)}
        if isinstance(event, Http) and event.reply is None:
            # A stream may cut an id anywhere.
            reply = renaming.reply_of(event)
            if renaming.is_stale(event, reply):
                return replay
            if reply != event.reply_bytes:
                fields |= {"reply_text": reply.decode(), "reply_events": None}
        events.append(event.model_copy(update=fields))
    output = renamed(replay.output)
    effects = {name: renamed(change) for name, change in replay.effects.items()}
    return replace(replay, events=events, output=output, effects=effects, grouping=None)
