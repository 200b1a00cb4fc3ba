"""Says a change in a sentence."""

from harness_lab.analysis.compare.changes import ANY_KEY, NOT_JUDGED, Change, Reason
from harness_lab.analysis.compare.history import STARTED_OVER
from harness_lab.analysis.compare.incident import SetAside
from harness_lab.core.records.step_name import EXIT, HISTORY, OUTPUT, StepKind, StepName
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import Path, format_path

_TURNS = {
    "user": "user turn",
    "assistant": "reply",
    "tool": "tool result",
    "system": "instruction",
}
_OF_HISTORY = {
    "twice": "each {turn} is sent twice",
    "dropped": "an earlier {turn} is no longer sent",
    "rewritten": "an earlier {turn} is changed before it is sent again",
    "undelivered": "the model is not sent all that the tool returned",
    STARTED_OVER: "the conversation starts again from its first request",
    "shuffled": "earlier turns are sent in another order",
    "unanswered": "a tool call is sent without its result",
    "unasked": "a tool result is sent without its call",
}
_OF_CALLS = {
    "vanished": "a call of {step} is no longer made",
    "appeared": "{step} is called where it was not",
    "twice": "{step} is called twice with the same input",
    "late": "{step} runs after a step that it used to precede",
    "abandoned": "a call of {step} is given up",
    "awaited": "a call of {step} runs on, where it was given up",
}
_UNANSWERED = "the model's call of {step} is not answered"
_OF_OUTPUT = {
    "lost": "the program no longer prints a line",
    "gained": "the program prints a line more",
    "reordered": "the program prints its lines in another order",
}
_OF_PARTS = {
    "lost": "lacks {part}",
    "gained": "has an extra {part}",
    "emptied": "is empty{at}",
    "filled": "is no longer empty{at}",
    "retyped": "has another type{at}",
    "reordered": "is in another order{at}",
    "garbled": "has wrongly decoded text{at}",
    "unparsed": "is no longer JSON{at}",
    "parsed": "is now JSON{at}",
    "shorter": "is shorter{at}",
    "longer": "is longer{at}",
    "lower": "is lower{at}",
    "higher": "is higher{at}",
    "true": "is true, where it was false{at},",
    "false": "is false, where it was true{at},",
}
_REQUEST_PARTS = {
    "instructions": "the text of the instructions",
    "tools": "the list of tools offered",
    "handoffs": "the list of handoffs offered",
    "settings": "the request's set of settings",
}


_WHY = {
    Reason.IGNORED: "it is named by --ignore",
    Reason.ACCEPTED: "it was accepted",
    Reason.VARIES: "it varies between runs of the same code",
    Reason.FACT: "it is the time, folder or address of each run",
    Reason.CLOCK: "it is a time that moved on in every run",
    Reason.SECRET: "it is a secret, which is not stored",
    Reason.CALL_ID: "it is the model's id for a call",
    Reason.REPLY: "it follows from a different reply of the model",
    Reason.RACE: "it depends on which of two calls ends first",
    Reason.UNRECORDED: "one side did not record this step",
    Reason.MOVED: "the same call was made during another conversation",
    Reason.NEW_TEST: "it is a new test that passes",
    Reason.NOT_SENT: "it is a tool's own value, and is judged as the model is sent it",
    Reason.ENVELOPE: "it is the provider's id, time or count around a reply",
    Reason.MAY_BE_FRESH: "it may be a fresh id, or a wrong one",
    Reason.MAY_BE_TIME: "it may be the time of the run, or a wrong time",
    Reason.MAY_VARY: "it may vary by itself",
    Reason.OTHER_REPLY: "the model replies otherwise, and nothing shows whether it varies",
    Reason.OTHER_INPUT: "the user may have said something else",
    Reason.OTHER_STATE: "the model went another way before it, which may explain it",
    Reason.NO_GOOD_RUN: "no good run has this case, and there are too few tasks to test",
    Reason.OTHER_COUNT: "a case ran more or less often than before",
    Reason.UNREADABLE: "some of what it returns cannot be compared",
    Reason.INCOMPLETE: "the recording is incomplete",
    Reason.NO_MATCH: "it is not clear which recorded reply is due",
    Reason.OUT_OF_DATE: "what is expected is out of date",
    Reason.CRASHED: "the recorded program crashed, so it is no good run",
    Reason.NOTHING_EXPECTED: "the command writes this, and nothing says what it wrote before",
}
_SECOND_RECORDING = "record the good code a second time, and give that with --good"
_REPLAY = "hold the model still with `harness-lab replay`"
_UPDATE = "run the good code with --update, which measures what varies"
# What settles it in `compare`, and in `replay`.
_SETTLED_BY = {
    Reason.OTHER_INPUT: (_REPLAY, _UPDATE),
    Reason.OTHER_STATE: (_REPLAY, _UPDATE),
    Reason.NO_GOOD_RUN: (
        "add runs, or say what a task is with --group-by",
        "record the new cases with --live --update",
    ),
    Reason.OTHER_COUNT: ("run the same cases on both sides", _UPDATE),
    Reason.UNREADABLE: ("leave it out with --ignore",) * 2,
    Reason.INCOMPLETE: ("record again",) * 2,
    Reason.NO_MATCH: ("ask the model again with --live",) * 2,
    Reason.OUT_OF_DATE: ("give --update",) * 2,
    Reason.CRASHED: ("record a run that ends well",) * 2,
    Reason.NOTHING_EXPECTED: ("run the good code with --update",) * 2,
}


