"""The results of a sweep, and their file."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from harness_lab.engine.score import DETECTED, SCORED, UNSCORED, Outcome
from harness_lab.errors import UsageError
from harness_lab.files.reading import read_versioned
from harness_lab.files.writing import Encoded, FilePath, json_scrubber, write_json
from harness_lab.values.describe import brief

if TYPE_CHECKING:
    import pandas

FORMAT = 1


class Trial(NamedTuple):
    mode: str
    seed: int
    case: int
    layer: str
    step: str
    call: int | None
    path: str | None
    fault: str
    operator: str
    persistence: str
    outcome: Outcome
    blamed: str | None
    channel: str | None
    magnitude: float | None = None


class FalseAlarm(NamedTuple):
    mode: str
    layer: str | None
    step: str | None
    channel: str | None
    message: str


class CaseRecord(NamedTuple):
    """What the runs without a fault showed, for one case and seed."""

    seed: int
    case: int
    false_alarms: tuple[FalseAlarm, ...] = ()
    answer_varies: bool = False
    varying_steps: tuple[str, ...] = ()
    # How the clean run after the trials departed from those before them.
    leak: str | None = None
    # Calls of costly steps: live in clean runs, live in trials, and answered from the clean run.
    clean_calls: int = 0
    trial_calls: int = 0
    saved_calls: int = 0


def tally(outcomes: Mapping[Any, int]) -> dict[str, int]:
    """The counts of a summary, from the number of trials with each outcome."""

    def total(names: Iterable[str]) -> int:
        return sum(outcomes.get(name, 0) for name in names)

    return {
        "scored": total(SCORED),
        "detected": total(DETECTED),
        **{name: total([name]) for name in ("localized", "misblamed", "silent_wrong", "hung")},
        "unscored": total(UNSCORED),
    }


@dataclass(repr=False)
class Results:
    """`options` holds what the sweep covered, and `source` how to load its bench again."""

    options: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)
    cases: list[CaseRecord] = field(default_factory=list)
    complete: bool = True
    source: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Further top-level keys of the file, such as `observation_points`.
    extras: dict[str, Any] = field(default_factory=dict)

    @property
    def modes(self) -> list[str]:
        return list(self.options["modes"])

    @property
    def summary(self) -> dict[str, dict[str, int]]:
        """For each mode, over persistent faults."""
        return self.summary_of("persistent")

    @property
    def summary_transient(self) -> dict[str, dict[str, int]]:
        return self.summary_of("transient")

    def summary_of(self, persistence: str) -> dict[str, dict[str, int]]:
        counts = Counter(map(attrgetter("mode", "persistence", "outcome"), self.trials))
        alarms = Counter(alarm.mode for case in self.cases for alarm in case.false_alarms)
        return {
            mode: {
                **tally({name: counts[mode, persistence, name] for name in (*SCORED, *UNSCORED)}),
                "clean_runs": len(self.cases),
                "false_alarms": alarms[mode],
            }
            for mode in self.modes
        }

    @property
    def live_calls(self) -> dict[str, int]:
        """Calls of costly steps. `made` includes those `in_clean_runs`."""
        clean = sum(case.clean_calls for case in self.cases)
        return {
            "made": clean + sum(case.trial_calls for case in self.cases),
            "saved": sum(case.saved_calls for case in self.cases),
            "in_clean_runs": clean,
        }

    @property
    def unscored_modes(self) -> list[str]:
        """Modes with no score: every clean run raised an alarm, or no fault fired."""
        seen = set(map(attrgetter("mode", "outcome"), self.trials))
        scored = {mode for mode, outcome in seen if outcome in SCORED}
        return [mode for mode in self.modes if mode not in scored]

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each trial."""
        import pandas

        frame = pandas.DataFrame(self.trials, columns=list(Trial._fields))
        return frame.astype({"call": "Int64"})

    def save(self, path: FilePath) -> None:
        write_json(
            path,
            {
                "format": FORMAT,
                "complete": self.complete,
                "source": self.source,
                "options": self.options,
                "notes": self.notes,
                "summary": self.summary,
                "summary_transient": self.summary_transient,
                "live_calls": self.live_calls,
                **self.extras,
                "cases": map(case_to_dict, self.cases),
                "trials": map(trial_encoder(), self.trials),
            },
        )

    @classmethod
    def load(cls, path: FilePath) -> "Results":
        return results_from(read_versioned(path, "results", FORMAT), path)

    def __repr__(self) -> str:
        rates = (f"{mode} {s['localized']}/{s['scored']}" for mode, s in self.summary.items())
        return f"<Results: localized {', '.join(rates)}>"


