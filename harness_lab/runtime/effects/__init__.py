"""Stops a run at its first effect on the world outside it.

It guards against accidents, and is no sandbox for hostile code.
"""

ALLOW_VARIABLE = "HARNESS_LAB_ALLOW_EFFECTS"
