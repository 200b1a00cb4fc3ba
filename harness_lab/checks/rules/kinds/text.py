"""The `text` rule: a text is of the sort that its field always held."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar, Literal

from pydantic import Field

from harness_lab.checks.rules.call_view import CallView, texts_at, was_handed
from harness_lab.checks.rules.marks import ESCAPED, TEMPLATE_RESIDUE, blot_in
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief

Form = Literal[
    "placeholder", "entity", "repr", "no word", "symbol", "ellipsis", "blot", "escaping", "filler"
]

# Forms of characters. None of them is a word, in any language.
FORMS: dict[Form, Callable[[str], re.Match[str] | None]] = {
    "placeholder": TEMPLATE_RESIDUE.search,
    "entity": re.compile(r"&(?:[a-z]{2,6}|#x?[0-9a-fA-F]{1,6});").search,
    "repr": re.compile(r"[\[{]'[^'\n]{0,200}'[:,\]]").search,
    "no word": re.compile(r"\A[\W_]+\Z").search,
    "symbol": re.compile(r"[*<>{}\[\]|\\^~\u2022\u2500-\u25ff]").search,
    "ellipsis": re.compile(r"\.\.\.|…").search,
    "blot": blot_in,
    "escaping": ESCAPED.search,
    "filler": re.compile(r"([^\d\s])\1{4}").search,
}
_AROUND = 3
_LONGEST_SIGN = 220


@lru_cache(maxsize=4096)
def forms_in(text: str, among: tuple[Form, ...] = tuple(FORMS)) -> dict[Form, re.Match[str]]:
    """The instructions come again on every turn, and a field has few values."""
    return {form: found for form in among if (found := FORMS[form](text))}


class Text(Rule):
    """It shows none of the forms in `never`, and is about as long as usual.

    What the step was handed is somebody's data, and no fault of the step.
    """

    kind = "text"
    order = 28
    fewest_tasks = 4
    channel: ClassVar[Channel] = "contract"

    at: Selector
    never: list[Form] = Field(default=[])
    most_words: int | None = None
    shortest: int = 0

    @property
    def claim(self) -> str:
        return "text" if self.never else "length"

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(view, self.at):
            verdict = True
            shown = forms_in(text, tuple(self.never)) if self.never else {}
            for form in self.never if shown else ():
                if found := shown.get(form):
                    start = max(0, found.start() - _AROUND, found.end() - _LONGEST_SIGN)
                    sign = text[start : found.end() + _AROUND]
                    if not (self._is_data(sign, view) or self._is_data(text, view)):
                        return Objection.at(path, f"shows a new {form}: {brief(sign)}")
            if (due := self._due_length(text)) and not self._is_data(text, view):
                reason = f"{brief(text)}, where healthy runs have {due}"
                return Objection.at(path, reason, expected=due, actual=brief(text))
        return verdict

    def _is_data(self, text: str, view: CallView) -> bool:
        maker = next(view.earlier(self.blames), None) if self.blames else view
        return maker is None or was_handed(text, maker)

    def _due_length(self, text: str) -> str | None:
        if self.most_words is not None and len(text.split()) > self.most_words:
            return f"at most {self.most_words} words"
        return f"at least {self.shortest} characters" if len(text) < self.shortest else None

    def loosened(self, view: CallView) -> Rule:
        texts = [text for _, text in texts_at(view, self.at)]
        longest = max(len(text.split()) for text in texts)
        wider = {
            "never": [form for form in self.never if not any(map(FORMS[form], texts))],
            "most_words": None if self.most_words is None else max(self.most_words, longest),
            "shortest": min(self.shortest, *map(len, texts)),
        }
        return self.model_copy(update=wider)

    def summary(self) -> str:
        if self.never:
            return f"{self.at} shows no {', '.join(self.never).replace('no word', 'lack of words')}"
        return f"{self.at} is about as long as usual"


RULE = Text
