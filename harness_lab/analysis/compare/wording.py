"""Says a change in a sentence."""

from harness_lab.analysis.compare.changes import Change
from harness_lab.core.records.step_name import StepKind, StepName
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import format_path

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
    "shuffled": "earlier turns are sent in another order",
    "unanswered": "a tool call is sent without its result",
    "unasked": "a tool result is sent without its call",
}
_OF_CALLS = {
    "vanished": "a call of {step} is no longer made",
    "appeared": "{step} is called where it was not",
    "twice": "{step} is called twice with the same input",
    "late": "{step} runs after a step that it used to precede",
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


def sentence_for(change: Change, *, one_way: bool = True) -> str:
    """Without `one_way`, the part changes in one way here and in another there."""
    _, step, kind, path, manner = change.signature
    if kind == "history":
        return _OF_HISTORY[manner].format(turn=_TURNS.get(str(path[0]), "turn"))
    if kind == "calls":
        return _OF_CALLS[manner].format(step=step)
    if kind == "crash":
        if manner == "returns":
            return f"{step} returns where it used to raise"
        raised = change.call.raised if change.call else None
        return f"{step} raises {raised}" if raised else "the run ends with an error"
    if manner == "undelivered":
        return "the final answer lacks some of the model's last reply"
    field = field_of(change)
    is_item = bool(path) and isinstance(path[-1], int)
    part = "an item" if is_item and manner == "lost" else "item" if is_item else field
    form = _OF_PARTS.get(manner if one_way else "", "differs{at}")
    at = "" if field in ("$", None) or not path else f" at {field}"
    return f"{_subject(change)} {form.format(part=part, at=at)}".rstrip(",")


def _subject(change: Change) -> str:
    _, step, kind, _, _ = change.signature
    if kind == "answer":
        return "the final answer"
    if kind == "input":
        outer = change.call.parent if change.call else None
        if outer is not None:
            return f"what {outer.step} gives {step}"
        since = f"between {change.after_step} and {step}" if change.after_step else f"before {step}"
        return f"{since}, the input"
    name = StepName.of(str(step))
    return (
        name.kind is StepKind.REQUEST and _REQUEST_PARTS.get(name.name)
    ) or f"the output of {step}"


def field_of(change: Change) -> str | None:
    """The part that changed, where the change is one of a value."""
    if change.difference is None or change.signature.kind in ("calls", "crash"):
        return None
    return format_path(change.difference.path)


def no_arguments(text: str) -> str:
    """A call without arguments has an empty input, which says nothing to a reader."""
    return "(called)" if text == brief({}) else text
