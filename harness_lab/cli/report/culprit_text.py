"""The guilty lines of an incident, as text and as annotations for GitHub."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from harness_lab.analysis.compare.incident import Incident
from harness_lab.chat.logs.tally import first_few

if TYPE_CHECKING:
    from harness_lab.analysis.blame.culprit import Culprit

_MOST_NAMED = 4
_MOST_SHARED = 60
_LABELS = {"edit": "guilty", "helper": "uses", "partner": "with"}


class Shown(NamedTuple):
    label: str
    place: str
    diff: list[str]


def culprits_of(incident: Incident) -> list[Shown]:
    """Stretches of one function come together."""
    groups: dict[tuple[object, ...], list[Culprit]] = {}
    for each in incident.culprits:
        groups.setdefault((each.path, each.function, label_of(each)), []).append(each)
    return [
        Shown(label_of(own[0]), place_of(*own), _dedented([x for each in own for x in each.diff]))
        for own in groups.values()
    ]


def label_of(culprit: "Culprit") -> str:
    return _LABELS[culprit.role] if culprit.confirmed or culprit.role == "helper" else "suspect"


def place_of(culprit: "Culprit", *others: "Culprit") -> str:
    """As in "agents/run.py:40-42, in Runner.run, openai-agents 0.3.0 to 0.3.1"."""
    spans = ("-".join(map(str, dict.fromkeys(x.lines or ()))) for x in (culprit, *others))
    package = culprit.package
    parts = [
        f"{culprit.file}:{','.join(spans)}".removesuffix(":"),
        culprit.function and f"in {culprit.function}",
        package and f"{package.name} {package.old} to {package.new or 'absent'}",
        culprit.uses and f"using the new {first_few(culprit.uses, _MOST_NAMED)}",
    ]
    return ", ".join(str(part) for part in parts if part)


def _dedented(diff: list[str]) -> list[str]:
    texts = [(line[0], line[1:].expandtabs(4)) for line in diff]
    indents = (
        len(text) - len(text.lstrip()) for mark, text in texts if text.strip() and mark != " "
    )
    indent = min(indents, default=0)
    return [f"{mark} {text if mark == ' ' else text[indent:]}".rstrip() for mark, text in texts]


def culprit_rows(incident: Incident, most: int | None = None) -> Iterator[tuple[str, str]]:
    """With at most `most` lines of diff, which the culprits share."""
    shown = culprits_of(incident)
    for at, (label, place, diff) in enumerate(shown):
        room = len(diff) if most is None else max(0, most // (len(shown) - at))
        if len(diff) > room:
            # The new lines are the ones to read.
            came = [line for line in diff if not line.startswith("-")][:room]
            diff = [*diff[: room - len(came)], *came]
            place += " (cut; see --verbose)" if room else ""
        most = None if most is None else most - len(diff)
        yield label, place
        yield from (("", line) for line in _from_where_they_differ(diff))


def _from_where_they_differ(diff: list[str]) -> list[str]:
    """The screen cuts a long line, and its edit may lie past the cut."""
    if [line[:1] for line in diff] != ["-", "+"]:
        return diff
    old, new = (line[2:] for line in diff)
    shared = next((at for at, mark in enumerate(old) if new[at : at + 1] != mark), len(old))
    if shared <= _MOST_SHARED:
        return diff
    return [f"{line[:2]}...{line[2 + shared - _MOST_SHARED // 2 :]}" for line in diff]
