"""The summary of a replay for a pull request, in Markdown."""

import json
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from harness_lab.analysis.compare.changes import Change
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.compare.harmless import fingerprints_of
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.wording import field_of
from harness_lab.analysis.replay.gate import Gate
from harness_lab.cli.report.culprit_text import culprits_of
from harness_lab.cli.report.incident_text import (
    details,
    explained_line,
    headline,
    notes_of,
    part_title,
    set_aside_line,
    verdict_of,
)
from harness_lab.cli.report.markdown import render_markdown
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.word_diff import Piece, spelled_out, word_diffs
from harness_lab.core.files.writing import FilePath, write_text
from harness_lab.core.values.compare import ABSENT
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.plain import to_plain

_MOST_INCIDENTS = 20
_MOST_DIFFS = 12
_MOST_OPEN = 20
_LONGEST_QUESTION = 200
_LONGEST_PIECE = 900
# GitHub drops a step's summary of more than 1 MiB.
_MOST_BYTES = 1_000_000
# The summary has these in a fuller form.
_SHOWN_OTHERWISE = ("example", "before", "after", "caveat", "id")


class Diff(NamedTuple):
    place: str
    pieces: tuple[Piece, ...]
    is_sent: bool


class Section(NamedTuple):
    """An incident. `more` says that it has other diffs than these."""

    incident: Incident
    questions: list[str]
    facts: list[tuple[str, str]]
    diffs: list[Diff]
    more: bool
    accepting: list[str]


def write_replay_summary(path: FilePath, gate: Gate, result: Comparison) -> None:
    mask = Mask.for_comparison(result)
    sections = [_section(each, gate, result, mask) for each in result.incidents[:_MOST_INCIDENTS]]

    def rendered() -> str:
        return render_markdown(
            "replay.md.j2",
            mask,
            result=result,
            recording=gate.source,
            is_taken=gate.has_updated,
            verdict=verdict_of(result),
            sections=sections,
            open_rows=result.not_judged[:_MOST_OPEN],
            notes=[*([explained_line(result)] if result.explained else []), *notes_of(result)],
            headline=headline,
            culprits_of=culprits_of,
            set_aside_line=set_aside_line,
        )

    while len((text := rendered()).encode(errors="replace")) > _MOST_BYTES and sections:
        sections.pop()
    write_text(path, text)


def _section(incident: Incident, gate: Gate, result: Comparison, mask: Mask) -> Section:
    asked = dict.fromkeys(example.question for example in incident.examples if example.question)
    diffs = list(islice(_diffs_of(incident, result, mask), _MOST_DIFFS + 1))
    words = gate.command_that_accepts(incident)
    facts = [fact for fact in details(incident) if fact[0] not in _SHOWN_OTHERWISE]
    if incident.agent and incident.agent not in dict(facts).get("where", ""):
        facts.insert(0, ("agent", incident.agent))
    return Section(
        incident,
        [shorten(mask.text(question), _LONGEST_QUESTION) for question in asked],
        facts,
        diffs[:_MOST_DIFFS],
        len(diffs) > _MOST_DIFFS,
        shlex.join(words).splitlines(),
    )


def _diffs_of(incident: Incident, result: Comparison, mask: Mask) -> Iterator[Diff]:
    """All that accepting the incident would take in. An edit that many runs show comes once."""
    waiting, shown = set(incident.fingerprints), set[tuple[Any, ...]]()
    changes = [(run, each) for run in result.judged for each in run.changes if each.reason is None]
    for run, change in sorted(changes, key=lambda pair: pair[1].cause is not None):
        own = fingerprints_of(change.delta, change.edits)
        if waiting.isdisjoint(own):
            continue
        edits = zip(change.edits, own, strict=False)
        lines = [edit.line for edit, fingerprint in edits if fingerprint in waiting]
        waiting.difference_update(own)
        mask.learn_from([run.good, run.new])
        for diff in _diffs_in(change, lines, mask):
            edited = diff.is_sent, *(piece for piece in diff.pieces if piece.kind != "same")
            if edited not in shown:
                shown.add(edited)
                yield diff


def _diffs_in(change: Change, lines: list[int], mask: Mask) -> Iterator[Diff]:
    delta, field = change.delta, field_of(change)
    call = delta.new or delta.old
    is_sent = delta.kind in ("sent", "history") or bool(
        call and call.stand_in and delta.kind == "output" and not delta.is_reply
    )
    place = part_title(delta.step, field)
    _, old, new = delta.difference
    before, now = (_as_text(side, field, mask, type(old) is type(new)) for side in (old, new))
    # Redacting may have joined lines, or hidden the edit.
    diffs = list(word_diffs(before, now, lines or None)) or list(word_diffs(before, now))
    for pieces in diffs:
        yield Diff(place or "the run", tuple(map(_visible, pieces)), is_sent)


def _as_text(value: Any, field: str | None, mask: Mask, is_of_one_type: bool) -> str:
    """It is masked whole, since a word diff may cut a secret in two."""
    if value is ABSENT:
        return ""
    if isinstance(value, str):
        mask.learn_at(field, value)
        if is_of_one_type:
            return mask.text(value)
    return json.dumps(mask.data(to_plain(value)), ensure_ascii=False, default=str)


def _visible(piece: Piece) -> Piece:
    """A page shows neither a line break nor an edit that is only space."""
    text = spelled_out(piece)
    if len(text) > _LONGEST_PIECE:
        half = _LONGEST_PIECE // 2
        text = f"{text[:half]} … {len(text) - 2 * half:,} more characters … {text[-half:]}"
    return piece._replace(text=text.replace("\n", "↵"))