_OWN_KEYS = ("format", "summary", "summary_transient", "live_calls", *Results.__dataclass_fields__)
_RARE_FIELDS = ("leak", "clean_calls", "trial_calls", "saved_calls")
# The fields whose annotation `isinstance` cannot test on JSON data.
_AS_JSON = {
    "outcome": str,
    "magnitude": int | float | None,
    "false_alarms": list | tuple,
    "varying_steps": list | tuple,
}
_Row = TypeVar("_Row", Trial, FalseAlarm, CaseRecord)


def results_from(document: dict[str, Any], path: FilePath) -> Results:
    try:
        results = Results(
            options={"modes": list(document["summary"]), **document.get("options", {})},
            trials=list(map(trial_sharer(), map(trial_from_dict, document["trials"]))),
            cases=[case_from_dict(row) for row in document.get("cases", [])],
            complete=_require("complete", document["complete"], bool),
            source=dict(document.get("source", {})),
            notes=list(document.get("notes", [])),
            extras={key: value for key, value in document.items() if key not in _OWN_KEYS},
        )
        _require("modes", results.options["modes"], list)
        for name in ("target", "checks"):
            _require(name, results.source.get(name, ""), str)
        for mode in results.modes:
            _require("modes", mode, str)
        return results
    except KeyError as error:
        raise UsageError(f"{path}: not a results file (it lacks the key {error})") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"{path}: not a results file ({error})") from None


def _row(kind: type[_Row], row: Mapping[str, Any]) -> _Row:
    given = {**kind._field_defaults, **row}
    declared = kind.__annotations__.items()
    return kind._make(_require(name, given[name], _AS_JSON.get(name, t)) for name, t in declared)


def _require(name: str, value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f'"{name}" cannot be {brief(value)}')
    return value


def trial_from_dict(row: Mapping[str, Any]) -> Trial:
    trial = _row(Trial, row)
    if trial.outcome not in (*SCORED, *UNSCORED):
        raise ValueError(f"unknown outcome {trial.outcome!r}")
    return trial


def trial_encoder() -> Callable[[Trial], Encoded]:
    """Trials differ mostly in seed and case, so the rest of a row is redacted and encoded once."""
    scrub = json_scrubber()

    @cache
    def around(mode: str, rest: tuple[Any, ...]) -> tuple[str, str]:
        row = dict(zip(Trial._fields[3:], rest, strict=True))
        if row["magnitude"] is None:
            del row["magnitude"]
        head, tail = (json.dumps(scrub(part), ensure_ascii=False) for part in ({"mode": mode}, row))
        return head[:-1], tail[1:]

    def encode(trial: Trial) -> Encoded:
        head, tail = around(trial[0], trial[3:])
        return Encoded(f'{head}, "seed": {trial[1]}, "case": {trial[2]}, {tail}')

    return encode


def trial_sharer() -> Callable[[tuple[Any, ...]], Trial]:
    """Makes trials that came from a file or a worker share their strings, to save memory."""
    known: dict[Any, Any] = {}

    def share(row: tuple[Any, ...]) -> Trial:
        head, rest = row[:3], row[3:]
        return tuple.__new__(Trial, known.setdefault(head, head) + known.setdefault(rest, rest))

    return share


def case_to_dict(case: CaseRecord) -> dict[str, Any]:
    row = {**case._asdict(), "false_alarms": [alarm._asdict() for alarm in case.false_alarms]}
    return {key: value for key, value in row.items() if value or key not in _RARE_FIELDS}


def case_from_dict(row: Mapping[str, Any]) -> CaseRecord:
    case = _row(CaseRecord, row)
    return case._replace(
        false_alarms=tuple(_row(FalseAlarm, alarm) for alarm in row.get("false_alarms", ())),
        varying_steps=tuple(_require("varying_steps", step, str) for step in case.varying_steps),
    )
