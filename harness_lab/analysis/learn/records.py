"""How each sort of rule has fared in other harnesses, as `experiments/rule_records.py` measures."""

from typing import NamedTuple

from harness_lab.checks.rules.rule import Rule


class Record(NamedTuple):
    """`risk`: the false alarms of one demand, in as many new tasks as it was learned from.
    `worth`: how much of the damage to a call that it judges it catches, beside other sorts."""

    risk: float
    worth: float


# Rounded. Where a sort raised no alarm, its risk is a judgement: higher the fewer demands tried it,
# and for what the next model may do otherwise.
_RECORDS = {
    "notation": Record(0.0003, 0.3),
    "type": Record(0.0001, 0.1),
    "null": Record(0.004, 0.4),
    "keys": Record(0.005, 0.3),
    "blank": Record(0.003, 0.1),
    "filled": Record(0.03, 0.05),
    "answers": Record(0.01, 0.2),
    "text": Record(0.002, 0.2),
    "length": Record(0.012, 0.05),
    "format": Record(0.008, 0.3),
    "choices": Record(0.02, 0.1),
    "range": Record(0.04, 0.05),
    "template": Record(0.04, 1),
    "echo": Record(0.003, 0.5),
    "loose echo": Record(0.025, 0.3),
    "sum": Record(0.03, 2),
    "ordered": Record(0.03, 1),
    "agrees": Record(0.01, 2),
    "known": Record(0.01, 0.2),
    "fresh": Record(0.01, 0.3),
    "stock": Record(0.0003, 0.1),
    "once": Record(0.001, 0.3),
    "type of arguments": Record(0.0003, 0.15),
    "null of arguments": Record(0.0005, 0.4),
    "keys of arguments": Record(0.002, 0.6),
    "blank of arguments": Record(0.001, 0.15),
    "text of arguments": Record(0.002, 0.4),
    "format of arguments": Record(0.008, 0.5),
    "grounded of arguments": Record(0.005, 2),
}
_UNMEASURED = Record(0.002, 1)
# No rule of another layer raised a false alarm.
_RISK_INSIDE = 0.0001


def sort_of(rule: Rule) -> str:
    """What a model chooses varies in other ways than what code returns."""
    return f"{rule.claim} of arguments" if rule.tool or rule.blames else rule.claim


def record_of(rule: Rule, layer: str) -> Record:
    """The records are of what tools take and give, which comes from outside the harness."""
    record = _RECORDS.get(sort_of(rule), _UNMEASURED)
    if layer == "tool" or rule.tool:
        return record
    return record._replace(risk=min(record.risk, _RISK_INSIDE))
