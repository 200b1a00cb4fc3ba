"""What can be said about a part of a run: where it is, and its traits and measures."""

from enum import IntEnum
from typing import Any, Literal, NamedTuple


class Grade(IntEnum):
    """How well a change of a trait speaks for a bug, the best first."""

    # Healthy harnesses seldom show it, whatever they are asked.
    DEFECT = 0
    # The code decides it.
    FORM = 1
    # What is asked, and what the model chooses, move it too.
    CONTENT = 2


# `opening` is what a model says before any tool result can have moved it. `question` is what a
# tool is first asked in a run. `case` is what the user asks.
Part = Literal["output", "input", "request", "opening", "question", "run", "case"]

# The field that stands for the arguments of all the calls that a model makes.
ARGUMENTS = "a call's arguments"


class RunPart(NamedTuple):
    """A part of a step's calls. `step` None stands for all the steps of the layer together.

    `topic` tells apart what is said of one field, where each thing applies to other calls.
    """

    layer: str
    step: str | None
    part: Part
    field: str | None = None
    topic: str = ""


class TraitKind(NamedTuple):
    """The words for a trait that is there, and for one that is not. `{}` takes its detail."""

    grade: Grade
    having: str
    lacking: str


# The name of a kind, and a detail such as the key or the type.
Trait = tuple[str, str]


class Observation(NamedTuple):
    """One value at one place. `size` is the number that is measured there, if one is."""

    place: RunPart
    traits: frozenset[Trait]
    value: Any
    call: int | None = None
    size: tuple[str, float] | None = None


_DEFECT, _FORM, _CONTENT = Grade

# These follow the name of a field.
VALUE_KINDS = {
    "type": TraitKind(_FORM, "is {}", "is not {}"),
    "notation": TraitKind(_FORM, "is written as {}", "is not written as {}"),
    "wrapped": TraitKind(_DEFECT, "is encoded twice", "is encoded once"),
    "broken": TraitKind(_DEFECT, "begins as data and does not parse", "parses"),
    "empty": TraitKind(_DEFECT, "is empty", "is not empty"),
    "mark": TraitKind(_DEFECT, "holds {}", "does not hold {}"),
    "error": TraitKind(_DEFECT, "reports an error", "reports no error"),
    "key": TraitKind(_FORM, "has the key {}", "lacks the key {}"),
    "key style": TraitKind(_FORM, "has keys in {}", "has no keys in {}"),
    "item": TraitKind(_FORM, "includes {}", "lacks {}"),
    "equals": TraitKind(_FORM, "is {}", "is not {}"),
    "says": TraitKind(_FORM, "says {}", "does not say {}"),
    "pattern": TraitKind(_FORM, "has the form {}", "does not have the form {}"),
    "begins": TraitKind(_FORM, "begins with {}", "does not begin with {}"),
    "ends": TraitKind(_FORM, "ends with {}", "does not end with {}"),
    "exact length": TraitKind(_FORM, "is exactly {} long", "is not {} long"),
    "count": TraitKind(_FORM, "has a length of {}", "does not have a length of {}"),
    "number": TraitKind(_FORM, "is {}", "is not {}"),
    "letters": TraitKind(_FORM, "has {}", "has no {}"),
    "characters": TraitKind(_CONTENT, "has {}", "has no {}"),
    "word": TraitKind(_CONTENT, "has the word {}", "lacks the word {}"),
    "order": TraitKind(_FORM, "is in {}", "is not in {}"),
    "twice": TraitKind(_DEFECT, "holds the same {} twice", "holds no {} twice"),
    "rivals": TraitKind(
        _FORM, "holds items that differ only in a number", "holds no items so alike"
    ),
    "echo": TraitKind(_FORM, "repeats {} of the input", "does not repeat {} of the input"),
    "loses": TraitKind(_DEFECT, "loses {} that the input has", "does not lose {} of the input"),
    "invents": TraitKind(_FORM, "has {} that the input lacks", "adds no {} to the input"),
    "picks": TraitKind(_FORM, "keeps {} of the input", "does not keep {} of the input"),
    "unchanged": TraitKind(_FORM, "is the input unchanged", "is not the input unchanged"),
    "stale": TraitKind(_DEFECT, "is that of an earlier call with other input", "is fresh"),
}
# These are whole sentences.
EVENT_KINDS = {
    "chat": TraitKind(_DEFECT, "{}", "it is not so that {}"),
    "chat form": TraitKind(_FORM, "{}", "it is not so that {}"),
    "habit": TraitKind(_CONTENT, "{}", "it is not so that {}"),
    "asks": TraitKind(_CONTENT, "the model calls {}", "the model does not call {}"),
    "runs": TraitKind(_CONTENT, "the step runs", "the step does not run"),
    "again": TraitKind(_DEFECT, "the step runs again with the same input", "the step runs once"),
    "raises": TraitKind(_FORM, "the step raises {}", "the step does not raise {}"),
    "finding": TraitKind(_FORM, "the check {} fails", "the check {} passes"),
    "rejects": TraitKind(_CONTENT, "the step says no", "the step says yes"),
    "rejects word": TraitKind(_FORM, "the step says no to {}", "the step lets {} pass"),
}
KINDS = VALUE_KINDS | EVENT_KINDS
