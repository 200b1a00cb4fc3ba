"""The rules of a checks file, and how they are applied. `harness_lab.analysis.learn` finds them."""
