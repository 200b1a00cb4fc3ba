"""The checkers. Code decides what is stored; the model only proposes."""

import datetime
import operator

from harness_lab.demos.extraction import references
from harness_lab.demos.extraction.grounding import ungrounded
from harness_lab.demos.extraction.references import AMOUNT_RULE, DATE_RULE, EMPTY_RULE, FLAG_RULE
from harness_lab.demos.extraction.replies import NAMES, Fields
from harness_lab.runtime.layer import layer
from harness_lab.workflow.parts import CHECKER, Verdict, verdict_on

_BLANK = {**dict.fromkeys(NAMES), "exception": 0}


@layer(
    "guardrail",
    reference=references.check_rules,
    canaries=[({**_BLANK, "amount": 0},), ({**_BLANK, "date": "2023-02-29"},)],
    **CHECKER,
)
def check_rules(fields: Fields) -> Verdict:
    problems = []
    if fields["amount"] is not None and not fields["amount"] > 0:
        problems.append(AMOUNT_RULE)
    if fields["date"] is not None and not _is_real(fields["date"]):
        problems.append(DATE_RULE)
    if fields["exception"] not in (0, 1):
        problems.append(FLAG_RULE)
    if all(fields[name] is None for name in ("number", "parties", "amount", "currency", "date")):
        problems.append(EMPTY_RULE)
    return verdict_on(problems)


def _is_real(date: str) -> bool:
    try:
        datetime.date.fromisoformat(date)
    except ValueError:
        return False
    return True


@layer(
    "verify",
    canaries=[
        ({**_BLANK, "amount": 12, "currency": "EUR"}, "EUR 1250, due in 12 days"),
        ({**_BLANK, "date": "2024-01-01"}, "Undated."),
    ],
    **CHECKER,
)
def check_grounding(fields: Fields, text: str) -> Verdict:
    return verdict_on(ungrounded(fields, text))


@layer("guardrail", contract=bool, rejects=operator.not_, canaries=[(0.9, 0.6)], pure=True)
def check_risk(risk: float, threshold: float) -> bool:
    return risk < threshold
