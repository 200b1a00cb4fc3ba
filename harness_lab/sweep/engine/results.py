"""The results of a sweep, and their file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import read_versioned
from harness_lab.core.files.writing import FilePath, write_json
from harness_lab.recorder.secrets.scrubbing import Redacted, json_scrubber
from harness_lab.sweep.engine.score import DETECTED, SCORED, UNSCORED, Outcome
from harness_lab.sweep.faults.model import CODE

if TYPE_CHECKING:
    import pandas


FORMAT = 1

# Trials of different sections never share a rate. Each has its title, in the order of the reports.
SECTIONS = {
    "persistent": "persistent faults",
    "transient": "transient faults",
    "stand_in": "persistent faults in stand-in steps",
    "stand_in_transient": "transient faults in stand-in steps",
    "code": "code faults",
}


class Trial(NamedTuple):
    """One fault in one case and mode, with its outcome."""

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
    # Its step holds none of the user's code, and is shown apart from those that do.
    stand_in: bool = False
    # For a code fault: its name, its lines before and after, and whether it raises by itself.
    mutant: str | None = None
    diff: str | None = None
    crashes: bool | None = None

    @property
    def section(self) -> str:
        """The key in `SECTIONS` of the trials that it shares a rate with."""
        if self.fault == CODE:
            return "code"
        if self.stand_in:
            return "stand_in" if self.call is None else "stand_in_transient"
        return self.persistence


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
    # A part of the answer, such as a lock, could not be compared.
    answer_unread: bool = False
    # The answer varies, so trials go by the tool calls, fields, ids and numbers that do not.
    judged_by_facts: bool = False

    @property
    def is_measurable(self) -> bool:
        """Whether a wrong answer would show."""
        return not self.answer_unread and (self.judged_by_facts or not self.answer_varies)


def tally(outcomes: Mapping[Any, int], *, recorded: bool = False) -> dict[str, int]:
    """The counts of a summary, from the number of trials with each outcome.

    Only a sweep of a recording has `reached_model`.
    """

    def total(names: Iterable[str]) -> int:
        return sum(outcomes.get(name, 0) for name in names)

    reached = total(["reached_model"])
    return {
        "scored": total(SCORED),
        "detected": total(DETECTED),
        **{name: total([name]) for name in ("localized", "misblamed", "silent_wrong", "hung")},
        **({"reached_model": reached} if recorded or reached else {}),
        "unscored": total(UNSCORED),
    }


@dataclass(repr=False)
class Results:
    """The scored trials of a sweep.

    options: what the sweep covered.
    cases: what the clean runs showed, for each case and seed.
    complete: False if the sweep stopped early, or was a dry run.
    source: how to load its bench again.
    notes: sentences that every report carries.
    """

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
        """The names of the modes that were swept, in order."""
        return list(self.options["modes"])

    @property
    def summary(self) -> dict[str, dict[str, int]]:
        """The counts of outcomes in each mode, over persistent faults."""
        return self.summary_of("persistent")

    @property
    def summary_transient(self) -> dict[str, dict[str, int]]:
        """The counts of outcomes in each mode, over faults that hit one call."""
        return self.summary_of("transient")

    @property
    def sections(self) -> list[str]:
        """The keys of `SECTIONS` that have trials, or `persistent` where there are none."""
        present = set(map(attrgetter("section"), self.trials))
        return [name for name in SECTIONS if name in present] or ["persistent"]

    def summary_of(self, persistence: str) -> dict[str, dict[str, int]]:
        """The counts of outcomes in each mode, over one of `sections`, such as `code`."""
        counts = Counter(map(attrgetter("mode", "section", "outcome"), self.trials))
        alarms = Counter(alarm.mode for case in self.cases for alarm in case.false_alarms)
        summary = {
            mode: {
                **tally(
                    {name: counts[mode, persistence, name] for name in (*SCORED, *UNSCORED)},
                    recorded=bool(self.options.get("recorded")),
                ),
                "clean_runs": len(self.cases),
                "false_alarms": alarms[mode],
            }
            for mode in self.modes
        }
        blind = {(case.seed, case.case) for case in self.cases if not case.is_measurable}
        for t in self.trials if blind else ():
            if (t.section, t.outcome) == (persistence, "unnoticed") and (t.seed, t.case) in blind:
                summary[t.mode]["not_measurable"] = summary[t.mode].get("not_measurable", 0) + 1
        for mode, row in summary.items() if persistence == CODE else ():
            own = (t for t in self.trials if t.mode == mode and t.fault == CODE)
            calm = Counter(trial.outcome for trial in own if not trial.crashes)
            row |= {f"{name}_without_crash": tally(calm)[name] for name in ("scored", "localized")}
        return summary

    @property
    def live_calls(self) -> dict[str, int]:
        """Calls of costly steps. `made` includes those `in_clean_runs`."""
        clean = sum(case.clean_calls for case in self.cases) + self.extras.get("planning_calls", 0)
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
        """A pandas table with one row for each trial."""
        import pandas

        frame = pandas.DataFrame(self.trials, columns=list(Trial._fields))
        for columns in (["stand_in"], ["mutant", "diff", "crashes"]):
            if not frame[columns[0]].any():
                frame = frame.drop(columns=columns)
        return frame.astype({"call": "Int64"})

    def save(self, path: FilePath) -> None:
        """Writes the results as JSON, with secrets redacted. The file is replaced atomically."""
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
                **{f"summary_{s}": self.summary_of(s) for s in self.sections if s != "persistent"},
                "live_calls": self.live_calls,
                **self.extras,
                "cases": map(case_to_dict, self.cases),
                "trials": map(trial_redactor(), self.trials),
            },
        )

    @classmethod
    def load(cls, path: FilePath) -> "Results":
        """Reads a file that `save` or `--json` wrote. Any other raises `UsageError`."""
        return results_from(read_versioned(path, "results", FORMAT), path)

    def __repr__(self) -> str:
        rates = (f"{mode} {s['localized']}/{s['scored']}" for mode, s in self.summary.items())
        return f"<Results: localized {', '.join(rates)}>"


_SUMMARIES = ("summary", *(f"summary_{name}" for name in SECTIONS))
_OWN_KEYS = ("format", *_SUMMARIES, "live_calls", *Results.__dataclass_fields__)
_RARE_FIELDS = (
    "leak",
    "clean_calls",
    "trial_calls",
    "saved_calls",
    "answer_unread",
    "judged_by_facts",
)


def results_from(document: dict[str, Any], path: FilePath) -> Results:
    """The results in a parsed file whose version has been checked."""
    from harness_lab.core.files.validation import InvalidData, record_from, validated
    from harness_lab.sweep.engine.results_format import StoredResults

    share = trial_sharer()
    try:
        stored = validated(StoredResults, document)
        trials = [
            share(record_from(Trial, row, "trials", position))
            for position, row in enumerate(stored.trials)
        ]
        cases = [record_from(CaseRecord, row, "cases", at) for at, row in enumerate(stored.cases)]
    except InvalidData as error:
        raise UsageError(f"{path}: not a results file ({error})") from None
    return Results(
        options={"modes": list(stored.summary), **document.get("options", {})},
        trials=trials,
        cases=cases,
        complete=stored.complete,
        source=dict(document.get("source", {})),
        notes=stored.notes,
        extras={key: value for key, value in document.items() if key not in _OWN_KEYS},
    )


def trial_redactor() -> Callable[[Trial], Redacted]:
    """Gives a trial's row. Redacting is slow, so it is done once for all seeds and cases."""
    scrub = json_scrubber()

    @cache
    def redacted(trial: Trial) -> Any:
        row = trial._asdict()
        for name, default in Trial._field_defaults.items():
            if row[name] is default:
                del row[name]
        return scrub(row)

    def row_of(trial: Trial) -> Redacted:
        return Redacted(redacted(trial._replace(seed=0, case=0)), seed=trial.seed, case=trial.case)

    return row_of


def trial_sharer() -> Callable[[tuple[Any, ...]], Trial]:
    """Makes trials that came from a file or a worker share their strings, to save memory."""
    known: dict[Any, Any] = {}

    def share(row: tuple[Any, ...]) -> Trial:
        head, rest = row[:3], row[3:]
        return Trial._make(known.setdefault(head, head) + known.setdefault(rest, rest))

    return share


def case_to_dict(case: CaseRecord) -> dict[str, Any]:
    row = {**case._asdict(), "false_alarms": [alarm._asdict() for alarm in case.false_alarms]}
    return {key: value for key, value in row.items() if value or key not in _RARE_FIELDS}
