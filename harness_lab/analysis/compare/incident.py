"""One cause across runs."""

import dataclasses
import hashlib
import re
from dataclasses import dataclass
from typing import Any

MOST_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class Example:
    """One place where an incident shows.

    run, good_run: positions among the new and the good runs, from 0.
    call, good_call: which call of the incident's step in those runs, from 0.
    before, after: short descriptions of the part that changed.
    question: the user's first words in that run, or its test.
    whole: the two values uncut, for a report to draw. It is not stored.
    case: a short description of the run's input, where it has no question. It is not stored.
    """

    run: int
    before: str | None = None
    after: str | None = None
    call: int | None = None
    good_run: int | None = None
    good_call: int | None = None
    field: str | None = None
    question: str | None = None
    whole: tuple[Any, Any] | None = dataclasses.field(default=None, compare=False, repr=False)
    case: str | None = dataclasses.field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        names = (each.name for each in dataclasses.fields(self) if each.compare)
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, slots=True)
class Incident:
    """One cause, and the runs that show it.

    what: a sentence without the layer and the counts, such as "each user turn is sent twice".
    source: `file:line` of the step, or of the line that raised.
    runs, of: how many new runs show it, of how many that were judged.
    good_runs, good_of: the same for the good runs. None where there are none to compare with.
    consequences: the changes that followed from it.
    after_step: where the code between two steps changed, the first of them. `step` is the second.
    suspects: other layers that the evidence allows.
    agent: whose request or tool it is, by the framework's name or its instructions' first words.
    unverified: how many recorded replies were served after a changed request.
    culprits: the lines that `--blame` names.
    fingerprints: of its differences and those that follow, by which `--accept` knows them again.
    """

    layer: str | None
    step: str | None
    field: str | None
    what: str
    runs: int
    of: int
    source: str | None = None
    examples: tuple[Example, ...] = ()
    good_runs: int | None = None
    good_of: int | None = None
    consequences: tuple["Incident", ...] = ()
    after_step: str | None = None
    suspects: tuple[str, ...] = ()
    agent: str | None = None
    unverified: int = 0
    culprits: tuple[Any, ...] = ()
    fingerprints: frozenset[str] = dataclasses.field(default=frozenset(), repr=False)
    # What sets it apart from another incident at the same step and field.
    detail: str = ""
    # Its id from before a culprit settled its layer.
    known_as: str = ""
    # How many of its runs differ here only in other ways than `what` says.
    otherwise: int = 0

    @property
    def id(self) -> str:
        """The same on any day and machine."""
        if self.known_as:
            return self.known_as
        field = re.sub(r"\[\d+\]", "[]", self.field or "")
        key = repr((self.layer, self.step, field, self.detail))
        return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as JSON data."""
        row = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        row["examples"] = [example.to_dict() for example in self.examples]
        row["consequences"] = [incident.to_dict() for incident in self.consequences]
        row["culprits"] = [culprit.to_dict() for culprit in self.culprits]
        del row["fingerprints"], row["detail"], row["known_as"], row["otherwise"]
        if self.good_of is None:
            for name in _OF_A_COMPARISON:
                del row[name]
        return {"id": self.id, **row}


_OF_A_COMPARISON = ("good_runs", "good_of", "consequences", "after_step", "unverified", "culprits")


@dataclass(frozen=True, slots=True)
class SetAside:
    """Differences that are no incident: explained, or not judged.

    reason: a `Reason`, with its sentence in `why`. `settle` says what would judge them.
    """

    reason: str
    why: str
    step: str | None = None
    field: str | None = None
    runs: int = 1
    before: str | None = None
    after: str | None = None
    settle: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
