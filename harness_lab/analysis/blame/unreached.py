"""Says which changed lines no replayed run reached. A pass says nothing about them."""

from collections import defaultdict
from collections.abc import Iterable

from harness_lab.analysis.blame.change import Change
from harness_lab.analysis.blame.edits import Manner
from harness_lab.chat.logs.tally import first_few

_MOST_SHOWN = 8


def unreached_lines(change: Change) -> dict[str, list[tuple[int, int]]]:
    """For each of the user's Python files, stretches from a first to a last line."""
    numbers: dict[str, set[int]] = defaultdict(set)
    for edit in change.mixer.edits:
        is_whole = edit.manner is Manner.WHOLE_FILE
        if idle := change.ran.idle_lines(edit.file):
            lines = change.mixer.lines(edit.file) if is_whole else edit.new
            numbers[edit.file.name] |= idle & {line.number for line in lines if line.meaning}
    return {name: _stretches(own) for name, own in numbers.items() if own}


def unreached_note(unreached: dict[str, list[tuple[int, int]]]) -> str:
    places = [
        f"{name}:{first}" if first == last else f"{name}:{first}-{last}"
        for name, stretches in unreached.items()
        for first, last in stretches
    ]
    return f"No replayed run reached these changed lines: {first_few(places, _MOST_SHOWN)}."


def _stretches(numbers: Iterable[int]) -> list[tuple[int, int]]:
    stretches: list[tuple[int, int]] = []
    for number in sorted(numbers):
        if stretches and stretches[-1][1] == number - 1:
            stretches[-1] = stretches[-1][0], number
        else:
            stretches.append((number, number))
    return stretches
