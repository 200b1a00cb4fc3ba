"""The CI gate: a baseline, and how a sweep compares with it."""
