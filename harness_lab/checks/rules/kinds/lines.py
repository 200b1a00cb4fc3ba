"""The `lines` rule: a text holds the fixed lines of its template."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import ClassVar

from harness_lab.checks.rules.call_view import CallView, Chat, texts_at
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import lines_of
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief

_MOST_EDITED_WORDS = 3
_MOST_EDITED_SHARE = 0.2

_lines_of = lru_cache(maxsize=32)(lines_of)


class Lines(Rule):
    """The text holds every line of one template, in order; if `exact`, it holds no other.

    With `allows_edits`, a line that was only reworded is unusual, and no fault. With
    `user_opens`, a chat that arrived without its instructions and without the user's first turn is
    left to the `turns` rule: it is the history that lost its head.
    """

    kind = "lines"
    order = 30
    fewest_tasks = 4
    tolerates_dirt = True
    channel: ClassVar[Channel] = "contract"

    at: Selector
    templates: list[list[str]]
    exact: bool = False
    allows_edits: bool = False
    user_opens: bool = False

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(view, self.at) if self.templates else ():
            verdict, lines = True, _lines_of(text)
            if lines in self.templates:
                continue
            if self.user_opens and not text and _arrived_headless(view):
                return None
            present = set(lines)
            nearest = max(
                self.templates, key=lambda t: sum(x in present for x in t) / (len(t) or 1)
            )
            if reason := self._difference(lines, nearest):
                lost = _first_lost(lines, nearest) if self.allows_edits else None
                if lost is not None:
                    return Objection.at(path, f"this line is gone or cut: {brief(lost, 160)}")
                return Objection.at(
                    path, reason, severity="unusual" if self.allows_edits else "fault"
                )
        return verdict

    def _difference(self, lines: list[str], template: list[str]) -> str | None:
        rest = iter(lines)
        for line in template:
            if line not in rest:
                return f"this line is gone or changed: {brief(line, 160)}"
        if not self.exact:
            return None
        added = next((line for line in lines if line not in template), "a repeated one")
        return f"this line is new: {brief(added, 160)}"

    def loosened(self, view: CallView) -> Rule:
        """The lines that the new text has too. A text that was rewritten is one more template."""
        templates = self.templates
        for _, text in texts_at(view, self.at):
            lines = lines_of(text)
            shared = [_in_order(template, lines) for template in templates]
            templates = [
                kept if 2 * len(kept) > len(template) else template
                for kept, template in zip(shared, templates, strict=True)
            ]
            if all(self._difference(lines, template) for template in templates):
                templates.append(lines)
        return self.model_copy(update={"templates": templates, "exact": False})

    def summary(self) -> str:
        return f"{self.at} keeps its fixed lines"


def _arrived_headless(view: CallView) -> bool:
    if not isinstance(view.output, Chat) or view.output not in view.input.values():
        return False
    return all(turn["role"] != "user" for turn in view.output["turns"][:1])


def _in_order(template: list[str], lines: list[str]) -> list[str]:
    blocks = SequenceMatcher(None, template, lines, autojunk=False).get_matching_blocks()
    return [line for start, _, size in blocks for line in template[start : start + size]]


def _first_lost(lines: list[str], template: list[str]) -> str | None:
    present, fixed = set(lines), set(template)
    new = [line for line in lines if line not in fixed]
    for line in (line for line in template if line not in present):
        was_cut = bool(new) and new[-1] == lines[-1] and line.startswith(lines[-1])
        if was_cut or not any(_is_edit(line.split(), other.split()) for other in new):
            return line
    return None


def _is_edit(old: list[str], new: list[str]) -> bool:
    lost = len(set(old) - set(new))
    return lost <= max(_MOST_EDITED_SHARE * len(old), min(_MOST_EDITED_WORDS, (len(old) + 1) // 2))


RULE = Lines
