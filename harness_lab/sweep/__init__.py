"""Runs the trials of a bench: the runner, its journal, and the executors."""
