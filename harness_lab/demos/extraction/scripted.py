"""A stand-in for a model that goes by a few set phrases, so that the job runs offline."""

import calendar
import re
from typing import Any

from harness_lab.workflow.asking import last_text, reply_with
from harness_lab.workflow.chat import Reply, Request

_NAME = r"[A-Z][\w&'\u2019-]*(?: [A-Z&][\w&'\u2019-]*)*"
_CODE = r"(EUR|USD|GBP|CHF|JPY|CAD|AUD|[€$£])"
_SUM = r"(-?\d(?:[\d.,]{0,30}\d)?)"
_SIGNS = {"€": "EUR", "$": "USD", "£": "GBP"}
_MONTHS = {name: f"{number:02}" for number, name in enumerate(calendar.month_name) if name}
_RISKS = {"unlimited|waive": ("high", 0.85), "penalty|terminate": ("medium", 0.45)}


def scripted_model(request: Request) -> Reply:
    text = " ".join(last_text(request).split())
    sentences = re.split(r"(?<=[a-z\d]\.) (?=[A-Z][a-z])", text)
    clause = next((s for s in sentences if re.search(r"exception|[Nn]otwithstanding", s)), None)
    if request["messages"][0]["content"].startswith("Review"):
        rated = (rating for words, rating in _RISKS.items() if re.search(words, clause or ""))
        level, risk = next(rated, ("low", 0.15))
        return reply_with({"clause": clause, "level": level, "risk": risk})
    number = re.search(r"(?:No\.|[Nn]umber:?|#) ?([\w/-]*\d[\w/-]*)", text)
    parties = re.search(rf"between ({_NAME}),? and ({_NAME})", text)
    return reply_with(
        {
            "number": number and number[1],
            "parties": parties and list(parties.groups()),
            **_money(text),
            "date": _date(text),
            "exception": int(clause is not None),
            "remark": clause,
        }
    )


def _money(text: str) -> dict[str, Any]:
    if found := re.search(f"{_CODE} ?{_SUM}", text):
        code, written = found.groups()
    elif found := re.search(f"{_SUM} ?{_CODE}", text):
        written, code = found.groups()
    else:
        return {"amount": None, "currency": None}
    cents = re.search(r"[.,](\d\d?)$", written)
    amount = int(re.sub("[.,]", "", written)) / 10 ** len(cents[1] if cents else "")
    return {"amount": amount if cents else int(amount), "currency": _SIGNS.get(code, code)}


def _date(text: str) -> str | None:
    month = f"(?P<month>{'|'.join(_MONTHS)})"
    for form in (rf"(?P<day>\d\d?) {month}", rf"{month} (?P<day>\d\d?),"):
        if found := re.search(rf"{form} (?P<year>\d{{4}})", text):
            return f"{found['year']}-{_MONTHS[found['month']]}-{found['day']:0>2}"
    found = re.search(r"\d{4}-\d\d-\d\d", text)
    return found[0] if found else None
