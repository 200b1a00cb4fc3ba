"""One cause across runs."""

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Example:
    """One place where an incident shows.

    run, good_run: positions among the new and the good runs, from 0.
    call, good_call: which call of the incident's step in those runs, from 0.
    before, after: short descriptions of the part that changed.
    """

    run: int
    before: str | None = None
    after: str | None = None
    call: int | None = None
    good_run: int | None = None
    good_call: int | None = None
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Incident:
    """One cause, and the runs that show it.

    what: a sentence without the layer and the counts, such as "each user turn is sent twice".
    source: `file:line` of the step, or of the line that raised.
    runs, of: how many new runs show it, of how many that were judged.
    good_runs, good_of: the same for the good runs. None where there are none to compare with.
    consequences: the changes that followed from it.
    after_step: where the code between two steps changed, the first of them. `step` is the second.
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

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as JSON data."""
        row = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        row["examples"] = [dataclasses.asdict(example) for example in self.examples]
        row["consequences"] = [incident.to_dict() for incident in self.consequences]
        if self.good_of is None:
            for name in ("good_runs", "good_of", "consequences", "after_step"):
                del row[name]
        return row
