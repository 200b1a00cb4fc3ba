"""Healthy runs as they would be on another machine and day, to find the rules that pin these."""

import os
import platform
import re
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from harness_lab.analysis.advise.candidates import Candidate, Views
from harness_lab.analysis.compare.edits import LOOPBACK, Edit
from harness_lab.analysis.compare.run_facts import is_fact_of_the_run
from harness_lab.checks.rules.call_view import CallView, texts_at
from harness_lab.checks.rules.kinds.lines import Lines
from harness_lab.checks.rules.selectors import lines_of
from harness_lab.checks.rules.turned_down import was_turned_down
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.moments import EPOCH, MOMENT_TOKEN
from harness_lab.core.values.plain import to_outline
from harness_lab.core.values.snapshot import Held, Snapshot

_DAY = 86_400
# A date this near may have been counted from today.
_NEAR = 40 * _DAY
# A shorter setting, such as "1" or "true", is in any text by chance.
_SHORTEST_SETTING = 6
_ROLES = {"user", "assistant", "system", "developer", "tool"}
_ALPHABETS = ascii_lowercase, ascii_uppercase, digits
_OTHER = str.maketrans("".join(_ALPHABETS), "".join(each[1:] + each[0] for each in _ALPHABETS))


def facts_of_this_machine() -> set[str]:
    system = platform.uname()
    facts = {system.system, system.node, system.release, system.version, system.machine}
    facts |= {platform.platform(), platform.python_version(), sys.executable, sys.prefix}
    facts |= {"{}.{}".format(*sys.version_info), str(os.getpid()), *time.tzname}
    facts |= {home := os.path.expanduser("~"), os.path.basename(home), time.strftime("%B")}
    facts |= {value for value in os.environ.values() if len(value) >= _SHORTEST_SETTING}
    # Asking a module for an attribute that it lacks may import more of it.
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    versions = (module.get("__version__") for module in modules)
    return facts | {each for each in versions if isinstance(each, str) and each.count(".") > 1}


class Elsewhere:
    """Gives every fact of the machine, and every reading of the clock, another value."""

    def __init__(self, runs: RunFacts, machine: Iterable[str]) -> None:
        self._exact = runs
        self._near = runs._replace(began=runs.began - _NEAR, ended=runs.ended + _NEAR)
        known = {*machine, runs.folder or "", runs.temp or "", runs.host or ""} - _ROLES
        longest_first = sorted((fact for fact in known if len(fact) > 1), key=len, reverse=True)
        facts = "|".join([*map(re.escape, longest_first), LOOPBACK])
        clock = rf"{MOMENT_TOKEN}|\b(?:20\d\d|{EPOCH.pattern})\b"
        # The key of a JSON object is the program's own word.
        self._token = re.compile(rf'(?<!\w)(?P<fact>{facts})(?!\w|"\s*:)|{clock}')
        self._text = cache(self._moved_text)
        self._shows_the_clock = cache(self._is_reading)

    def moved(self, trace: Trace) -> Trace | None:
        """None for a trace that shows no such fact."""
        twins: dict[Call | None, Call] = {}
        for call in trace:
            inputs, parent = self._inputs(call.inputs), twins.get(call.parent)
            twin = twins[call] = Call(
                call.layer, call.step, call.index, inputs, call.started, parent
            )
            for name in ("finished", "raised", "failure", "rejected", "stand_in"):
                setattr(twin, name, getattr(call, name))
            output = to_outline(call.result.read())
            twin.result = call.result if (other := self._value(output)) == output else Held(other)
        pairs = zip(trace, twins.values(), strict=True)
        is_same = all(a.inputs is b.inputs and a.result is b.result for a, b in pairs)
        return None if is_same else Trace(twins.values())

    def _inputs(self, inputs: Snapshot) -> Snapshot:
        args, kwargs = inputs.read()
        given = [list(map(to_outline, args)), {key: to_outline(v) for key, v in kwargs.items()}]
        other = self._value(given)
        return inputs if other == given else Held((tuple(other[0]), other[1]))

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list):
            return [self._value(part) for part in value]
        if isinstance(value, dict):
            return {key: self._value(part) for key, part in value.items()}
        is_epoch = type(value) in (int, float) and EPOCH.fullmatch(str(value))
        return value + value // 10 if is_epoch and self._shows_the_clock(str(value)) else value

    def _moved_text(self, text: str) -> str:
        return self._token.sub(self._moved_token, text)

    def _moved_token(self, found: re.Match[str]) -> str:
        if found["fact"] or self._shows_the_clock(found[0]):
            return found[0].translate(_OTHER)
        return found[0]

    def _is_reading(self, token: str) -> bool:
        # Any time of day is near, so only a moment with a year may be.
        spans = (self._exact, self._near) if re.search(r"\d{4}", token) else (self._exact,)
        return any(is_fact_of_the_run(Edit(token, token, True), (span, span)) for span in spans)


def holding_on(candidates: Iterable[Candidate], healthy: Views) -> Iterator[Candidate]:
    """Those that these healthy calls keep. A prompt's rule only loses the lines that differ."""
    for candidate in candidates:
        for view in healthy.get(candidate.step, ()):
            objection = candidate.objection_to(view)
            if objection is None or (objection.severity != "fault" and was_turned_down(view)):
                continue
            if not isinstance(rule := candidate.rule, Lines):
                break
            candidate = candidate.with_rule(trimmed := _with_shared_lines(rule, view))
            if not all(trimmed.templates) or candidate.objection_to(view):
                break
        else:
            yield candidate


def _with_shared_lines(rule: Lines, view: CallView) -> Lines:
    """The template that is nearest to each text keeps only the lines that the text has."""
    templates = list(rule.templates)
    for _, text in texts_at(view, rule.at):
        present = set(lines_of(text))
        shared = [[line for line in template if line in present] for template in templates]
        nearest = max(range(len(shared)), key=lambda at: len(shared[at]))
        templates[nearest] = shared[nearest]
    return rule.model_copy(update={"templates": templates, "exact": False})
