"""Puts a changed step into words: a sentence, counts and an example."""

import numpy as np

from harness_lab.analysis.compare.drift.causes import ChangedStep
from harness_lab.analysis.compare.drift.features import ShiftedFeature
from harness_lab.analysis.compare.drift.observations import shown_for
from harness_lab.analysis.compare.drift.survey import Survey
from harness_lab.analysis.compare.drift.vocabulary import EVENT_KINDS, KINDS, Grade, Observation
from harness_lab.analysis.compare.incident import Example, Incident
from harness_lab.core.values.describe import brief, shorten

_EXAMPLE_WIDTH = 160


def incident_of(step: ChangedStep, survey: Survey) -> Incident:
    """By the step's most telling change."""
    change = step.changes[0]
    is_new = np.array(survey.is_new)
    showing = change.holds if change.commoner else np.setdiff1d(change.applies, change.holds)
    runs, of = int(is_new[showing].sum()), int(is_new[change.applies].sum())
    field = change.feature.place.field
    return Incident(
        step.layer,
        step.step,
        field,
        _sentence(change),
        runs,
        of,
        examples=_examples(change, survey),
        good_runs=len(showing) - runs,
        good_of=len(change.applies) - of,
        consequences=tuple(incident_of(each, survey) for each in step.consequences),
    )


def _sentence(change: ShiftedFeature) -> str:
    place, trait, every, measure, cut = change.feature
    whole = "the input" if place.part == "input" else "the output"
    if place.step is None:
        whole = "a tool's result"
    subject = whole if place.field in (None, "$") else place.field
    if place.part == "input" and subject != whole:
        subject = f"{subject} of the input"
    if trait is None:
        return f"the {measure} of {subject} is {'above' if change.commoner else 'below'} {cut:,.4g}"
    kind, detail = trait
    words = KINDS[kind].having if change.commoner else KINDS[kind].lacking
    if kind == "word" and detail in ("True", "False"):
        words = KINDS["equals"].having if change.commoner else KINDS["equals"].lacking
    sentence = words.format(shorten(detail.rpartition("\n")[2], 100))
    if kind not in EVENT_KINDS:
        sentence = f"{subject} {sentence}"
    # Else it would be said of runs in which only some of the calls show it.
    return f"{sentence} at every call" if every == change.commoner else sentence


def _examples(change: ShiftedFeature, survey: Survey) -> tuple[Example, ...]:
    before, after = (_example(change, survey, new=new) for new in (False, True))
    if before is None or after is None:
        return ()
    (good_run, good), (run, seen) = before, after
    trait, place = change.feature.trait, change.feature.place
    texts = [brief(shown_for(trait, each.value), _EXAMPLE_WIDTH) for each in (good, seen)]
    if place.part == "run":
        return (Example(run, good_run=good_run),)
    return (Example(run, texts[0], texts[1], seen.call, good_run, good.call, place.field),)


def _example(
    change: ShiftedFeature, survey: Survey, *, new: bool
) -> tuple[int, Observation] | None:
    """A sighting that is as its side typically is."""
    feature = change.feature
    examples = survey.tallies[feature.place].examples

    def holds(sighting: Observation) -> bool:
        if feature.trait is None:
            return sighting.size is not None and sighting.size[1] > feature.cut
        return feature.trait in sighting.traits

    def is_novel(sighting: Observation) -> bool:
        unseen = sighting.traits - examples[False].some
        return any(KINDS[kind].grade < Grade.CONTENT for kind, _ in unseen)

    # What one tool has lost, another may never have had, so the first that fits may be healthy.
    fitting = (each for each in examples[new].kept if holds(each[1]) == (new == change.commoner))
    return max(fitting, key=lambda each: is_novel(each[1]), default=None)
