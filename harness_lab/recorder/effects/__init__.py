"""Sees a program's effects on the world outside it, before they happen where it can.

It guards against accidents, and is no sandbox for hostile code.
"""

ALLOW_VARIABLE = "HARNESS_LAB_ALLOW_EFFECTS"
GUARD_VARIABLE = "HARNESS_LAB_GUARD"
