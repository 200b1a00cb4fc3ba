"""Benches: plan the trials, run them, score them, and gate on the results."""