def set_aside(
    reason: Reason, is_held: bool, field: str | None = None, detail: str = ""
) -> SetAside:
    settle = _SETTLED_BY.get(reason, (_SECOND_RECORDING, _UPDATE))[is_held]
    why = f"{_WHY[reason]}: {detail}" if detail else _WHY[reason]
    return SetAside(reason.value, why, field=field, settle=settle if reason in NOT_JUDGED else None)


def sentence_for(change: Change, field: str | None = None, *, one_way: bool = True) -> str:
    """Without `one_way`, the part changes in one way here and in another there."""
    _, step, kind, path, manner = change.signature
    step = step and _callee(step)
    call = change.delta.new or change.delta.old
    if kind == "case":
        return "a conversation of the good runs does not take place"
    if call is not None and call.name.kind in (StepKind.PROGRAM, StepKind.EFFECT):
        return _of_the_program(change, call, field or field_of(change))
    if kind == "history":
        return _OF_HISTORY[manner].format(turn=_TURNS.get(str(path[0]), "turn"))
    if kind == "calls":
        is_unanswered = call is not None and call.stand_in and call.layer == "tool"
        form = _UNANSWERED if is_unanswered and manner == "vanished" else _OF_CALLS[manner]
        return form.format(step=step)
    if kind == "crash":
        if manner == "returns":
            return f"{step or 'the run'} returns where it used to raise"
        raised = change.delta.new.raised if change.delta.new else None
        return f"{step} raises {raised}" if raised else "the run ends with an error"
    if change.delta.turn is not None and len(path) == 1:
        turn = _TURNS.get(change.delta.turn.role, "turn")
        return f"the request {'lacks a' if manner == 'lost' else 'has an extra'} {turn}"
    return f"{_subject(change)} {_of_a_part(change, field or field_of(change), one_way)}"


def _of_a_part(change: Change, field: str | None, one_way: bool) -> str:
    path, manner = change.delta.shape, change.delta.manner
    is_item = bool(path) and isinstance(path[-1], int)
    part = "an item" if is_item and manner == "lost" else "item" if is_item else field
    form = _OF_PARTS.get(manner if one_way else "", "differs{at}")
    at = "" if field in ("$", None) or not path else f" at {field}"
    return form.format(part=part, at=at).rstrip(",")


def _of_the_program(change: Change, call: Call, field: str | None) -> str:
    name, (_, old, new), manner = call.name.name, change.delta.difference, change.delta.manner
    if call.name == OUTPUT:
        return _OF_OUTPUT.get(manner, "the program prints something else")
    if call.name == EXIT:
        return f"the program exits with {new}, not {old}"
    if call.name.kind is StepKind.EFFECT:
        whole = {"vanished": f"{name} is no longer changed", "appeared": f"{name} is now changed"}
        return whole.get(manner) or f"what goes to {name} {_of_a_part(change, field, True)}"
    if manner == "vanished":
        return f"the {name} is gone"
    return (
        f"the program has an uncaught {call.raised}"
        if call.raised
        else f"the {name} has {call.output}"
    )


def _subject(change: Change) -> str:
    name, kind = StepName.of(str(change.delta.step)), change.delta.kind
    step = _callee(str(name))
    if kind == "answer":
        return "the final answer"
    call = change.delta.call
    if kind == "sent":
        return "the request"
    if change.delta.turn is not None and (call.stand_in or call.layer == "model"):
        return f"a {_TURNS.get(change.delta.turn.role, 'turn')} in the request"
    if call.name.kind is StepKind.HTTP:
        return f"the {'request' if kind == 'input' else 'reply'} of {call.name.name}"
    if kind == "input" and call.layer == "tool" and call.parent is None:
        return f"the input of {step}"
    if kind == "input":
        outer = call.parent
        if outer is not None:
            return f"what {_callee(outer.step)} gives {step}"
        since = (
            f"between {_callee(earlier)} and {step}"
            if (earlier := change.delta.after_step)
            else f"before {step}"
        )
        return f"{since}, the input"
    if name.kind is StepKind.REQUEST:
        return _REQUEST_PARTS.get(name.name, name.in_words)
    return name.in_words if name.kind is StepKind.MODEL else f"the output of {step}"


def _callee(step: str) -> str:
    """What is called in this step, as its user knows it."""
    name = StepName.of(step)
    if name.kind is StepKind.MODEL or name.is_like(HISTORY):
        return "the model"
    return f"the model with its {name.name}" if name.kind is StepKind.REQUEST else name.in_words


def field_of(change: Change, shape: Path = ()) -> str | None:
    """The part that changed, where the change is one of a value. `shape` has `*` for any key."""
    if change.delta.kind in ("calls", "crash", "case"):
        return None
    path = change.delta.difference.path
    if ANY_KEY in shape and len(shape) == len(path):
        path = tuple(
            ANY_KEY if wild == ANY_KEY else key for key, wild in zip(path, shape, strict=True)
        )
    return format_path(path).replace('["*"]', ".*")


def no_arguments(text: str) -> str:
    """A call without arguments has an empty input, which says nothing to a reader."""
    return "(called)" if text == brief({}) else text
