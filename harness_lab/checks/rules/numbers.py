"""What the rules about numbers share."""

from typing import Any


def is_number(value: Any) -> bool:
    # Beyond this, an integer has no float.
    return type(value) in (int, float) and abs(value) < 1e150


# What rounding to cents may cost.
CENT = 0.00501
