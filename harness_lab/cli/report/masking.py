"""The one way by which users' values get into a file that is made to be shared."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.cli.report.terminal import safe_line
from harness_lab.core.records.run import Run
from harness_lab.core.values.personal import EMAIL, Found, personal_data_in
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.encodings import MOST_LAYERS, in_the_escaped, unescaped
from harness_lab.recorder.secrets.looks import compiled
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.recorder.secrets.scrubbing import json_scrubber
from harness_lab.sweep.engine.results import Results

SHOW_VARIABLE = "HARNESS_LAB_SHOW_PERSONAL_DATA"

_MAY_BE_A_PART = r"(?<![A-Za-z0-9])(?=[A-Z]{0,5}\d[\w .-]{3}|[\w.+-]{1,64}(?:@|\.\.\.|…))"
_ELLIPSES = ("...", "…")
_SHORTEST_PART = 4
_TELLING_PART = 8
_LONGEST_VALUE = 80


class Mask:
    """Redacts secrets, and puts stand-ins such as `[email 2]` in place of personal data.

    Stand-ins count the values in the order in which they were met, so nothing can be worked out
    from one. The values of the `runs` are also known apart from their names, and when cut.
    """

    def __init__(self, runs: Iterable[Run | None] = ()) -> None:
        self._shows = os.environ.get(SHOW_VARIABLE) == "1"
        self._scrub = json_scrubber()
        self._stand_ins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        # The kind of each value and of each part of one, and whether that alone gives it away.
        self._parts: dict[str, tuple[str, bool]] = {}
        self._masked: dict[tuple[str, str], str] = {}
        self.learn_from(runs)

    @classmethod
    def for_comparison(cls, result: Comparison) -> "Mask":
        examples = [example for incident in result.incidents for example in incident.examples]
        good = [result.good[each.good_run] for each in examples if each.good_run is not None]
        return cls([*good, *(result.new[each.run] for each in examples if each.run >= 0)])

    @classmethod
    def for_results(cls, results: Results) -> "Mask":
        """All files of one sweep meet its paths in this order, and so number them alike."""
        mask = cls()
        mask.data(list(dict.fromkeys(trial.path for trial in results.trials)))
        return mask

    def learn_from(self, runs: Iterable[Run | None]) -> None:
        if self._shows:
            return
        for run in {id(run): run for run in runs if run}.values():
            calls = [(call.inputs.read(), call.result.read()) for call in run.trace]
            self._data(to_plain([run.case, calls, run.output]), "")
        self._masked.clear()

    def learn_at(self, path: str | None, *texts: str | None) -> None:
        """For values that are shown apart from the path that names them."""
        self._data(list(texts), path or "")
        self._masked.clear()

    def text(self, text: str) -> str:
        text = without_secrets(text)
        return text if self._shows else self._text(text, "")

    def line(self, text: str) -> str:
        """As `text`, with no control character."""
        return safe_line(self.text(text))

    def lines(self, lines: Iterable[str]) -> str:
        """One text, so that a value that was wrapped is found whole."""
        return self.text("\n".join(map(safe_line, lines)))

    def data(self, value: Any) -> Any:
        """For JSON data, with its keys and numbers."""
        value = self._scrub(value)
        return value if self._shows else self._data(value, "")

    def _data(self, value: Any, name: str) -> Any:
        if isinstance(value, str):
            return self._text(value, name)
        if isinstance(value, list):
            return [self._data(item, name) for item in value]
        if isinstance(value, dict):
            # The outer name counts too, as in {"card": {"number": ...}}.
            outer = name.rpartition("\n")[2]
            return {
                self._data(key, ""): self._data(part, f"{outer}\n{key}")
                for key, part in value.items()
            }
        if isinstance(value, int | float) and abs(value) >= 10_000:
            masked = self._text(str(value), name)
            return value if masked == str(value) else f"{masked} as a number"
        return value

    def _text(self, text: str, name: str) -> str:
        if (name, text) not in self._masked:
            self._masked[name, text] = self._with_stand_ins(text, f"{name}: " if name else "")
        return self._masked[name, text]

    def _with_stand_ins(self, text: str, label: str) -> str:
        layers = [text]
        while len(layers) <= MOST_LAYERS and (plain := unescaped(layers[-1])) != layers[-1]:
            layers.append(plain)
        plain = layers.pop()
        found = list(self._found_in(plain, label))
        spans = [(each.start, each.end) for each in found]
        for layer in reversed(layers):
            spans = in_the_escaped(layer, spans)
        kept, reached = [], 0
        for each, (start, end) in zip(found, spans, strict=True):
            kept += [text[reached:start], self._stand_in(plain[each.start : each.end], each.kind)]
            reached = end
        return "".join([*kept, text[reached:]])

    def _found_in(self, text: str, label: str) -> Iterator[Found]:
        """In order, and apart from each other."""
        skip = len(label)
        labelled = personal_data_in(label + text)
        found = [
            Found(start - skip, end - skip, kind) for start, end, kind in labelled if start >= skip
        ]
        for start, end, kind in found:
            self._remember(text[start:end], kind)
        reached = 0
        for each in sorted([*found, *self._parts_in(text)], key=lambda f: (f.start, -f.end)):
            if each.end > reached:
                yield each._replace(start=max(each.start, reached))
                reached = each.end

    def _remember(self, value: str, kind: str) -> None:
        if value in self._stand_ins:
            return
        for form in (value,) if kind == EMAIL else (value, compiled(r"\W").sub("", value)):
            for length in range(_SHORTEST_PART, len(form)):
                for part in (form[:length], form[-length:]):
                    tells = "@" in part if kind == EMAIL else length >= _TELLING_PART
                    self._parts.setdefault(part, (kind, tells))
            self._parts[form] = kind, True

    def _parts_in(self, text: str) -> Iterator[Found]:
        if not self._parts:
            return
        for opening in compiled(_MAY_BE_A_PART).finditer(text):
            start = opening.start()
            words = compiled("[A-Za-z0-9]+|@").finditer(text, start, start + _LONGEST_VALUE)
            for end in (word.end() for word in words):
                kind, tells = self._parts.get(text[start:end], (None, False))
                is_cut = text.startswith(_ELLIPSES, end) or text.endswith(_ELLIPSES, 0, start)
                if kind and (tells or is_cut):
                    yield Found(start, end, kind)

    def _stand_in(self, value: str, kind: str) -> str:
        if value not in self._stand_ins:
            self._counts[kind] += 1
            self._stand_ins[value] = f"[{kind} {self._counts[kind]}]"
        return self._stand_ins[value]


def warn(message: str) -> None:
    """It stays a warning also in a project that turns warnings into errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.warn(Mask().text(message), stacklevel=3)
