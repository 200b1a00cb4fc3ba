"""Sorts the features that differ into causes, and the consequences of each."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from harness_lab.analysis.compare.drift.features import ShiftedFeature, changes_in
from harness_lab.analysis.compare.drift.permutation import LEVEL, Units
from harness_lab.analysis.compare.drift.survey import Survey
from harness_lab.analysis.compare.drift.vocabulary import ARGUMENTS, Grade, RunPart

# With enough runs, any two weeks differ a little in what they are about.
_LEAST_SHIFT_OF_CONTENT = 0.5
_NEARLY_ALL = 0.9
_DECIDED_BY_CODE = frozenset(
    {"type", "notation", "key", "key style", "item", "equals", "says", "exact length"}
    | {"picks", "chat form", "rejects word", "finding", "raises"}
)
# These find a change, and other kinds say better what it is.
_VAGUE = ("finding", "letters", "begins", "ends", "pattern", "exact length")


@dataclass(slots=True)
class ChangedStep:
    """The changes of one step, the most telling first. `step` None is the layer as a whole."""

    layer: str
    step: str | None
    changes: list[ShiftedFeature]
    consequences: list["ChangedStep"] = field(default_factory=list)

    @property
    def traits(self) -> set[object]:
        """What changed, wherever it did."""
        return {(c.feature.trait, c.feature.measure, c.commoner) for c in self.changes}


def causes_in(survey: Survey, units: Units) -> list[ChangedStep]:
    """The likeliest first. Nothing here adds a change, so the error rate of the test holds."""

    def changes(*parts: str) -> list[ShiftedFeature]:
        return changes_in(survey, units, [p for p in survey.tallies if p.part in parts])

    found = changes("output", "input", "request", "opening", "run")
    found = [change for change in found if change.verdict.chance <= LEVEL]
    if not found:
        return []
    other_users = any(change.verdict.chance <= LEVEL for change in changes("case"))
    questions = changes("question")
    by_step: defaultdict[tuple[str, str | None], list[ShiftedFeature]] = defaultdict(list)
    for change in found:
        if _counts(change, survey, questions, other_users=other_users):
            by_step[owner_of(change)].append(change)
    steps = [ChangedStep(*key, sorted(own, key=_telling)) for key, own in by_step.items()]
    # A tool that is asked about a made-up id cannot answer about it.
    inventor = next(filter(_makes_up_arguments, steps), None)
    misled = [step for step in steps if inventor and all(map(_is_echo, step.changes))]
    causes: list[ChangedStep] = []
    for step in sorted(steps, key=lambda step: _precedence(step, survey)):
        if not any(step is each for each in misled):
            cause = next((cause for cause in causes if _explains(cause, step)), None)
            (causes if cause is None else cause.consequences).append(step)
            if step is inventor:
                (cause or step).consequences.extend(misled)
    return causes


def owner_of(change: ShiftedFeature) -> tuple[str, str | None]:
    """The layer and step. What is said of a whole run names them in its detail."""
    place, trait = change.feature.place, change.feature.trait
    if place.part == "run" and trait is not None:
        layer, step, *_ = trait[1].split("\n")
        return layer, step or None
    return place.layer, place.step


def _counts(
    change: ShiftedFeature, survey: Survey, questions: list[ShiftedFeature], *, other_users: bool
) -> bool:
    """Users asking other things, or a model choosing other tools, is no fault of a step."""
    place, trait = change.feature.place, change.feature.trait
    is_defect = change.grade == Grade.DEFECT
    if place.part == "run" and trait and trait[0] == "runs" and change.commoner:
        # An older trace may have been unable to record the step.
        return change.good_share > 0 and _is_large(change) and not other_users
    if place.part == "input" and not (change.grade < Grade.CONTENT and change.is_unheard_of):
        return False
    if other_users and not (change.is_unheard_of and _is_codes_doing(change)):
        return False
    if change.grade == Grade.CONTENT and not _is_large(change):
        return False
    if trait and trait[0] == "exact length" and not (_is_large(change) or _is_cap(change, survey)):
        return False
    if place.layer != "tool" or place.part == "run":
        return True
    if place.step is None:
        return _holds_tool_by_tool(change, survey)
    # A tool that is asked other things gives other answers.
    asked = max(
        (q.verdict.surprise for q in questions if q.feature.place.step == place.step), default=0
    )
    is_structure = trait is not None and trait[0] == "notation" and change.commoner
    return asked < 0.7 * change.verdict.surprise or (
        change.is_unheard_of and (is_defect or is_structure)
    )


def _is_large(change: ShiftedFeature) -> bool:
    return abs(change.new_share - change.good_share) >= _LEAST_SHIFT_OF_CONTENT


def _is_cap(change: ShiftedFeature, survey: Survey) -> bool:
    """A round length is no limit if new texts are longer. Ids that gain a digit also reach one."""
    place, trait = change.feature.place, change.feature.trait
    kept = survey.tallies[place].examples[True].kept
    cut = (seen.value for _, seen in kept if trait in seen.traits)
    length = len(str(next(cut, "")))
    return change.commoner and not any(len(str(seen.value)) > length for _, seen in kept)


def _is_codes_doing(change: ShiftedFeature) -> bool:
    feature = change.feature
    if change.grade == Grade.DEFECT:
        return True
    is_own = feature.place.layer != "model" and feature.place.part != "input"
    return is_own and feature.trait is not None and feature.trait[0] in _DECIDED_BY_CODE


def _holds_tool_by_tool(change: ShiftedFeature, survey: Survey) -> bool:
    """Another mix of tools moves what is counted over all tools, and changes none of them."""
    trait, is_new = change.feature.trait, np.array(survey.is_new)
    topic = change.feature.place.topic
    shown: defaultdict[str, list[set[int]]] = defaultdict(lambda: [set(), set()])
    for place, tally in survey.tallies.items():
        if (
            place.layer == "tool"
            and place.step
            and place.part == "output"
            and place.topic.startswith(topic)
        ):
            reached, having = shown[place.step]
            reached.update(tally.runs)
            for (some, _), runs in tally.showing.items():
                if trait in some or (topic and some):
                    having.update(runs)
    moved = unexplained = 0.0
    for reached, having in shown.values():
        new_runs, new_hits = (int(is_new[list(runs)].sum()) for runs in (reached, having))
        good_runs, good_hits = len(reached) - new_runs, len(having) - new_hits
        if not change.commoner:
            new_hits, good_hits = new_runs - new_hits, good_runs - good_hits
        moved += new_hits
        if good_runs:
            unexplained += new_hits - new_runs * good_hits / good_runs
    return unexplained > moved / 2


def _telling(change: ShiftedFeature) -> tuple[object, ...]:
    feature = change.feature
    is_vague = feature.trait is not None and feature.trait[0] in _VAGUE
    return (
        change.grade,
        is_vague and not _is_reply_limit(change),
        feature.place.part == "input",
        -round(change.verdict.score, 6),
        feature.place.part == "opening",
        len(feature.place.field or ""),
        not change.commoner,
    )


def _precedence(step: ChangedStep, survey: Survey) -> tuple[int, float]:
    """A model answers to everything else, so it comes last unless it changed by itself."""
    tallies = [survey.tallies[change.feature.place] for change in step.changes]
    lateness = min(tally.lateness / len(tally.runs) for tally in tallies)
    if all(change.feature.place.part == "run" for change in step.changes):
        return 5, lateness
    if step.layer == "model":
        return (2 if _changed_by_itself(step) else 4), lateness
    if any(map(_is_clear, step.changes)):
        return 0, lateness
    return (1 if step.layer == "prompt" or _precedes_model(step, survey) else 3), lateness


def _precedes_model(step: ChangedStep, survey: Survey) -> bool:
    """Whether a sweeping change is in a step that runs before the model has said anything."""

    def lateness(place: RunPart) -> float:
        return survey.tallies[place].lateness / len(survey.tallies[place].runs)

    replies = (p for p in survey.tallies if p.layer == "model" and p.part == "output")
    first_reply = min(map(lateness, replies), default=0.0)
    sweeping = (c.feature.place for c in step.changes if c.is_unheard_of and _is_large(c))
    return any(place.part == "output" and lateness(place) < first_reply for place in sweeping)


def _is_clear(change: ShiftedFeature) -> bool:
    """Whether another model could not have brought it about."""
    is_sweeping = change.grade == Grade.DEFECT or _is_large(change)
    return change.is_unheard_of and is_sweeping and _is_codes_doing(change)


def _changed_by_itself(model: ChangedStep) -> bool:
    return any(c.feature.place.part == "opening" or c.grade == Grade.DEFECT for c in model.changes)


def _makes_up_arguments(step: ChangedStep) -> bool:
    return any(c.commoner and c.feature.place.field == ARGUMENTS for c in step.changes)


def _is_echo(change: ShiftedFeature) -> bool:
    return change.feature.trait is not None and change.feature.trait[0] == "echo"


def _is_new_form(change: ShiftedFeature) -> bool:
    """No good task had it and nearly every new one does, whatever the tool was asked."""
    is_total = change.is_unheard_of and abs(change.new_share - change.good_share) >= _NEARLY_ALL
    return is_total and change.grade == Grade.FORM and not _is_echo(change)


def _explains(cause: ChangedStep, step: ChangedStep) -> bool:
    """A step is a cause of its own if it has a change that nothing handed to it accounts for."""
    if cause.layer == step.layer and (
        None in (cause.step, step.step) or cause.traits & step.traits
    ):
        return True
    known = cause.traits.union(*(each.traits for each in cause.consequences))
    own = [c for c in step.changes if (c.feature.trait, "", c.commoner) not in known]
    own = [change for change in own if change.feature.place.part != "input"]
    if step.layer == "tool":
        if cause.layer in ("model", "guardrail"):
            return not any(_is_clear(change) or _is_new_form(change) for change in own)
        return all(change.feature.place.part == "run" for change in own)
    if step.layer == "model":
        return cause.layer == "model" or not any(map(_is_models_own, own))
    is_fed = any(change.feature.place.part == "input" for change in step.changes)
    return not any(_stands_alone(change, is_fed=is_fed) for change in own)


def _is_models_own(change: ShiftedFeature) -> bool:
    is_reply = change.feature.place.part != "request"
    is_defect = change.grade == Grade.DEFECT and change.is_unheard_of
    return is_reply and (is_defect or _is_reply_limit(change))


def _is_reply_limit(change: ShiftedFeature) -> bool:
    """Nothing that a model is told makes its replies end at one length."""
    place, trait = change.feature.place, change.feature.trait
    is_length = trait is not None and trait[0] == "exact length"
    return place.layer == "model" and is_length and _is_new_form(change)


def _stands_alone(change: ShiftedFeature, *, is_fed: bool) -> bool:
    if change.grade == Grade.DEFECT:
        return change.is_unheard_of
    is_form = change.grade == Grade.FORM and change.feature.place.part != "run"
    return is_form and change.is_unheard_of and not is_fed
